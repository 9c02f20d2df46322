import yaml from 'js-yaml';
import { safeAsYaml } from '../kube/wire-format.js';
import { entriesOf, equal, isObject, type Json } from '../manifest/json.js';
import { stringifyJson } from '../manifest/json-text.js';
import { parseYaml } from '../manifest/yaml.js';
import { writeYaml } from '../manifest/yaml-writer.js';

/** Characters that would reorder what a terminal shows, and blank lines that a block of text could lose. */
const NEEDS_QUOTES = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]|(\\n|")\\n"/;
const DIRECTION = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/** As people write values, unless Helm would read that as something else. Then every string is quoted. */
export function valuesYaml(value: Json, indent = 2): string {
  const text = yaml.dump(value, { indent, noRefs: true, lineWidth: -1, quotingType: '"', skipInvalid: true });
  if (!NEEDS_QUOTES.test(stringifyJson(value)) && equal(parseYaml(text)[0], value)) return text;
  return escaped(writeYaml([value]).slice('---\n'.length));
}

/** On one line. It is JSON too, so a JSON file stays one. */
export function flowYaml(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(flowYaml).join(', ')}]`;
  if (!isObject(value)) return escaped(safeAsYaml(stringifyJson(value)));
  return `{${entriesOf(value)
    .map(([key, inner]) => `${flowYaml(key)}: ${flowYaml(inner)}`)
    .join(', ')}}`;
}

function escaped(text: string): string {
  return text.replace(DIRECTION, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

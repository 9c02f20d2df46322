// Writes YAML that Helm, kustomize, kubectl and the API server all read back as the same values.
import yaml from 'js-yaml';
import { entriesOf, equal, isObject, type Json } from '../json.js';
import { stringifyJson } from '../json-text.js';
import { parseYaml } from './reader.js';
import { GO_YAML_SCHEMA } from './scalars.js';

const STYLE = { noRefs: true, lineWidth: -1, quotingType: '"', skipInvalid: true } as const;
/** JSON leaves these characters bare, but a YAML parser refuses or folds them. */
const UNSAFE_IN_YAML = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;
/** These characters would reorder what a terminal shows. */
const DIRECTION = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
/** Finds, in JSON, a string that ends in a blank line. A block of text could lose that line. */
const BLANK_LAST_LINE = /(\\n|(?<!\\)")\\n"/;

const QUOTED_SCHEMA = GO_YAML_SCHEMA.extend({
  implicit: [
    new yaml.Type('tag:keelson:literal', {
      kind: 'scalar',
      // Keys that Go would take for a date, infinity or NaN get quotes too.
      resolve: (text: string) => /^[-+.\d]/.test(text),
      predicate: (value: unknown) => value === null || ['number', 'bigint', 'boolean'].includes(typeof value),
      represent: (value: unknown) => String(value),
    }),
  ],
});

/** Writes a value as people write YAML, unless Helm would read that as something else. Then every string is quoted. */
export function blockYaml(value: Json, indent = 2): string {
  // `dump` quotes what YAML 1.1 would misread, such as `off`, and escapes control characters.
  const text = yaml.dump(value, { ...STYLE, indent });
  const json = stringifyJson(value);
  const needsQuotes = json.search(DIRECTION) >= 0 || BLANK_LAST_LINE.test(json) || !equal(parseYaml(text)[0], value);
  return needsQuotes ? escaped(quoted(value), DIRECTION) : text;
}

/** Writes a value on one line, for people to read. The line is JSON too, so a JSON file stays one. */
export function flowYaml(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(flowYaml).join(', ')}]`;
  if (!isObject(value)) return escaped(compactYaml(value), DIRECTION);
  const entries = entriesOf(value).map(([key, inner]) => `${flowYaml(key)}: ${flowYaml(inner)}`);
  return `{${entries.join(', ')}}`;
}

/** Writes a value as JSON that is safe to read as YAML, as helm reads values and the API server an apply patch. */
export function compactYaml(value: Json): string {
  return escaped(stringifyJson(value), UNSAFE_IN_YAML);
}

/** Writes several documents for another program to read, with every string quoted. */
export function yamlStream(documents: readonly Json[]): string {
  return documents.map((document) => `---\n${quoted(document)}`).join('');
}

function quoted(value: Json): string {
  return yaml.dump(value, { ...STYLE, schema: QUOTED_SCHEMA, forceQuotes: true });
}

function escaped(text: string, characters: RegExp): string {
  return text.replace(characters, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

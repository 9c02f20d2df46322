import yaml from 'js-yaml';
import { KeelsonError, messageOf } from './failure.js';
import { entriesOf, type Json, type JsonObject, setField } from './json.js';
import { GO_YAML_SCHEMA, MergeKey } from './yaml-scalars.js';

const MAX_DEPTH = 200;
/** Without aliases a document has fewer values than characters, so only aliases can use up this allowance. */
const MAX_ALIASED_VALUES = 500_000;

export interface YamlDocument {
  readonly text: string;
  /** The line of the stream on which `text` starts, from 1. */
  readonly line: number;
}

/** It never quotes the document, which may hold secrets. */
export class YamlError extends KeelsonError {
  constructor(
    readonly reason: string,
    readonly line: number,
  ) {
    super(`line ${line}: ${reason}`);
  }
}

/** Splits at `---` lines before parsing, as Kubernetes does, so that one bad document does not hide the rest. */
export function splitDocuments(stream: string): YamlDocument[] {
  let line = 1;
  return stream.split(/(?<=^|\n)---(?=\s|$|#)/).map((text) => {
    const document = { text, line };
    for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) line += 1;
    return document;
  });
}

/** Parses as Helm does. With `duplicateKeys: 'refuse'` a repeated key is an error; otherwise the last one wins. */
export function parseDocument({ text, line }: YamlDocument, duplicateKeys: 'last' | 'refuse' = 'last'): Json {
  try {
    const options = { schema: GO_YAML_SCHEMA, json: duplicateKeys === 'last', maxDepth: MAX_DEPTH };
    return expand(yaml.load(text, options), { left: text.length + MAX_ALIASED_VALUES }, 0);
  } catch (error) {
    if (error instanceof yaml.YAMLException) throw new YamlError(error.reason, line + (error.mark?.line ?? 0));
    throw new YamlError(messageOf(error), line);
  }
}

/** The non-empty documents of a stream. */
export function parseYaml(stream: string): Json[] {
  return splitDocuments(stream)
    .map((document) => parseDocument(document))
    .filter((value) => value !== null);
}

/** Copies aliased values and applies merge keys, within the limits. */
function expand(value: unknown, budget: { left: number }, depth: number): Json {
  if (--budget.left < 0) throw new Error(`aliases expand to more than ${MAX_ALIASED_VALUES} values`);
  if (depth > MAX_DEPTH) throw new Error(`values are nested more than ${MAX_DEPTH} deep`);
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (typeof value === 'boolean' || typeof value === 'bigint') return value;
  if (typeof value !== 'object' || value === null) return null;
  if (value instanceof MergeKey) return '<<';
  if (Array.isArray(value)) return value.map((item) => expand(item, budget, depth + 1));
  const object: JsonObject = {};
  for (const [key, item] of Object.entries(value)) {
    const expanded = expand(item, budget, depth + 1);
    if (!key.startsWith(MergeKey.prefix)) setField(object, key, expanded);
    else for (const entry of [expanded].flat().reverse().flatMap(entriesOf)) setField(object, ...entry);
  }
  return object;
}

// common/yaml/ reads, writes and edits YAML exactly as Helm's Go parser understands it. Start with `parseYaml` in this
// file. writer.ts is the way back, and editor.ts changes a file's text in place.
import yaml from 'js-yaml';
import { InputError, messageOf } from '../errors.js';
import { entriesOf, type Json, type JsonObject, setField } from '../json.js';
import { weightOfGaps } from '../memory.js';
import { GO_YAML_SCHEMA, keyNumberer, MergeKey, unnumbered } from './scalars.js';

const MAX_DEPTH = 200;
const TOO_DEEP = `values are nested more than ${MAX_DEPTH} deep`;
/** Without aliases a text has fewer values than characters, so only aliases can use up these two. */
const MAX_ALIASED_VALUES = 500_000;
const MAX_ALIASED_MIB = 16;
/** From this length on, values are counted while they are parsed, which is slower but can stop early. */
const LONG_DOCUMENT = 1 << 15;
/** The memory of an empty mapping, by which the gaps in one with integer keys are counted as values. */
const VALUE_BYTES = 56;
const NO_BREAK_SPACE = 'a no-break space (U+00A0) has to be a plain space';
const MERGE = /<< *:/;
/** A closing brace comes with the space before the next object, if one follows. */
const STRING_OR_BRACE = /"[^"\\]*(?:\\.[^"\\]*)*"|\{|\}(\s*)(?=\{)|\}/g;
const PREAMBLE_LINE = /^(\s*(#|$)|%)/;

export interface YamlDocument {
  readonly text: string;
  /** The line of the stream on which `text` starts, from 1. */
  readonly line: number;
}

/** A document cannot be parsed. The message never quotes the document, which may hold secrets. */
export class YamlError extends InputError {
  constructor(
    readonly reason: string,
    readonly line: number,
  ) {
    super(`line ${line}: ${reason}`);
  }
}

/** A limit was passed, so the rest of the stream is not worth reading. */
export class YamlLimitError extends YamlError {}

class LimitPassed extends Error {}

/** Limits what the documents of one stream may expand to, all together. */
export class YamlBudget {
  #values: number;
  #characters: number;
  readonly #tooMany: string;

  constructor(stream: string, maxValues: number = Number.POSITIVE_INFINITY) {
    this.#values = Math.min(maxValues, stream.length + MAX_ALIASED_VALUES);
    this.#characters = stream.length + (MAX_ALIASED_MIB << 20);
    this.#tooMany =
      this.#values === maxValues
        ? `there are more than ${maxValues} values`
        : `aliases expand to more than ${MAX_ALIASED_VALUES} values`;
  }

  spend(values: number, characters: number): void {
    this.#values -= values;
    this.#characters -= characters;
    if (this.#values < 0) throw new LimitPassed(this.#tooMany);
    if (this.#characters < 0) throw new LimitPassed(`aliases expand to more than ${MAX_ALIASED_MIB} MiB of text`);
  }

  /** The parser opens up to four nodes for a value and its key. */
  nodeCounter(): (event: string, state: yaml.State) => void {
    let left = 4 * this.#values;
    return (event, { kind, result }) => {
      if (event === 'open') left -= 1;
      else if (kind === 'mapping' && result) left -= (4 * weightOfGaps(Object.keys(result))) / VALUE_BYTES;
      if (left < 0) throw new LimitPassed(this.#tooMany);
    };
  }
}

/** Splits at `---` lines before parsing, as Kubernetes does, so that one bad document does not hide the rest. */
export function splitDocuments(stream: string, atMost?: number): YamlDocument[] {
  let line = 1;
  return stream.split(/---(?<=(?:^|\n)---)(?=\s|$|#)/, atMost).map((text) => {
    const document = { text, line };
    for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) line += 1;
    return document;
  });
}

/** Parses as Helm does. With `duplicateKeys: 'refuse'` a repeated key is an error; otherwise the last one wins. */
export function parseDocument(
  { text, line }: YamlDocument,
  duplicateKeys: 'last' | 'refuse' = 'last',
  budget: YamlBudget = new YamlBudget(text),
): Json {
  // Indented with these, a field is valid YAML, but lands at the top level, where nothing reads it.
  const misplaced = duplicateKeys === 'refuse' ? text.split('\n').findIndex((one) => one.startsWith('\u00a0')) : -1;
  if (misplaced >= 0) throw new YamlError(NO_BREAK_SPACE, line + misplaced);
  try {
    const listener = text.length > LONG_DOCUMENT ? budget.nodeCounter() : undefined;
    const options = { schema: GO_YAML_SCHEMA, json: duplicateKeys === 'last', maxDepth: MAX_DEPTH, listener };
    const value = yaml.load(text, options);
    return expand(MERGE.test(text) ? yaml.load(text, { ...options, listener: keyNumberer() }) : value, budget, 0);
  } catch (error) {
    if (error instanceof LimitPassed) throw new YamlLimitError(error.message, line);
    if (!(error instanceof yaml.YAMLException)) throw new YamlError(messageOf(error), line);
    const at = error.mark?.line ?? 0;
    if (error.reason.includes('maxDepth')) throw new YamlLimitError(TOO_DEEP, line + at);
    const pasted = pastingMistake(text.split('\n', at + 1));
    throw new YamlError(pasted?.reason ?? error.reason, line + (pasted?.at ?? at));
  }
}

/** Finds what copying from a web page or a chat leaves behind, which the parser describes badly. */
function pastingMistake(lines: readonly string[]): { reason: string; at: number } | undefined {
  const fence = lines.findIndex((text) => text.startsWith('```'));
  if (fence >= 0) return { reason: 'a Markdown code fence (```) has to be removed', at: fence };
  const space = lines.findIndex((text) => /^ *(?:-|(?:- )?[\w./-]+:)?\u00a0/.test(text));
  return space < 0 ? undefined : { reason: NO_BREAK_SPACE, at: space };
}

/** Parses a stream, and returns its documents that are not empty. */
export function parseYaml(stream: string): Json[] {
  const budget = new YamlBudget(stream);
  return splitDocuments(stream)
    .map((document) => parseDocument(document, 'last', budget))
    .filter((value) => value !== null);
}

/** Parses a stream, and returns undefined if it is not valid. The parser's error is dropped, since it can name a secret. */
export function tryParseYaml(stream: string): Json[] | undefined {
  try {
    return parseYaml(stream);
  } catch {
    return undefined;
  }
}

/** Copies aliased values and applies merge keys, within the limits. */
function expand(value: unknown, budget: YamlBudget, depth: number): Json {
  budget.spend(1, typeof value === 'string' ? value.length : 0);
  if (depth > MAX_DEPTH) throw new LimitPassed(TOO_DEEP);
  if (typeof value === 'string' || typeof value === 'number') return value;
  if (typeof value === 'boolean' || typeof value === 'bigint') return value;
  if (typeof value !== 'object' || value === null) return null;
  if (value instanceof MergeKey) return '<<';
  if (Array.isArray(value)) return value.map((item) => expand(item, budget, depth + 1));
  const object: JsonObject = {};
  for (const stored of Object.keys(value)) {
    const key = unnumbered(stored);
    budget.spend(0, key.length);
    const expanded = expand(Reflect.get(value, stored), budget, depth + 1);
    if (!key.startsWith(MergeKey.prefix)) setField(object, key, expanded);
    else for (const entry of [expanded].flat().reverse().flatMap(entriesOf)) setField(object, ...entry);
  }
  budget.spend(weightOfGaps(Object.keys(object)) / VALUE_BYTES, 0);
  return object;
}

/** Splits JSON objects that follow one another, as `jq` prints them and `kubectl -f` takes them. */
export function splitJsonStream({ text, line }: YamlDocument): YamlDocument[] {
  if (!/^\s*\{\s*"/.test(text)) return [{ text, line }];
  const documents: YamlDocument[] = [];
  let [depth, start, startLine] = [0, 0, line];
  for (const { 0: token, 1: gap, index } of text.matchAll(STRING_OR_BRACE)) {
    if (token === '{') depth += 1;
    if (!token.startsWith('}') || --depth > 0 || gap === undefined) continue;
    const part = text.slice(start, index + token.length);
    documents.push({ text: part, line: startLine });
    [start, startLine] = [start + part.length, startLine + part.split('\n').length - 1];
  }
  return [...documents, { text: text.slice(start), line: startLine }];
}

/** Returns the index of the first document. Comments and directives above the first `---` do not count as one. */
export function firstDocumentIndex([head, next]: readonly YamlDocument[]): number {
  return head && next && head.text.split('\n').every((line) => PREAMBLE_LINE.test(line)) ? 1 : 0;
}

/** Parses the first document, which is all that Helm 3, Flux and provider-helm read of a values file. */
export function parseFirstDocument(stream: string): Json {
  const documents = splitDocuments(stream, 2);
  const first = documents[firstDocumentIndex(documents)];
  return first ? parseDocument(first) : null;
}

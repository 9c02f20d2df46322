import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { fairLimit } from '../../common/async.js';
import { KeelsonError } from '../../common/errors.js';
import { type FieldPath, keysOf, type Step } from '../../common/field-path.js';
import {
  entriesOf,
  equal,
  exactInteger,
  field,
  isObject,
  type Json,
  type JsonObject,
  setField,
  stringAt,
} from '../../common/json.js';
import { roughWeight } from '../../common/memory.js';
import { parseFirstDocument, parseYaml, YamlError } from '../../common/yaml/reader.js';
import { mergeValues } from '../../helm/stored-chart.js';
import type { Target } from '../../kube/resource.js';
import { CONFIG_MAP_KIND, type Inputs, SECRET_KIND } from './managed-api.js';

/** Many objects can refer to one ConfigMap, and each holds its own parsed copy while it is reconciled. */
const MAX_REFERENCED_BYTES = 4 << 20;
const LONG_TEXT = 64 << 10;
const MAX_INDEX = 65_536;
const MAX_NESTING = 30;

const parsingLimit = fairLimit(1);

/**
 * Reads a values file as helm-controller and provider-helm do. They skip all but the first document, which Helm 4 does
 * not, so a file in which that matters is refused. `source` names it in errors, which never quote the text.
 */
export function parseValues(text: string, source: string): JsonObject {
  const documents = documentsOf(text, source);
  if (!documents.every(isObject))
    throw new KeelsonError(`${source} is not a YAML map. Write it as "key: value" lines.`);
  const values = documents.reduce(mergeValues, {});
  if (equal(values, parseFirstDocument(text) ?? {})) return values;
  throw new KeelsonError(
    `${source} has values after its first YAML document, which Flux and Crossplane do not read. Move them into the first document, or remove them.`,
  );
}

/** Throws if all that one object has read from ConfigMaps and Secrets is too large. `source` names the last. */
export function checkReferencedSize(referenced: Json, source: string): void {
  if (roughWeight(referenced) <= MAX_REFERENCED_BYTES) return;
  throw new KeelsonError(
    `With ${source}, the referenced values take more than ${MAX_REFERENCED_BYTES >> 20} MiB of memory. Use fewer values, or move them into the chart.`,
  );
}

function documentsOf(text: string, source: string): Json[] {
  try {
    return parseYaml(text);
  } catch (error) {
    // The parser's reason can name an alias or a tag, which is what a password starting with * or ! looks like.
    const where = error instanceof YamlError ? ` at line ${error.line}` : '';
    throw new KeelsonError(`${source} is not valid YAML${where}. Correct it there.`);
  }
}

/**
 * Reads one key of a Secret or a ConfigMap. Returns undefined if the object is missing, and no text if the key is.
 */
export async function readKey(
  inputs: Pick<Inputs, 'read'>,
  kind: 'Secret' | 'ConfigMap',
  { namespace, name }: Required<Target>,
  key: string,
): Promise<{ readonly text?: string } | undefined> {
  const object = await inputs.read(kind === 'Secret' ? SECRET_KIND : CONFIG_MAP_KIND, { namespace, name });
  const data = stringAt(object, 'data', key);
  if (data === undefined) return object && {};
  // The caller parses it next. Many long texts in a row would block the event loop for seconds.
  if (data.length > LONG_TEXT) await parsingLimit(namespace, () => yieldToEventLoop());
  return { text: kind === 'Secret' ? Buffer.from(data, 'base64').toString() : data };
}

/** Returns the strings anywhere in a value that are not empty. */
export function stringsIn(value: Json): string[] {
  if (typeof value === 'string') return value === '' ? [] : [value];
  return (Array.isArray(value) ? value : entriesOf(value).map(([, item]) => item)).flatMap(stringsIn);
}

export type SetAs = 'typed' | 'string';

// Helm's own bounds.

/** The message completes "Cannot set <path>: ", and never quotes the value. */
class Unsettable extends Error {}

/**
 * Does what `--set` or `--set-string` does with `<path>=<text>`, and leaves `values` as it was.
 * So a comma starts another assignment and a backslash escapes the next character.
 */
export function setValue(values: JsonObject, path: string, text: string, as: SetAs): JsonObject {
  const copy = structuredClone(values);
  setValueInPlace(copy, path, text, as);
  return copy;
}

/** Does the same as `setValue`, but changes maps and lists in place as Helm does. A list that grows is copied. */
export function setValueInPlace(values: JsonObject, path: string, text: string, as: SetAs): void {
  const scanner = new Scanner(`${path}=${text}`);
  let first = true;
  try {
    for (; !scanner.done; first = false) put(values, readPath(scanner), readValue(scanner, as));
  } catch (error) {
    if (!(error instanceof Unsettable)) throw error;
    const reason = first ? error.message : 'a comma in the value starts another assignment. Write it as "\\,".';
    throw new KeelsonError(`Cannot set ${path}: ${reason}`);
  }
}

class Scanner {
  private at = 0;

  constructor(private readonly text: string) {}

  get done(): boolean {
    return this.at >= this.text.length;
  }

  skip(character: string): boolean {
    const found = this.text[this.at] === character;
    if (found) this.at += 1;
    return found;
  }

  /** Consumes the stop too. It is absent at the end of the text. */
  until(stops: string): { readonly word: string; readonly stop?: string } {
    let word = '';
    while (!this.done) {
      const character = this.text.charAt(this.at++);
      if (stops.includes(character)) return { word, stop: character };
      word += character === '\\' ? this.text.charAt(this.at++) : character;
    }
    return { word };
  }
}

function readPath(scanner: Scanner): FieldPath<number> {
  const steps: Step<number>[] = [];
  for (let indexed = false; ; ) {
    const { word, stop } = scanner.until('=[.,');
    if (stop === undefined || stop === ',' || indexed !== (word === ''))
      throw new Unsettable('the path is malformed. Write it like a.b[0].c.');
    if (!indexed) steps.push(word);
    if (stop === '=') return steps;
    indexed = stop === '[';
    if (indexed) steps.push(readIndex(scanner));
    if (steps.length > 2 * MAX_NESTING + 2 || keysOf(steps).length > MAX_NESTING)
      throw new Unsettable(`the path is nested more than ${MAX_NESTING} deep. Shorten it.`);
  }
}

function readIndex(scanner: Scanner): number {
  const { word } = scanner.until(']');
  if (/^\+?\d+$/.test(word) && Number(word) <= MAX_INDEX) return Number(word);
  throw new Unsettable(`an index is out of range. Use a whole number from 0 to ${MAX_INDEX}.`);
}

function readValue(scanner: Scanner, as: SetAs): Json {
  const scalar = (word: string): Json => (as === 'typed' ? typed(word) : word);
  if (!scanner.skip('{')) return scalar(scanner.until(',').word);
  const items: Json[] = [];
  for (;;) {
    const { word, stop } = scanner.until(',}');
    if (stop === undefined)
      throw new Unsettable('the value opens a list and never closes it. Add "}", or write "\\{".');
    items.push(scalar(word));
    if (stop === '}') break;
  }
  scanner.skip(',');
  return items;
}

function typed(word: string): Json {
  const lower = word.toLowerCase();
  if (lower === 'true' || lower === 'false') return lower === 'true';
  if (lower === 'null') return null;
  // A leading zero keeps digits as text, and so does overflowing 64 bits.
  if (!/^(0|[1-9]\d*|[+-]\d+)$/.test(word)) return word;
  const integer = BigInt(word);
  return BigInt.asIntN(64, integer) === integer ? exactInteger(integer) : word;
}

function put(node: Json | undefined, [step, ...rest]: FieldPath<number>, value: Json): Json {
  if (step === undefined) return value;
  if (typeof step === 'string') {
    if (node !== undefined && !isObject(node))
      throw new Unsettable('the path leads through a value that is not a map. Remove one of the two.');
    const map = node ?? {};
    setField(map, step, put(field(map, step), rest, value));
    return map;
  }
  if (node !== undefined && !Array.isArray(node))
    throw new Unsettable('the path indexes a value that is not a list. Remove one of the two.');
  const list = node && step < node.length ? node : Array.from({ length: step + 1 }, (_, i): Json => node?.[i] ?? null);
  const item = list[step] ?? undefined;
  // Within a list, Helm lets a map replace whatever was there.
  list[step] = put(typeof rest[0] === 'string' && !isObject(item) ? undefined : item, rest, value);
  return list;
}

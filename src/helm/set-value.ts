import { KeelsonError } from '../common/errors.js';
import { type FieldPath, keysOf, type Step } from '../common/field-path.js';
import { field, isObject, type Json, type JsonObject, setField } from '../common/json.js';
import { exactInteger } from '../common/json-text.js';

// These are Helm's own bounds.
const MAX_INDEX = 65_536;
const MAX_NESTING = 30;

export type SetAs = 'typed' | 'string';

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

/** Writes the path of a value as `--set` does. */
export function describeValue(path: readonly string[]): string {
  return path.map((key) => key.replaceAll('.', '\\.')).join('.');
}

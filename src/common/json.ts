import { createHash, randomUUID } from 'node:crypto';

/** A JSON value. Integers past 2^53 are bigints, so that they survive a read and a write. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

/** A key set to `undefined` counts as absent. */
export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Reads own keys only: `constructor` and `__proto__` are valid ConfigMap keys. */
export function field(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function setField(object: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

function descend(root: Json | undefined, keys: readonly string[]): Json | undefined {
  let value = root;
  for (let i = 0; i < keys.length; i++) value = field(value, keys[i] ?? '');
  return value;
}

export function dig(value: Json | undefined, ...keys: string[]): Json | undefined {
  return descend(value, keys);
}

export function stringAt(value: Json | undefined, ...keys: string[]): string | undefined {
  const found = descend(value, keys);
  return typeof found === 'string' ? found : undefined;
}

export function numberAt(value: Json | undefined, ...keys: string[]): number | undefined {
  const found = descend(value, keys);
  return typeof found === 'number' ? found : undefined;
}

export function objectAt(value: Json | undefined, ...keys: string[]): JsonObject {
  const found = descend(value, keys);
  return isObject(found) ? found : {};
}

export function listAt(value: Json | undefined, ...keys: string[]): Json[] {
  const found = descend(value, keys);
  return Array.isArray(found) ? found : [];
}

export function stringsAt(value: Json | undefined, ...keys: string[]): string[] {
  return listAt(value, ...keys).filter((item) => typeof item === 'string');
}

export function entriesOf(value: Json | undefined): [string, Json][] {
  if (!isObject(value)) return [];
  return Object.entries(value).filter((entry): entry is [string, Json] => entry[1] !== undefined);
}

export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  const entries = entriesOf(a);
  return entries.length === entriesOf(b).length && entries.every(([key, value]) => equal(value, field(b, key)));
}

/** True if `text` is one of the strings anywhere in `value`. */
export function containsString(value: Json | undefined, text: string | undefined): boolean {
  if (typeof value === 'string') return value === text;
  const parts = Array.isArray(value) ? value : entriesOf(value).map(([, inner]) => inner);
  return parts.some((part) => containsString(part, text));
}

// Long integers cross JSON.parse and JSON.stringify as strings with a prefix that no input can guess.
const MARK = `${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g');
/** Spelled out, so that V8 skips through the text in strides: many times faster than the exact test alone. */
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16));
const MAY_HOLD_LONG_INTEGER = /(?:^|[:,[])\s*-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

export function parseJson(text: string): Json {
  if (!SIXTEEN_DIGITS.test(text) || !MAY_HOLD_LONG_INTEGER.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) => (/^-?\d{16,}$/.test(token) ? `"${MARK}${token}"` : token));
  return unmark(JSON.parse(marked));
}

/** Parses JSON, and gives undefined if it is not valid. The parser's error is dropped, since it quotes the text. */
export function tryParseJson(text: string | Buffer = ''): Json | undefined {
  try {
    return parseJson(text.toString());
  } catch {
    return undefined;
  }
}

/** It does not recurse, as a reviver would: one deeply nested object must not spoil the list that it came in. */
function unmark(value: Json): Json {
  const root: JsonObject = { value };
  const pending: (Json[] | JsonObject)[] = [root];
  for (let parent = pending.pop(); parent; parent = pending.pop()) {
    for (const [key, item] of Object.entries(parent)) {
      if (typeof item === 'object' && item !== null) pending.push(item);
      else if (typeof item === 'string' && item.startsWith(MARK))
        Reflect.set(parent, key, exactInteger(BigInt(item.slice(MARK.length))));
    }
  }
  return root.value ?? null;
}

export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const markBigints = (_key: string, item: unknown): unknown => (typeof item === 'bigint' ? MARK + item : item);
    return JSON.stringify(value, markBigints, indent).replace(MARKED, '$1');
  }
}

/** A copy for keeping. V8 shares the shapes and short strings of parsed JSON, and it holds on to no text that it was cut from. */
export function compacted(object: JsonObject): JsonObject {
  return objectAt(parseJson(stringifyJson(object)));
}

/** JSON with sorted keys: equal values give equal text. */
export function canonicalJson(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isObject(value)) return typeof value === 'bigint' ? String(value) : JSON.stringify(value ?? null);
  const entries = entriesOf(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${entries.map(([key, item]) => `${JSON.stringify(key)}:${canonicalJson(item)}`).join(',')}}`;
}

export function digestOf(value: Json | undefined): string {
  return createHash('sha256').update(canonicalJson(value)).digest('hex');
}

/** Above what YAML may have, since `managedFields` repeats an object's structure a few levels down. */
export const MAX_JSON_DEPTH = 250;

const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];

export function isNestedTooDeep(value: Json | undefined, allowed: number = MAX_JSON_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return allowed === 0 || Object.values(value).some((inner) => isNestedTooDeep(inner, allowed - 1));
}

/** What JSON text has too much of. It looks before parsing, where a few megabytes of brackets take gigabytes. */
export function excessIn(json: string, maxValues: number, maxDepth: number = MAX_JSON_DEPTH): string | undefined {
  let [depth, values] = [0, 0];
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) at = endOfString(json, at);
    else if (code === 0x5d || code === 0x7d) depth -= 1;
    else if (code === COMMA || code === 0x5b || code === 0x7b) {
      if (code !== COMMA && ++depth > maxDepth) return `is nested more than ${maxDepth} deep`;
      if (++values > maxValues) return `holds more than ${maxValues} values`;
    }
  }
  return undefined;
}

function endOfString(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let escapes = 0;
    while (json.charCodeAt(at - 1 - escapes) === BACKSLASH) escapes += 1;
    if (escapes % 2 === 0) return at;
  }
  return json.length;
}

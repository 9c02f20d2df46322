// Reads and writes JSON as text. `json.ts` has the types, and the functions that look inside a value.
import { createHash, randomUUID } from 'node:crypto';
import { entriesOf, isObject, type Json, type JsonObject, objectAt } from './json.js';

/** This is more than YAML may have, since `managedFields` repeats an object's structure a few levels down. */
export const MAX_JSON_DEPTH = 250;
const [QUOTE, BACKSLASH, COMMA] = [0x22, 0x5c, 0x2c];
// Long integers cross JSON.parse and JSON.stringify as strings with a prefix that no input can guess.
const MARK = `${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g');
/** Spelled out, so that V8 skips through the text in strides: many times faster than the exact test alone. */
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16));
const MAY_HOLD_LONG_INTEGER = /(?:^|[:,[])\s*-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Returns an integer as a number if that is exact, and otherwise as a bigint. */
export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** Parses JSON, and keeps integers past 2^53 exact. */
export function parseJson(text: string): Json {
  if (!SIXTEEN_DIGITS.test(text) || !MAY_HOLD_LONG_INTEGER.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_NUMBER, (token) => (/^-?\d{16,}$/.test(token) ? `"${MARK}${token}"` : token));
  return unmark(JSON.parse(marked));
}

/** Parses JSON, and returns undefined if it is not valid. The parser's error is dropped, since it quotes the text. */
export function tryParseJson(text: string | Buffer = ''): Json | undefined {
  try {
    return parseJson(text.toString());
  } catch {
    return undefined;
  }
}

/** Turns marked strings into integers. Unlike a reviver it does not recurse, so one deep object cannot spoil a list. */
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

/** Writes JSON, with bigints as plain integers. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const markBigints = (_key: string, item: unknown): unknown => (typeof item === 'bigint' ? MARK + item : item);
    return JSON.stringify(value, markBigints, indent).replace(MARKED, '$1');
  }
}

/** Returns a copy that is cheap to keep: V8 shares its keys and short strings, and it retains no source text. */
export function compacted(object: JsonObject): JsonObject {
  return objectAt(parseJson(stringifyJson(object)));
}

/** Writes JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isObject(value)) return typeof value === 'bigint' ? String(value) : JSON.stringify(value ?? null);
  const entries = entriesOf(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${entries.map(([key, item]) => `${JSON.stringify(key)}:${canonicalJson(item)}`).join(',')}}`;
}

/** Returns a SHA-256 digest that is the same for equal values. */
export function digestOf(value: Json | undefined): string {
  return createHash('sha256').update(canonicalJson(value)).digest('hex');
}

/** Returns the digest of a manifest or a download as OCI and Flux spell it: `sha256:` and the hex digits. */
export function digestOfBytes(content: Buffer | string, algorithm = 'sha256'): string {
  return `${algorithm}:${createHash(algorithm).update(content).digest('hex')}`;
}

/** Checks whether a value has more levels than `allowed`. */
export function isNestedTooDeep(value: Json | undefined, allowed: number = MAX_JSON_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return allowed === 0 || Object.values(value).some((inner) => isNestedTooDeep(inner, allowed - 1));
}

/** Says which limit a JSON text exceeds, if any. Call it before parsing, where megabytes of brackets take gigabytes. */
export function limitExceededBy(
  json: string,
  maxValues: number,
  maxDepth: number = MAX_JSON_DEPTH,
): string | undefined {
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

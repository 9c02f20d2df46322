import { createHash, randomUUID } from 'node:crypto';
import { entriesOf, isObject, type Json, type JsonObject, objectAt } from './json.js';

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

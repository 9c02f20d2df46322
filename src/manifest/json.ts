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

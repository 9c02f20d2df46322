/** A JSON value. Integers past 2^53 are bigints, so that they survive a read and a write. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

/** A key set to `undefined` counts as absent. */
export interface JsonObject {
  [key: string]: Json | undefined;
}

/** Checks whether a value is a map, and not a list or a scalar. */
export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Returns a map's value for a key. It reads own keys only, since `constructor` is a valid ConfigMap key. */
export function field(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** Sets a key of a map, even `__proto__`, for which an assignment would change the prototype. */
export function setField(object: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

function descend(root: Json | undefined, keys: readonly string[]): Json | undefined {
  let value = root;
  for (let i = 0; i < keys.length; i++) value = field(value, keys[i] ?? '');
  return value;
}

/** Returns the value below a series of keys, if there is one. */
export function dig(value: Json | undefined, ...keys: string[]): Json | undefined {
  return descend(value, keys);
}

/** Returns the string below a series of keys, if there is one. */
export function stringAt(value: Json | undefined, ...keys: string[]): string | undefined {
  const found = descend(value, keys);
  return typeof found === 'string' ? found : undefined;
}

/** Returns the number below a series of keys, if there is one. */
export function numberAt(value: Json | undefined, ...keys: string[]): number | undefined {
  const found = descend(value, keys);
  return typeof found === 'number' ? found : undefined;
}

/** Returns the map below a series of keys, or else an empty one. */
export function objectAt(value: Json | undefined, ...keys: string[]): JsonObject {
  const found = descend(value, keys);
  return isObject(found) ? found : {};
}

/** Returns the list below a series of keys, or else an empty one. */
export function listAt(value: Json | undefined, ...keys: string[]): Json[] {
  const found = descend(value, keys);
  return Array.isArray(found) ? found : [];
}

/** Returns the strings in the list below a series of keys. */
export function stringsAt(value: Json | undefined, ...keys: string[]): string[] {
  return listAt(value, ...keys).filter((item) => typeof item === 'string');
}

/** Returns a map's keys and values, without those that are undefined. Any other value has none. */
export function entriesOf(value: Json | undefined): [string, Json][] {
  if (!isObject(value)) return [];
  return Object.entries(value).filter((entry): entry is [string, Json] => entry[1] !== undefined);
}

/** Checks whether two values are deeply equal, whatever the order of their keys. */
export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  const entries = entriesOf(a);
  return entries.length === entriesOf(b).length && entries.every(([key, value]) => equal(value, field(b, key)));
}

/** Returns the strings, numbers, booleans and nulls anywhere in a value. */
export function scalarsIn(value: Json | undefined): Json[] {
  if (value === undefined) return [];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(scalarsIn) : [value];
}

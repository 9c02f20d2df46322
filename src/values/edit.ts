import { entriesOf, field, isObject, type Json, type JsonObject, setField } from '../manifest/json.js';

/** Sets one value. Helm replaces lists, so a path never leads into one, and `null` removes. */
export interface Edit {
  readonly path: readonly string[];
  readonly value: Json;
}

/** `undefined` deletes the key. */
export function withValue(values: JsonObject, [key, ...rest]: readonly string[], value: Json | undefined): JsonObject {
  if (key === undefined) return isObject(value) ? value : {};
  const inner = field(values, key);
  const result = { ...values };
  if (rest.length === 0 && value === undefined) delete result[key];
  else if (rest.length === 0) setField(result, key, value ?? null);
  else if (isObject(inner) || value !== undefined)
    setField(result, key, withValue(isObject(inner) ? inner : {}, rest, value));
  return result;
}

export function applyEdits(values: JsonObject, edits: readonly Edit[]): JsonObject {
  return edits.reduce((result, { path, value }) => withValue(result, path, value), values);
}

/** One edit for each scalar, list and empty map. */
export function editsIn(value: Json, path: readonly string[] = []): Edit[] {
  const entries = entriesOf(value);
  if (entries.length === 0) return path.length > 0 ? [{ path, value }] : [];
  return entries.flatMap(([key, inner]) => editsIn(inner, [...path, key]));
}

/** Whether one path is, or leads to, the other. */
export function overlaps(one: readonly string[], other: readonly string[]): boolean {
  return one.every((step, i) => i >= other.length || step === other[i]);
}

/** As `--set` names it. */
export function describeValue(path: readonly string[]): string {
  return path.map((key) => key.replaceAll('.', '\\.')).join('.');
}

import { setAt } from '../manifest/field-path.js';
import { entriesOf, type Json, type JsonObject } from '../manifest/json.js';

/** Sets one value. Helm replaces lists, so a path never leads into one, and `null` removes. */
export interface Edit {
  readonly path: readonly string[];
  readonly value: Json;
}

export function applyEdits(values: JsonObject, edits: readonly Edit[]): JsonObject {
  return edits.reduce((result, { path, value }) => setAt(result, path, value), values);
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

import { type FieldPath, getAt, setAt } from '../../common/field-path.js';
import { entriesOf, field, isObject, type Json, type JsonObject } from '../../common/json.js';

/** Sets one value. Helm replaces lists, so a path never leads into one, and `null` removes. */
export interface Edit {
  readonly path: readonly string[];
  readonly value: Json;
}

/** Returns a copy of the values with these edits made. */
export function applyEdits(values: JsonObject, edits: readonly Edit[]): JsonObject {
  return edits.reduce((result, { path, value }) => setAt(result, path, value), values);
}

/** Returns one edit for each scalar, list and empty map in a value. */
export function editsIn(value: Json, path: readonly string[] = []): Edit[] {
  const entries = entriesOf(value);
  if (entries.length === 0) return path.length > 0 ? [{ path, value }] : [];
  return entries.flatMap(([key, inner]) => editsIn(inner, [...path, key]));
}

/** Checks whether one path equals the other, or is a prefix of it. */
export function overlaps(one: readonly string[], other: readonly string[]): boolean {
  return one.every((step, i) => i >= other.length || step === other[i]);
}

/** A place in the values, which may lie inside a list. */
export interface ValueLocation {
  readonly steps: FieldPath<number>;
  /** The keys among the steps, and the names of the items. */
  readonly names: readonly string[];
  readonly value: Json;
  /** True below `enabled: false`. */
  readonly off: boolean;
}

/** Lists every map, list and scalar in the values. */
export function placesIn(values: JsonObject): ValueLocation[] {
  const places: ValueLocation[] = [];
  const visit = (place: ValueLocation): void => {
    places.push(place);
    const { steps, names, value } = place;
    const off = place.off || field(value, 'enabled') === false;
    if (Array.isArray(value))
      for (const [i, item] of value.entries()) {
        const name = field(item, 'name');
        visit({ steps: [...steps, i], names: typeof name === 'string' ? [...names, name] : names, value: item, off });
      }
    for (const [key, inner] of entriesOf(value)) {
      // Each subchart has a copy of the globals, which the original overrules.
      if (key === 'global' && steps.length > 0 && isObject(values.global)) continue;
      visit({ steps: [...steps, key], names: [...names, key], value: inner, off: key === 'enabled' ? place.off : off });
    }
  };
  visit({ steps: [], names: [], value: values, off: false });
  return places;
}

/** Returns the location of a key in a map, whether or not the map has it. */
export function childOf({ steps, names, value, off }: ValueLocation, key: string): ValueLocation {
  return { steps: [...steps, key], names: [...names, key], value: field(value, key) ?? null, off };
}

/** Returns the edit that puts `value` at these steps, or with `undefined` removes what is there. */
export function editAt(values: JsonObject, steps: FieldPath<number>, value: Json | undefined): Edit {
  const inList = steps.findIndex((step) => typeof step === 'number');
  const path = steps.slice(0, inList < 0 ? undefined : inList).map(String);
  return { path, value: getAt(setAt(values, steps, value), path) ?? null };
}

/** Checks whether a value is a string, a number or a boolean. */
export function isScalar(value: Json | undefined): value is string | number | bigint | boolean {
  return value !== undefined && typeof value !== 'object';
}

/** Checks whether a value is one of the placeholders that charts use: `null`, `""`, `[]` and `{}`. */
export function isBlank(value: Json): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isObject(value) ? entriesOf(value).length === 0 : value === null || value === '';
}

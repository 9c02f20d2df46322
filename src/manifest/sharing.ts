import { entriesOf, equal, field, isObject, type Json } from './json.js';

/** `value`, built from the parts of `known` wherever they are equal, so that many near copies cost little memory. */
export function sharing(known: Json | undefined, value: Json): Json {
  if (known !== undefined && equal(known, value)) return known;
  // A parser's string is a slice that keeps its whole document alive.
  if (typeof value === 'string') return structuredClone(value);
  if (Array.isArray(value)) return value.map((item, i) => sharing(Array.isArray(known) ? known[i] : undefined, item));
  if (!isObject(value)) return value;
  return Object.fromEntries(entriesOf(value).map(([name, inner]) => [name, sharing(field(known, name), inner)]));
}

import { entriesOf, field, isObject, type Json } from '../manifest/json.js';

/** True if `live` holds every declared value to the letter. It needs no schema, and most objects pass it. */
export function holdsExactly(declared: Json, live: Json | undefined): boolean {
  if (Array.isArray(declared)) {
    return (
      Array.isArray(live) && live.length === declared.length && declared.every((item, i) => holdsExactly(item, live[i]))
    );
  }
  if (!isObject(declared)) return declared === live;
  return (
    isObject(live) &&
    entriesOf(declared).every(([name, value]) => value === null || holdsExactly(value, field(live, name)))
  );
}

import { equal, field, type Json, type JsonObject, listAt } from '../manifest/json.js';
import type { Cursor } from './cursor.js';

/**
 * True inside a list item that has the same merge key as another declared item, as a UDP port beside a TCP port of the same
 * number has. A strategic merge patch, which Helm 3 sends, takes the two for one item and mixes up their fields.
 */
export function sharesMergeKey(at: Cursor, declared: JsonObject): boolean {
  let value: Json | undefined = declared;
  for (const { step, parent } of [at, ...at.ancestors].reverse()) {
    if (step === undefined) continue;
    if (typeof step === 'string') {
      value = field(value, step);
      continue;
    }
    const items: readonly Json[] = listAt(value);
    const key = parent?.shape.mergeKey;
    if (key && items.filter((item) => equal(field(item, key), field(step.item, key))).length > 1) return true;
    value = step.declaredIndex === undefined ? undefined : items[step.declaredIndex];
  }
  return false;
}

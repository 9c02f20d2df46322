import { entriesOf, field, isObject, type JsonObject, setField } from '../manifest/json.js';

/** Maps merge, anything else replaces. A null stays, since it tells Helm to drop the chart's default. */
export function mergeValues(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  for (const [key, value] of entriesOf(over)) {
    const under = field(base, key);
    setField(merged, key, isObject(under) && isObject(value) ? mergeValues(under, value) : value);
  }
  return merged;
}

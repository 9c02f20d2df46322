import { field, isObject, type Json } from '../manifest/json.js';
import { parseQuantity } from '../manifest/quantity.js';

/**
 * True if `live` holds every declared value as it is written. It needs no schema, and most objects pass it. Resource
 * limits and requests may be spelled otherwise, since nearly every workload would fail on those alone.
 */
export function holdsAsWritten(declared: Json, live: Json | undefined, name = '', parentName = ''): boolean {
  if (declared === live) return true;
  if (Array.isArray(declared)) {
    return (
      Array.isArray(live) &&
      live.length === declared.length &&
      declared.every((item, i) => holdsAsWritten(item, live[i]))
    );
  }
  if (!isObject(declared) || !isObject(live)) return false;
  const quantities = parentName === 'resources' && (name === 'limits' || name === 'requests');
  for (const key in declared) {
    const [value = null, found] = [declared[key], field(live, key)];
    if (value !== null && !holdsAsWritten(value, found, key, name) && !(quantities && sameQuantity(value, found)))
      return false;
  }
  return true;
}

function sameQuantity(declared: Json, live: Json | undefined): boolean {
  const amount = typeof declared === 'object' || typeof live !== 'string' ? undefined : parseQuantity(live);
  return amount !== undefined && amount === parseQuantity(String(declared));
}

import { field, isObject, type Json, type JsonObject } from '../common/json.js';
import { parseQuantity } from '../common/units.js';
import { mayBeAssigned } from './bookkeeping.js';
import { contentOf } from './overwritten.js';
import { mayBeDefaulted } from './server-defaults.js';

/**
 * Checks whether `live` holds every declared value as written. This needs no schema, and most objects pass. Resource
 * limits and requests may be spelled otherwise, since nearly every workload would fail on those alone.
 */
export function holdsAsWritten(declared: Json, live: Json | undefined, name = '', parentName = ''): boolean {
  if (declared === live) return true;
  if (Array.isArray(declared) && Array.isArray(live)) {
    return live.length === declared.length && declared.every((item, i) => holdsAsWritten(item, live[i]));
  }
  if (!isObject(declared) || !isObject(live)) return false;
  const quantities = parentName === 'resources' && (name === 'limits' || name === 'requests');
  for (const key in declared) {
    const value = declared[key] ?? null;
    const found = field(live, key);
    if (value !== null && !holdsAsWritten(value, found, key, name) && !(quantities && sameQuantity(value, found)))
      return false;
  }
  return true;
}

/** Checks whether `live` has an undeclared field that, by its name, is not the server's. This needs no schema. */
export function hasUndeclaredFields(declared: JsonObject, live: JsonObject): boolean {
  return hasMore(declared, contentOf(live), '');
}

function hasMore(declared: Json | undefined, live: Json, name: string): boolean {
  if (Array.isArray(live)) return !Array.isArray(declared) || live.some((item, i) => hasMore(declared[i], item, ''));
  if (!isObject(live)) return live !== null && (declared ?? null) === null;
  for (const key in live) {
    const wanted = field(declared, key) ?? undefined;
    const serversOwn = wanted === undefined && name !== 'data' && mayBeServersOwn(key, live);
    if (!serversOwn && hasMore(wanted, live[key] ?? null, key)) return true;
  }
  return false;
}

/** Helm 3 can leave another value than the default in a port, where two ports have one number. */
function mayBeServersOwn(key: string, live: JsonObject): boolean {
  if (key === 'targetPort') return live.targetPort === live.port;
  if (key === 'protocol') return live.protocol === 'TCP';
  return mayBeDefaulted(key) || mayBeAssigned(key);
}

function sameQuantity(declared: Json, live: Json | undefined): boolean {
  const amount = typeof declared === 'object' || typeof live !== 'string' ? undefined : parseQuantity(live);
  return amount !== undefined && amount === parseQuantity(String(declared));
}

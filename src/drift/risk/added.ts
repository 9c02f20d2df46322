import { dig, type Json, type JsonObject, objectAt } from '../../common/json.js';
import { groupKind, refOf } from '../../common/object.js';
import { Cursor, UNKNOWN_SCHEMA } from '../schema.js';
import { type Risk, riskOf } from './risk.js';

/** Returns the object if it is a Pod, or else its pod template. */
export function podOf(object: JsonObject): JsonObject | undefined {
  if (groupKind(refOf(object)) === 'Pod') return object;
  return [objectAt(object, 'spec', 'template'), objectAt(object, 'spec', 'jobTemplate', 'spec', 'template')].find(
    (template) => dig(template, 'spec', 'containers') !== undefined,
  );
}

/** Returns the risk that `actual` would be at `path`, had it been added to `declared`. */
export function riskOfAdding(path: string[], actual: Json, declared: JsonObject, live: JsonObject): Risk | undefined {
  const at = path.reduce((cursor, name) => cursor.field(name), Cursor.root(UNKNOWN_SCHEMA));
  return riskOf({ type: 'added', at, actual, declaredDepth: 0 }, declared, live);
}

/** Returns how a new Service or workload weakens security, if it does. */
export function riskOfNew(object: JsonObject): Risk | undefined {
  const { apiVersion, kind } = object;
  if (groupKind(refOf(object)) === 'Service') {
    const { type, externalIPs } = objectAt(object, 'spec');
    return riskOfAdding(['spec'], { type, externalIPs }, { apiVersion, kind }, object);
  }
  const pod = podOf(object);
  // Every pod has an account and a registry. Only a change of them is a risk.
  const { serviceAccountName: _account, ...spec } = objectAt(pod, 'spec');
  return pod && riskOfAdding(['spec'], spec, object, object);
}

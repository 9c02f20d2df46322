import { type Json, type JsonObject, listAt, objectAt, stringsAt } from '../../manifest/json.js';
import { groupKind, refOf } from '../../manifest/object.js';
import { Cursor } from '../cursor.js';
import { type Risk, riskOf } from '../risk/risk.js';
import { UNKNOWN_SHAPE } from '../shape.js';
import { NETWORK_POLICY } from '../special-kinds.js';
import { podOf, type Reach } from './reach.js';

/** The risk of `actual` at `path`, had it been added to `declared`. */
function riskOfAdding(path: readonly string[], actual: Json, declared: JsonObject, live: JsonObject): Risk | undefined {
  const at = path.reduce((cursor, name) => cursor.field(name), Cursor.root(UNKNOWN_SHAPE));
  return riskOf({ type: 'added', at, actual, declaredDepth: 0 }, declared, live);
}

/** The risk that an object is to whichever release it acts on. */
export function riskOfExisting(live: JsonObject, reach: Reach | undefined): Risk | undefined {
  const { apiVersion, kind } = live;
  if (reach?.type === 'routes')
    return { level: 'high', reason: 'it opens a Service of the release to outside traffic' };
  if (reach?.type === 'grants') return riskOfAdding(['subjects'], listAt(live, 'subjects'), { apiVersion, kind }, live);
  if (groupKind(refOf(live)) === 'Service') {
    const { type, externalIPs } = objectAt(live, 'spec');
    return riskOfAdding(['spec'], { type, externalIPs }, { apiVersion, kind }, live);
  }
  if (reach?.type !== 'runs') return undefined;
  // Every pod has an account and a registry. Only a change of them is a risk.
  const { serviceAccountName: _account, ...spec } = objectAt(podOf(live), 'spec');
  return riskOfAdding(['spec'], spec, live, live);
}

/** Policies add up, so one that allows something opens only pods that `declared` policies had closed. */
export function riskOfAllowing(rules: JsonObject, declared: readonly JsonObject[]): Risk | undefined {
  const reasons = (['ingress', 'egress'] as const).flatMap((direction) => {
    const closing = declared.filter((policy) => restricts(objectAt(policy, 'spec'), direction));
    if (closing.length === 0 || !restricts(rules, direction)) return [];
    const before = { ...closing[0], spec: { [direction]: closing.flatMap((one) => listAt(one, 'spec', direction)) } };
    return riskOfAdding(['spec', direction], listAt(rules, direction), before, { spec: rules })?.reason ?? [];
  });
  return reasons.length > 0 ? { level: 'high', reason: reasons.join('; ') } : undefined;
}

function restricts(spec: JsonObject, direction: 'ingress' | 'egress'): boolean {
  const types = stringsAt(spec, 'policyTypes').map((type) => type.toLowerCase());
  return types.length > 0 ? types.includes(direction) : direction === 'ingress' || listAt(spec, 'egress').length > 0;
}

export function rulesOf(live: JsonObject): JsonObject | undefined {
  return groupKind(refOf(live)) === NETWORK_POLICY ? objectAt(live, 'spec') : undefined;
}

import { type JsonObject, stringAt } from '../../common/json.js';
import { groupKind, refOf } from '../../common/object.js';
import { compare } from '../compare.js';
import { type Cursor, UNKNOWN_SCHEMA } from '../schema.js';
import { riskOfNew } from './added.js';
import { type Risk, riskOf, riskOfLoss } from './risk.js';

export interface PlacedRisk {
  readonly risk: Risk;
  /** It is absent if the whole object is the risk. */
  readonly at?: Cursor;
}

/** Applies the rules of `diff` to an object that a revision creates, changes or deletes. */
export function risksBetween(before: JsonObject | undefined, after: JsonObject | undefined): PlacedRisk[] {
  const found = (risk: Risk | undefined, at?: Cursor): PlacedRisk[] => (risk ? [{ risk, at }] : []);
  if (!after) return found(before && riskOfLoss(refOf(before)));
  if (!before) return found(riskOfNew(after) ?? riskOfAdminBinding(after));
  return compare(before, after, UNKNOWN_SCHEMA, () => false).flatMap((one) =>
    found(riskOf(one, before, after), one.at),
  );
}

/** Most charts bind roles of their own, so a new binding counts only for the role that may do anything. */
function riskOfAdminBinding(object: JsonObject): Risk | undefined {
  const isBinding = /^(Cluster)?RoleBinding\.rbac\./.test(groupKind(refOf(object)));
  const isAdmin = isBinding && stringAt(object, 'roleRef', 'name') === 'cluster-admin';
  return isAdmin ? { level: 'high', reason: 'it grants the role cluster-admin' } : undefined;
}

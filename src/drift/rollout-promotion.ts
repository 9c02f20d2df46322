import { dig, type JsonObject, listAt, stringAt } from '../common/json.js';
import { annotationOf, describeRef, labelOf, refOf, uidOf } from '../common/object.js';
import { compare, isServerDefault } from './compare.js';
import { isRolloutInProgress, ROLLOUTS_HASH } from './controller-settings.js';
import type { Hold } from './finding.js';
import type { Schema } from './schema.js';

/** A blue-green Rollout that returns to a ReplicaSet with this annotation promotes it without asking. */
const SCALE_DOWN_DEADLINE = 'scale-down-deadline';

/** Checks whether a change of this Rollout's template could skip a pause. */
export function mayPromoteEarly(rollout: JsonObject): boolean {
  return isRolloutInProgress(rollout) || dig(rollout, 'spec', 'strategy', 'blueGreen') !== undefined;
}

/**
 * Returns the reason why restoring `template` has to wait, if it does. Argo Rollouts treats an earlier template as a
 * rollback, and skips its pauses and analyses. `schema` is that of a ReplicaSet.
 */
export function promotionHold(
  rollout: JsonObject,
  replicaSets: readonly JsonObject[],
  template: JsonObject,
  schema: Schema,
): Hold | undefined {
  const name = describeRef(refOf(rollout));
  const isChild = (replicaSet: JsonObject): boolean =>
    listAt(replicaSet, 'metadata', 'ownerReferences').some((parent) => stringAt(parent, 'uid') === uidOf(rollout));
  const earlier = replicaSets.filter((one) => isChild(one) && hasTemplate(one, template, schema));
  // The edit itself began this update, and the heal only goes back to the version that is serving.
  if (earlier.some((one) => labelOf(one, ROLLOUTS_HASH) === stringAt(rollout, 'status', 'stableRS'))) return undefined;
  if (isRolloutInProgress(rollout))
    return {
      reason: `the ${name} is in progress, and restoring its template could promote a version that nobody approved`,
      instead: 'Promote the Rollout, or take it back to its stable version, and heal again.',
      temporary: true,
    };
  const deadline = earlier.map((one) => annotationOf(one, SCALE_DOWN_DEADLINE)).find(Boolean);
  if (deadline === undefined) return undefined;
  return {
    reason: `the ${name} would promote the release's version at once, since its pods are still running`,
    instead: `Heal again once they have been scaled down, which is due at ${deadline}.`,
    temporary: true,
  };
}

/** The controller adds labels and annotations of its own to the template. */
function hasTemplate(replicaSet: JsonObject, template: JsonObject, schema: Schema): boolean {
  const live = { spec: { template: dig(replicaSet, 'spec', 'template') } };
  return compare({ spec: { template } }, live, schema, () => false).every(
    (difference) =>
      isServerDefault(difference) || (difference.type === 'added' && difference.at.path[2] === 'metadata'),
  );
}

import { compare, isServerDefault } from '../../drift/compare.js';
import { FLAGGER, isCanaryInProgress, isRolloutInProgress, ROLLOUTS, refersTo } from '../../drift/controller-claims.js';
import { type Finding, type Hold, isDrift, withHold } from '../../drift/finding.js';
import { buildTarget } from '../../drift/target.js';
import type { Resource } from '../../kube/resource.js';
import { dig, type JsonObject, listAt, objectAt, stringAt } from '../../manifest/json.js';
import { annotationOf, describeRef, groupKind, labelOf, refOf } from '../../manifest/object.js';
import { type Cluster, unlessForbidden } from '../cluster.js';
import { resourcesOf } from './controller-resources.js';

const REPLICA_SETS: Resource = { apiVersion: 'apps/v1', kind: 'ReplicaSet', plural: 'replicasets', namespaced: true };
const HASH = 'rollouts-pod-template-hash';
/** A blue-green Rollout that returns to a ReplicaSet with this annotation promotes it without asking. */
const SCALE_DOWN_DEADLINE = 'scale-down-deadline';

/** Holds drift in a pod template while Argo Rollouts or Flagger is moving the workload from one version to another. */
export async function holdDuringRollouts(cluster: Cluster, live: JsonObject, findings: Finding[]): Promise<Finding[]> {
  const inTemplate = findings.filter(
    (one) => isDrift(one) && one.at.path[0] === 'spec' && one.at.path[1] === 'template',
  );
  if (inTemplate.length === 0) return findings;
  const template = (): JsonObject => objectAt(buildTarget(live, findings, inTemplate), 'spec', 'template');
  const [byRollout, byCanary] = await Promise.all([rolloutHold(cluster, live, template), canaryHold(cluster, live)]);
  const hold = byRollout ?? byCanary;
  return hold ? findings.map((one) => (inTemplate.includes(one) ? withHold(one, hold) : one)) : findings;
}

/** A new template restarts the analysis. A person may want that, since Flagger would otherwise promote the edit. */
async function canaryHold(cluster: Cluster, live: JsonObject): Promise<Hold | undefined> {
  const ref = refOf(live);
  if (!['Deployment.apps', 'DaemonSet.apps'].includes(groupKind(ref))) return undefined;
  const canaries = await resourcesOf(cluster, FLAGGER, ref.namespace);
  if ('hold' in canaries) return canaries.hold;
  const canary = canaries.find((one) => refersTo(dig(one, 'spec', 'targetRef'), ref) && isCanaryInProgress(one));
  return canary && { reason: `the ${describeRef(refOf(canary))} is in progress`, temporary: true };
}

async function rolloutHold(cluster: Cluster, live: JsonObject, template: () => JsonObject): Promise<Hold | undefined> {
  const ref = refOf(live);
  if (groupKind(ref) === 'Rollout.argoproj.io') return promotionHold(cluster, live, template());
  if (groupKind(ref) !== 'Deployment.apps') return undefined;
  const rollouts = await resourcesOf(cluster, ROLLOUTS, ref.namespace);
  if ('hold' in rollouts) return rollouts.hold;
  const rollout = rollouts.find((one) => refersTo(dig(one, 'spec', 'workloadRef'), ref));
  return rollout && promotionHold(cluster, rollout, template());
}

/** Argo Rollouts takes the return of an earlier template for a rollback, and skips its pauses and analyses. */
async function promotionHold(cluster: Cluster, rollout: JsonObject, template: JsonObject): Promise<Hold | undefined> {
  const { name, namespace } = refOf(rollout);
  const inProgress = isRolloutInProgress(rollout);
  if (!inProgress && dig(rollout, 'spec', 'strategy', 'blueGreen') === undefined) return undefined;
  const earlier = await replicaSetsWith(cluster, rollout, template);
  if (!earlier) return { reason: `Keelson may not list the replicasets.apps of the Rollout ${namespace}/${name}` };
  // The edit itself began this update, and the heal only goes back to the version that is serving.
  if (earlier.some((one) => labelOf(one, HASH) === stringAt(rollout, 'status', 'stableRS'))) return undefined;
  if (inProgress)
    return {
      reason: `the Rollout ${namespace}/${name} is in progress, and restoring its template could promote a version that nobody approved`,
      instead: 'Promote the Rollout, or take it back to its stable version, and heal again.',
      temporary: true,
    };
  const deadline = earlier.map((one) => annotationOf(one, SCALE_DOWN_DEADLINE)).find(Boolean);
  return deadline === undefined
    ? undefined
    : {
        reason: `the Rollout ${namespace}/${name} would promote the release's version at once, since its pods are still running`,
        instead: `Heal again once they have been scaled down, which is due at ${deadline}.`,
        temporary: true,
      };
}

/** The Rollout's ReplicaSets that were made from this template; undefined if they may not be listed. */
async function replicaSetsWith(
  cluster: Cluster,
  rollout: JsonObject,
  template: JsonObject,
): Promise<JsonObject[] | undefined> {
  const [all, shape] = await Promise.all([
    unlessForbidden(cluster.client.list(REPLICA_SETS, { namespace: refOf(rollout).namespace, labelSelector: HASH })),
    cluster.shapeOf(REPLICA_SETS),
  ]);
  const uid = stringAt(rollout, 'metadata', 'uid');
  const isOwned = (one: JsonObject): boolean =>
    listAt(one, 'metadata', 'ownerReferences').some((owner) => stringAt(owner, 'uid') === uid);
  // The controller adds labels and annotations of its own.
  const hasTemplate = (one: JsonObject): boolean =>
    compare({ spec: { template } }, { spec: { template: dig(one, 'spec', 'template') } }, shape, () => false).every(
      (difference) =>
        isServerDefault(difference) || (difference.type === 'added' && difference.at.path[2] === 'metadata'),
    );
  return all?.filter((one) => isOwned(one) && hasTemplate(one));
}

import {
  FLAGGER,
  isCanaryInProgress,
  isRolloutInProgress,
  ROLLOUTS,
  ROLLOUTS_HASH,
  refersTo,
} from '../../drift/controller-settings.js';
import { type Finding, type Hold, isDrift } from '../../drift/finding.js';
import { mayPromoteEarly, promotionHold } from '../../drift/rollout-promotion.js';
import { buildTarget } from '../../drift/target.js';
import { REPLICA_SETS } from '../../kube/resource.js';
import { dig, type JsonObject, objectAt } from '../../manifest/json.js';
import { describeRef, groupKind, refOf } from '../../manifest/object.js';
import { type Cluster, unlessForbidden } from '../cluster.js';
import { resourcesOf } from './controller-resources.js';
import { type Compared, holding, type Inspection } from './inspection.js';

/** Holds drift in a pod template, and in what gates a promotion, while Argo Rollouts or Flagger is moving to a new version. */
export async function holdDuringRollouts(cluster: Cluster, inspection: Compared): Promise<Inspection> {
  const { live, findings } = inspection;
  const gates = gatesInUse(live);
  const reason = `the ${describeRef(refOf(live))} is in progress, and this may be what keeps it from promoting`;
  const gated = holding(inspection, { reason, temporary: true }, (one) => isIn(one, gates));
  const inTemplate = findings.filter((one) => isDrift(one) && isIn(one, ['template']));
  if (inTemplate.length === 0) return gated;
  const template = (): JsonObject => objectAt(buildTarget(live, findings, inTemplate), 'spec', 'template');
  const [byRollout, byCanary] = await Promise.all([rolloutHold(cluster, live, template), canaryHold(cluster, live)]);
  const hold = byRollout ?? byCanary;
  return hold ? holding(gated, hold, (one) => isIn(one, ['template'])) : gated;
}

function isIn({ at: { path } }: Finding, fieldsOfSpec: readonly string[]): boolean {
  return path[0] === 'spec' && fieldsOfSpec.some((name) => name === path[1]);
}

/** The fields of its spec that decide when a Rollout or Canary in progress is promoted. */
function gatesInUse(live: JsonObject): string[] {
  const kind = groupKind(refOf(live));
  if (kind === 'Rollout.argoproj.io') return isRolloutInProgress(live) ? ['strategy'] : [];
  return kind === 'Canary.flagger.app' && isCanaryInProgress(live) ? ['analysis', 'skipAnalysis'] : [];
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
  if (groupKind(ref) === 'Rollout.argoproj.io') return holdOnRollout(cluster, live, template());
  if (groupKind(ref) !== 'Deployment.apps') return undefined;
  const rollouts = await resourcesOf(cluster, ROLLOUTS, ref.namespace);
  if ('hold' in rollouts) return rollouts.hold;
  const rollout = rollouts.find((one) => refersTo(dig(one, 'spec', 'workloadRef'), ref));
  return rollout && holdOnRollout(cluster, rollout, template());
}

async function holdOnRollout(cluster: Cluster, rollout: JsonObject, template: JsonObject): Promise<Hold | undefined> {
  if (!mayPromoteEarly(rollout)) return undefined;
  const ref = refOf(rollout);
  const [replicaSets, shape] = await Promise.all([
    unlessForbidden(cluster.client.list(REPLICA_SETS, { namespace: ref.namespace, labelSelector: ROLLOUTS_HASH })),
    cluster.shapeOf(REPLICA_SETS),
  ]);
  return replicaSets
    ? promotionHold(rollout, replicaSets, template, shape)
    : { reason: `Keelson may not list the replicasets.apps of the ${describeRef(ref)}` };
}

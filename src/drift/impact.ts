import { keysOf } from '../common/field-path.js';
import { dig, entriesOf, isObject, type Json, type JsonObject, numberAt, stringAt } from '../common/json.js';
import { groupKind, groupOf, isSecret, type ObjectRef, refOf } from '../common/object.js';
import { isReplicaCount } from './autoscaling.js';
import type { Difference } from './compare.js';
import { isCustom, NETWORK_POLICY } from './special-kinds.js';

type Impact = 'restart' | 'scale-down' | 'secret' | 'traffic';

const ROUTE = /^(Ingress\.networking\.k8s\.io|(\w+Route|Gateway)\.gateway\.networking\.k8s\.io)$/;
/** A new template leaves the running pods of these alone. */
const KEEP_THEIR_PODS = ['Job.batch', 'ReplicaSet.apps', 'ReplicationController'];
/** Any change to these narrows or redirects who is served. */
const SERVICE_FILTERS = ['selector', 'loadBalancerSourceRanges', 'externalTrafficPolicy', 'internalTrafficPolicy'];
const SERVICE_ENDPOINTS = [
  'ports',
  'type',
  'externalName',
  'externalIPs',
  'loadBalancerIP',
  'publishNotReadyAddresses',
];

const BOUND = /^spec\.(min|max)Replica(s|Count)$/;
/** What operators call a number of members. Few of these are behind a scale subresource. */
const MEMBER_COUNT =
  /^(replicas(Count)?|replicaCount|instances|numberOfInstances|members|nodes|servers|clusterSize|shards(Count)?|shardCount)$/;
/** `count` and `size` mean many things. They count in a list of groups of members, and in the APIs that use them so. */
const MEMBER_GROUPS = /^(nodeSets|nodePools|replsets|pools|racks)$/;
const APIS_THAT_COUNT_BY_SIZE =
  /(^|\.)(percona\.com|k8s\.elastic\.co|datastax\.com|database\.coreos\.com|ceph\.rook\.io)$/;

/** Lists the side effects of correcting `difference` by the write from `live` to `target`. */
export function impactOf(difference: Difference, live: JsonObject, target: JsonObject): Impact[] {
  const kind = groupKind(refOf(live));
  const found: [Impact, boolean][] = [
    ['restart', changesPods(kind, difference, live) && !isIdle(live, target)],
    ['scale-down', scalesDown(difference, live, target)],
    ['secret', kind === 'Secret' && difference.at.path[0] === 'data'],
    ['traffic', cutsTraffic(kind, difference)],
  ];
  return found.flatMap(([impact, has]) => (has ? impact : []));
}

/**
 * Lists the side effects as `impactOf` does, and also those that come later. A template that is restored while the
 * workload is at zero or paused still decides what runs next, and undoing a pause starts the rollout that waits.
 */
export function eventualImpactOf(difference: Difference, live: JsonObject, target: JsonObject): Impact[] {
  const kind = groupKind(refOf(live));
  const restarts =
    changesPods(kind, difference, live) || (replacesItsPods(kind, live) && resumesRollout(difference, live, target));
  return [...new Set([...(restarts ? (['restart'] as const) : []), ...impactOf(difference, live, target)])];
}

/** Lists the side effects of creating an object. A Secret gets its old value, and a NetworkPolicy blocks traffic. */
export function impactOfCreating(ref: ObjectRef): Impact[] {
  if (isSecret(ref)) return ['secret'];
  return groupKind(ref) === NETWORK_POLICY ? ['traffic'] : [];
}

/** Lists the side effects of deleting an object, whether or not it is created again. */
export function impactOfDeleting(live: JsonObject): Impact[] {
  const kind = groupKind(refOf(live));
  if (kind === 'Pod' || hasPodTemplate(live)) return ['restart'];
  return kind === 'Service' || ROUTE.test(kind) ? ['traffic'] : [];
}

/** Checks whether an object is a HorizontalPodAutoscaler or a ScaledObject. */
export function isAutoscaler(ref: ObjectRef): boolean {
  return ['HorizontalPodAutoscaler.autoscaling', 'ScaledObject.keda.sh'].includes(groupKind(ref));
}

/** Checks whether this kind's operator may delete the volumes of removed members. A Rollout's pods have none. */
export function mayDeleteVolumes(ref: ObjectRef): boolean {
  return isCustom(ref) && !isAutoscaler(ref) && groupKind(ref) !== 'Rollout.argoproj.io';
}

/** Checks whether correcting `difference` lowers a replica count, an autoscaler's bound, or a count of members with volumes. */
export function scalesDown(difference: Difference, live: JsonObject, target: JsonObject): boolean {
  const ref = refOf(live);
  const names = keysOf(difference.at.path);
  const isCount = isReplicaCount(difference) && typeof difference.actual !== 'string';
  // Kubernetes takes a count that is left out as one.
  if (isCount || (isAutoscaler(ref) && BOUND.test(names.join('.'))))
    return (numberAt(target, ...names) ?? 1) < (numberAt(live, ...names) ?? 1);
  return mayDeleteVolumes(ref) && names[0] === 'spec' && removesMembers(difference, names, ref);
}

/** Checks whether correcting `difference` removes members of a custom resource, and so maybe their volumes. */
export function scalesCustomResourceDown(difference: Difference, live: JsonObject, target: JsonObject): boolean {
  return mayDeleteVolumes(refOf(live)) && scalesDown(difference, live, target);
}

/** Matches a count of members at any depth, or a whole group of members that was added. */
function removesMembers({ type, actual, expected }: Difference, names: readonly string[], ref: ObjectRef): boolean {
  const count = countIn(actual);
  if (count !== undefined) return isMemberCount(names, ref) && count > (countIn(expected) ?? 1);
  const hasMembers = (value: Json | undefined, path: readonly string[]): boolean =>
    (countIn(value) ?? 0) > 0 && isMemberCount(path, ref);
  return type === 'added' && someScalar(actual, names, hasMembers);
}

/** Checks whether any scalar inside a value passes a test. The test also gets the keys that lead to the scalar. */
export function someScalar(
  value: Json | undefined,
  names: readonly string[],
  test: (scalar: Json | undefined, names: readonly string[]) => boolean,
): boolean {
  if (Array.isArray(value)) return value.some((item) => someScalar(item, names, test));
  if (!isObject(value)) return test(value, names);
  return entriesOf(value).some(([name, inner]) => someScalar(inner, [...names, name], test));
}

function countIn(value: Json | undefined): number | undefined {
  return typeof value === 'number' || (typeof value === 'string' && /^\d+$/.test(value)) ? Number(value) : undefined;
}

function isMemberCount(names: readonly string[], { apiVersion }: ObjectRef): boolean {
  const [list = '', name = ''] = names.slice(-2);
  if (name !== 'count' && name !== 'size') return MEMBER_COUNT.test(name);
  return MEMBER_GROUPS.test(list) || APIS_THAT_COUNT_BY_SIZE.test(groupOf(apiVersion));
}

function hasPodTemplate(object: JsonObject): boolean {
  return dig(object, 'spec', 'template', 'spec', 'containers') !== undefined;
}

function changesPods(kind: string, { at: { path } }: Difference, live: JsonObject): boolean {
  if (kind === 'Pod') return path[0] === 'spec' && path.at(-1) === 'image';
  return isInPodTemplate(path) && replacesItsPods(kind, live);
}

function replacesItsPods(kind: string, live: JsonObject): boolean {
  return hasPodTemplate(live) && !KEEP_THEIR_PODS.includes(kind);
}

/** Checks whether a path leads into a workload's pod template. */
export function isInPodTemplate(path: readonly unknown[]): boolean {
  return path[0] === 'spec' && path[1] === 'template';
}

/** Checks whether a workload replaces a pod only once someone has deleted it. */
export function isOnDelete(workload: JsonObject): boolean {
  return stringAt(workload, 'spec', 'updateStrategy', 'type') === 'OnDelete';
}

/** Checks whether a workload has no pods that a new template would replace for now. */
export function isIdle(live: JsonObject, target: JsonObject): boolean {
  return (
    [live, target].every((object) => numberAt(object, 'spec', 'replicas') === 0) ||
    dig(target, 'spec', 'paused') === true ||
    isOnDelete(target)
  );
}

/** A pause, `OnDelete` or a partition can have stopped a rollout, which the correction then lets go on. */
function resumesRollout({ at: { path } }: Difference, live: JsonObject, target: JsonObject): boolean {
  const partitionOf = (object: JsonObject): number =>
    isOnDelete(object)
      ? Number.POSITIVE_INFINITY
      : (numberAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0);
  if (path[0] !== 'spec') return false;
  if (path[1] === 'paused') return dig(live, 'spec', 'paused') === true;
  return path[1] === 'updateStrategy' && partitionOf(target) < partitionOf(live);
}

function cutsTraffic(kind: string, { at: { path }, type }: Difference): boolean {
  const [root, field] = path;
  if (root !== 'spec' || type === 'reordered') return false;
  // Putting back a port, a route or an allowed peer takes nothing away.
  const onlyAdds = type === 'removed' && (typeof path.at(-1) !== 'string' || path.length === 2);
  if (kind === NETWORK_POLICY) return !onlyAdds || field === 'policyTypes' || field === 'podSelector';
  if (kind !== 'Service') return ROUTE.test(kind) && !onlyAdds;
  return SERVICE_FILTERS.some((one) => one === field) || (SERVICE_ENDPOINTS.some((one) => one === field) && !onlyAdds);
}

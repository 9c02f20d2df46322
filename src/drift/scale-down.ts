import { keysOf } from '../manifest/field-path.js';
import { entriesOf, type Json, type JsonObject, numberAt } from '../manifest/json.js';
import { groupKind, groupOf, type ObjectRef, refOf } from '../manifest/object.js';
import { isReplicaCount } from './autoscaling.js';
import type { Difference } from './compare.js';
import { isCustom } from './special-kinds.js';

const BOUND = /^spec\.(min|max)Replica(s|Count)$/;
/** What operators call a number of members. Few of these are behind a scale subresource. */
const MEMBER_COUNT =
  /^(replicas(Count)?|replicaCount|instances|numberOfInstances|members|nodes|servers|clusterSize|shards(Count)?|shardCount)$/;
/** `count` and `size` mean many things. They count in a list of groups of members, and in the APIs that use them so. */
const MEMBER_GROUPS = /^(nodeSets|nodePools|replsets|pools|racks)$/;
const APIS_THAT_COUNT_BY_SIZE =
  /(^|\.)(percona\.com|k8s\.elastic\.co|datastax\.com|database\.coreos\.com|ceph\.rook\.io)$/;

export function isAutoscaler(ref: ObjectRef): boolean {
  return ['HorizontalPodAutoscaler.autoscaling', 'ScaledObject.keda.sh'].includes(groupKind(ref));
}

/** True for a kind whose operator may delete the volumes of the members that go. A Rollout's pods have none of their own. */
export function mayDeleteVolumes(ref: ObjectRef): boolean {
  return isCustom(ref) && !isAutoscaler(ref) && groupKind(ref) !== 'Rollout.argoproj.io';
}

/** True if putting `difference` right lowers a replica count, or an autoscaler's bound. */
export function scalesDown(difference: Difference, live: JsonObject, target: JsonObject): boolean {
  const ref = refOf(live);
  const names = keysOf(difference.at.path);
  const isCount = isReplicaCount(difference) && typeof difference.actual !== 'string';
  // Kubernetes takes a count that is left out as one.
  if (isCount || (isAutoscaler(ref) && BOUND.test(names.join('.'))))
    return (numberAt(target, ...names) ?? 1) < (numberAt(live, ...names) ?? 1);
  return mayDeleteVolumes(ref) && names[0] === 'spec' && removesMembers(difference, names, ref);
}

/** True if putting `difference` right takes members from a custom resource, whose operator may delete their volumes. */
export function scalesCustomResourceDown(difference: Difference, live: JsonObject, target: JsonObject): boolean {
  return mayDeleteVolumes(refOf(live)) && scalesDown(difference, live, target);
}

/** A count of members at any depth, or a whole group of them that was added. */
function removesMembers({ type, actual, expected }: Difference, names: readonly string[], ref: ObjectRef): boolean {
  const count = countIn(actual);
  if (count !== undefined) return isMemberCount(names, ref) && count > (countIn(expected) ?? 1);
  return type === 'added' && holdsMembers(actual, names, ref);
}

function countIn(value: Json | undefined): number | undefined {
  return typeof value === 'number' || (typeof value === 'string' && /^\d+$/.test(value)) ? Number(value) : undefined;
}

function isMemberCount(names: readonly string[], { apiVersion }: ObjectRef): boolean {
  const [list = '', name = ''] = names.slice(-2);
  if (name !== 'count' && name !== 'size') return MEMBER_COUNT.test(name);
  return MEMBER_GROUPS.test(list) || APIS_THAT_COUNT_BY_SIZE.test(groupOf(apiVersion));
}

function holdsMembers(value: Json | undefined, names: readonly string[], ref: ObjectRef): boolean {
  if (Array.isArray(value)) return value.some((item) => holdsMembers(item, names, ref));
  if ((countIn(value) ?? 0) > 0) return isMemberCount(names, ref);
  return entriesOf(value).some(([name, inner]) => holdsMembers(inner, [...names, name], ref));
}

import { entriesOf, type Json, type JsonObject, numberAt } from '../manifest/json.js';
import { groupKind, refOf } from '../manifest/object.js';
import { isReplicaCount } from './autoscaling.js';
import type { Difference } from './compare.js';

const AUTOSCALER = /^(HorizontalPodAutoscaler\.autoscaling|ScaledObject\.keda\.sh)$/;
const BOUND = /^spec\.(min|max)Replica(s|Count)$/;
/** What operators call a number of members. Few of these are behind a scale subresource. */
const MEMBER_COUNT =
  /^(replicas|replicaCount|instances|numberOfInstances|members|clusterSize|shards|shardCount|shardsCount|replicasCount)$/;
/** `count` and `size` mean many things, so they count only in a list of groups of members. */
const MEMBER_GROUPS = /^(nodeSets|nodePools|replsets|pools|racks)$/;

/** True if putting `difference` right lowers a replica count, or an autoscaler's bound. */
export function scalesDown(difference: Difference, live: JsonObject, target: JsonObject): boolean {
  const names = difference.at.path.filter((step) => typeof step === 'string');
  const isBound = AUTOSCALER.test(groupKind(refOf(live))) && BOUND.test(names.join('.'));
  // Kubernetes takes a count that is left out as one.
  if (isBound || isReplicaCount(difference)) return (numberAt(target, ...names) ?? 1) < (numberAt(live, ...names) ?? 1);
  return removesMembers(difference);
}

/** True if putting `difference` right takes members from a custom resource, whose operator may delete their volumes. */
export function scalesCustomResourceDown(difference: Difference, live: JsonObject, target: JsonObject): boolean {
  return (
    isInUntypedKind(difference) && !AUTOSCALER.test(groupKind(refOf(live))) && scalesDown(difference, live, target)
  );
}

function isInUntypedKind({ at }: Difference): boolean {
  return !(at.ancestors.at(-1) ?? at).shape.typed;
}

/** A count of members at any depth of a custom resource's spec, or a whole group of them that was added. */
function removesMembers(difference: Difference): boolean {
  const { at, type, actual, expected } = difference;
  if (!isInUntypedKind(difference) || at.path[0] !== 'spec' || type === 'reordered') return false;
  const names = at.path.filter((step) => typeof step === 'string');
  if (typeof actual === 'number') return isMemberCount(names) && actual > (typeof expected === 'number' ? expected : 1);
  return type === 'added' && holdsMembers(actual, names);
}

function isMemberCount(names: readonly string[]): boolean {
  const [list = '', name = ''] = names.slice(-2);
  return MEMBER_COUNT.test(name) || (MEMBER_GROUPS.test(list) && /^(count|size|servers)$/.test(name));
}

function holdsMembers(value: Json | undefined, names: readonly string[]): boolean {
  if (typeof value === 'number') return value > 0 && isMemberCount(names);
  if (Array.isArray(value)) return value.some((item) => holdsMembers(item, names));
  return entriesOf(value).some(([name, inner]) => holdsMembers(inner, [...names, name]));
}

import { dig, type JsonObject, numberAt, stringAt } from '../manifest/json.js';
import { groupKind, type ObjectRef, refOf } from '../manifest/object.js';
import { isReplicaCount } from './autoscaling.js';
import type { Difference } from './compare.js';
import { NETWORK_POLICY } from './special-kinds.js';

type Impact = 'restart' | 'scale-down' | 'secret' | 'traffic';

const ROUTE = /^(Ingress\.networking\.k8s\.io|(\w+Route|Gateway)\.gateway\.networking\.k8s\.io)$/;
/** A new template leaves the running pods of these alone. */
const KEEP_THEIR_PODS = ['Job.batch', 'ReplicaSet.apps', 'ReplicationController'];
/** Any change to these narrows or redirects who is served. */
const SERVICE_FILTERS = ['selector', 'loadBalancerSourceRanges', 'externalTrafficPolicy', 'internalTrafficPolicy'];
const SERVICE_DOORS = ['ports', 'type', 'externalName', 'externalIPs', 'loadBalancerIP', 'publishNotReadyAddresses'];

/** What putting `difference` right, in the write that makes `live` into `target`, does beyond that write. */
export function impactOf(difference: Difference, live: JsonObject, target: JsonObject): Impact[] {
  const kind = groupKind(refOf(live));
  const found: [Impact, boolean][] = [
    ['restart', restarts(kind, difference, live, target)],
    ['scale-down', scalesDown(kind, difference, live, target)],
    ['secret', kind === 'Secret' && difference.at.path[0] === 'data'],
    ['traffic', cutsTraffic(kind, difference)],
  ];
  return found.flatMap(([impact, has]) => (has ? impact : []));
}

/** A Secret comes back with the value that the release has, and a NetworkPolicy cuts off what it does not allow. */
export function impactOfCreating(ref: ObjectRef): Impact[] {
  const kind = groupKind(ref);
  return kind === 'Secret' ? ['secret'] : kind === NETWORK_POLICY ? ['traffic'] : [];
}

/** What deleting an object does to pods and clients, whether or not it is created again. */
export function impactOfDeleting(live: JsonObject): Impact[] {
  const kind = groupKind(refOf(live));
  if (kind === 'Pod' || hasPodTemplate(live)) return ['restart'];
  return kind === 'Service' || ROUTE.test(kind) ? ['traffic'] : [];
}

function hasPodTemplate(object: JsonObject): boolean {
  return dig(object, 'spec', 'template', 'spec', 'containers') !== undefined;
}

function restarts(kind: string, { at: { path } }: Difference, live: JsonObject, target: JsonObject): boolean {
  if (kind === 'Pod') return path[0] === 'spec' && path.at(-1) === 'image';
  if (path[0] !== 'spec' || !hasPodTemplate(live) || KEEP_THEIR_PODS.includes(kind)) return false;
  const idle = numberAt(live, 'spec', 'replicas') === 0 || dig(target, 'spec', 'paused') === true;
  return path[1] === 'template' && !idle && stringAt(target, 'spec', 'updateStrategy', 'type') !== 'OnDelete';
}

function scalesDown(kind: string, difference: Difference, live: JsonObject, target: JsonObject): boolean {
  const names = difference.at.path.filter((step) => typeof step === 'string');
  const isBound =
    /^(HorizontalPodAutoscaler\.autoscaling|ScaledObject\.keda\.sh)$/.test(kind) &&
    /^spec\.(min|max)Replica(s|Count)$/.test(names.join('.'));
  // Kubernetes takes a count that is left out as one.
  return (isBound || isReplicaCount(difference)) && (numberAt(target, ...names) ?? 1) < (numberAt(live, ...names) ?? 1);
}

function cutsTraffic(kind: string, { at: { path }, type }: Difference): boolean {
  const [root, field] = path;
  if (root !== 'spec' || type === 'reordered') return false;
  // Putting back a port, a route or an allowed peer takes nothing away.
  const onlyAdds = type === 'removed' && (typeof path.at(-1) !== 'string' || path.length === 2);
  if (kind === NETWORK_POLICY) return !onlyAdds || field === 'policyTypes' || field === 'podSelector';
  if (kind !== 'Service') return ROUTE.test(kind) && !onlyAdds;
  return SERVICE_FILTERS.some((one) => one === field) || (SERVICE_DOORS.some((one) => one === field) && !onlyAdds);
}

import { dig, type JsonObject, numberAt, stringAt } from '../manifest/json.js';
import { groupKind, type ObjectRef, refOf } from '../manifest/object.js';
import type { Difference } from './compare.js';
import { scalesDown } from './scale-down.js';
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
    ['restart', changesPods(kind, difference, live) && !isIdle(live, target)],
    ['scale-down', scalesDown(difference, live, target)],
    ['secret', kind === 'Secret' && difference.at.path[0] === 'data'],
    ['traffic', cutsTraffic(kind, difference)],
  ];
  return found.flatMap(([impact, has]) => (has ? impact : []));
}

/**
 * The same, and what it does once it takes effect. A template that is restored while the workload is at zero or paused
 * still decides what runs next, and restoring the pause sets off whatever waits behind it.
 */
export function eventualImpactOf(difference: Difference, live: JsonObject, target: JsonObject): Impact[] {
  const kind = groupKind(refOf(live));
  const restarts =
    changesPods(kind, difference, live) || (replacesItsPods(kind, live) && resumesRollout(difference, live, target));
  return [...new Set([...(restarts ? (['restart'] as const) : []), ...impactOf(difference, live, target)])];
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

/** True if the difference is in what a workload's pods are made from. */
function changesPods(kind: string, { at: { path } }: Difference, live: JsonObject): boolean {
  if (kind === 'Pod') return path[0] === 'spec' && path.at(-1) === 'image';
  return path[0] === 'spec' && path[1] === 'template' && replacesItsPods(kind, live);
}

function replacesItsPods(kind: string, live: JsonObject): boolean {
  return hasPodTemplate(live) && !KEEP_THEIR_PODS.includes(kind);
}

/** True if the workload has no pods that a new template would replace for now. */
function isIdle(live: JsonObject, target: JsonObject): boolean {
  return (
    [live, target].every((object) => numberAt(object, 'spec', 'replicas') === 0) ||
    dig(target, 'spec', 'paused') === true ||
    stringAt(target, 'spec', 'updateStrategy', 'type') === 'OnDelete'
  );
}

/** True if the correction lets a rollout go on that a pause, `OnDelete` or a partition has stopped. */
function resumesRollout({ at: { path } }: Difference, live: JsonObject, target: JsonObject): boolean {
  const partitionOf = (object: JsonObject): number =>
    stringAt(object, 'spec', 'updateStrategy', 'type') === 'OnDelete'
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
  return SERVICE_FILTERS.some((one) => one === field) || (SERVICE_DOORS.some((one) => one === field) && !onlyAdds);
}

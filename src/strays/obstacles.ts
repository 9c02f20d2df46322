import { ensure } from '../common/collections.js';
import { dig, type Json, type JsonObject, listAt, numberAt, objectAt, stringAt } from '../common/json.js';
import { matchesSelector } from '../common/matching.js';
import { describeRef, groupKind, type ObjectRef, objectKey, refOf, uidOf } from '../common/object.js';
import { riskOfFinalizing } from '../drift/special-kinds.js';
import { hasFinished } from './candidate.js';
import { describeDiscovery, type LabelDiscovery, selectionsIn, selects } from './found-by-label.js';
import { describeReached, picksOut, type Reach, reachOf } from './reach.js';
import { referencesIn } from './references.js';

/** A workload makes these for itself. A person can make them too, so the parent has to be their controller. */
const CONTROLLED_PARTS = ['ReplicaSet.apps', 'Pod', 'Job.batch'];
const RECORDS = ['ControllerRevision.apps', 'Endpoints', 'EndpointSlice.discovery.k8s.io', 'CiliumEndpoint.cilium.io'];

/** Something that speaks against deleting a stray. */
export interface Obstacle {
  /** Completes "It stays, because". */
  readonly reason: string;
  /** Deleting any one of the objects with these keys removes the obstacle. */
  readonly liftedByDeleting: readonly string[];
}

export interface Assessment {
  readonly obstacles: readonly Obstacle[];
  /** The UIDs of the stray and of all that the garbage collector deletes after it. */
  readonly cascadeUids: readonly string[];
}

/** What pruning needs to know of an object that may depend on a stray, so that the object itself need not be kept. */
export interface Neighbour {
  readonly key: string;
  readonly ref: ObjectRef;
  /** Absent for what a manifest or a hook declares. */
  readonly uid: string | undefined;
  readonly ownerReferences: readonly { readonly uid: string; readonly isController: boolean }[];
  /** By the key of each stray that it refers to, the field that does. */
  readonly uses: ReadonlyMap<string, string>;
  readonly reach: Reach | undefined;
  /** The label selectors of a custom resource. */
  readonly selections: readonly LabelDiscovery[];
  /** The selectors with which a ClusterRole takes in the rules of others. */
  readonly aggregates: readonly Json[];
  /** True for the record of an earlier rollout. */
  readonly isHistory: boolean;
}

/** Finds what speaks against deleting a stray. `own` holds the keys of its release's objects. */
export function assess(live: JsonObject, neighbours: readonly Neighbour[], own: ReadonlySet<string>): Assessment {
  const uid = uidOf(live) ?? '';
  const dependents = dependentsOf(uid, neighbours);
  const cascadeUids = new Set([uid, ...dependents.flatMap((one) => one.uid ?? [])]);
  const declared = new Set(neighbours.flatMap((one) => (one.uid === undefined ? one.key : [])));
  const isPart = ({ ref, key, ownerReferences }: Neighbour): boolean =>
    !declared.has(key) &&
    ownerReferences.every((parent) => cascadeUids.has(parent.uid)) &&
    (RECORDS.includes(groupKind(ref)) ||
      (CONTROLLED_PARTS.includes(groupKind(ref)) && ownerReferences.some(({ isController }) => isController)));
  const takesClaims = stringAt(live, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete';
  const lasting = [
    takesClaims ? 'its volume claims would go with it, since whenDeleted is Delete' : riskOfFinalizing(live),
    describeDiscovery(live),
    ...dependents.filter((one) => !isPart(one)).map(({ ref }) => `it owns ${describeRef(ref)}`),
  ];
  const obstacles = lasting.flatMap((reason): Obstacle | [] => (reason ? { reason, liftedByDeleting: [] } : []));
  const reach = reachOf(live);
  for (const key of reach && 'targets' in reach ? reach.targets : []) {
    const reason = `it also acts on ${describeReached(key)}, which is outside the release`;
    if (!own.has(key)) obstacles.push({ reason, liftedByDeleting: [key] });
  }
  const others = neighbours.filter((one) => one.uid === undefined || !cascadeUids.has(one.uid));
  return { cascadeUids: [...cascadeUids], obstacles: [...obstacles, ...usersOf(live, others, own)] };
}

/** Extracts from a live object how it could depend on these strays. */
export function neighbourOf(object: JsonObject, strays: readonly ObjectRef[]): Neighbour {
  const ref = refOf(object);
  const kind = groupKind(ref);
  const isActive = !hasFinished(object);
  const hasPods = numberAt(object, 'spec', 'replicas') !== 0 || (numberAt(object, 'status', 'replicas') ?? 0) > 0;
  return {
    key: objectKey(ref),
    ref,
    uid: uidOf(object),
    ownerReferences: listAt(object, 'metadata', 'ownerReferences').map((parent) => ({
      uid: stringAt(parent, 'uid') ?? '',
      isController: dig(parent, 'controller') === true,
    })),
    uses: isActive ? referencesIn(object, strays) : new Map(),
    reach: isActive ? reachOf(object) : undefined,
    selections: selectionsIn(object),
    aggregates: listAt(object, 'aggregationRule', 'clusterRoleSelectors'),
    isHistory: kind === 'ControllerRevision.apps' || (kind === 'ReplicaSet.apps' && !hasPods),
  };
}

/** Does the same for an object that Helm or a heal will make. Only its references count, since it may not exist yet. */
export function declaredNeighbour(body: JsonObject, strays: readonly ObjectRef[]): Neighbour {
  return { ...neighbourOf(body, strays), uid: undefined, ownerReferences: [], reach: undefined };
}

/** Returns the objects whose owner references lead to this UID, directly or through others. */
function dependentsOf(uid: string, neighbours: readonly Neighbour[]): Neighbour[] {
  const byParent = new Map<string, Neighbour[]>();
  for (const one of neighbours)
    for (const parent of one.ownerReferences) ensure(byParent, parent.uid, (): Neighbour[] => []).push(one);
  const found = new Set(byParent.get(uid));
  // A Set's iterator also visits what is added on the way, and each object only once.
  for (const dependent of found) for (const next of byParent.get(dependent.uid ?? '') ?? []) found.add(next);
  return [...found];
}

function usersOf(live: JsonObject, others: readonly Neighbour[], own: ReadonlySet<string>): Obstacle[] {
  const [ref, reach] = [refOf(live), reachOf(live)];
  const [key, labels] = [objectKey(ref), objectAt(live, 'metadata', 'labels')];
  const isClusterRole = groupKind(ref) === 'ClusterRole.rbac.authorization.k8s.io';
  const byUid = new Map(others.map((one) => [one.uid, one]));

  function reasonOf(other: Neighbour, isOwn: boolean): string | undefined {
    const what = describeRef(other.ref);
    const field = other.uses.get(key);
    // Helm, too, deletes what only the release's earlier rollouts refer to.
    if (field !== undefined && !(isOwn && other.isHistory))
      return `${what}${other.uid === undefined ? ', as its chart declares it,' : ''} refers to it in ${field}`;
    const selection = other.selections.find((one) => selects(one, ref, labels));
    if (selection) return `${what} selects it by its labels in ${selection.field}`;
    if (isClusterRole && other.aggregates.some((selector) => matchesSelector(selector, labels)))
      return `${what} aggregates its rules`;
    if (isOwn || other.ref.namespace !== ref.namespace) return undefined;
    const podLabels = other.reach?.type === 'runs' && other.reach.labels;
    if (reach?.type === 'selects' && podLabels && matchesSelector(reach.selector, podLabels))
      return `it also selects ${what}, which is outside the release`;
    const service = other.ref.kind === 'Service' && other.reach?.type === 'selects' ? other.reach : undefined;
    if (reach?.type === 'runs' && service && picksOut(service.selector, reach.labels))
      return `its pods also serve ${what}, which is outside the release`;
    return undefined;
  }

  return others.flatMap((other) => {
    // Most objects have nothing to do with the stray, so controllers are looked up only for the rest.
    if (reasonOf(other, false) === undefined) return [];
    const lineage = lineageOf(other, byUid);
    const isOwn = lineage.some((one) => own.has(one));
    const reason = reasonOf(other, isOwn);
    return reason === undefined ? [] : { reason, liftedByDeleting: other.uid === undefined ? [] : lineage };
  });
}

/** Returns the keys of an object, of its controller or only parent, of that one's, and so on. */
function lineageOf(object: Neighbour, byUid: ReadonlyMap<string | undefined, Neighbour>): string[] {
  const lineage = new Set([object]);
  for (const { ownerReferences } of lineage) {
    const { uid = '' } = ownerReferences.find(({ isController }) => isController || ownerReferences.length === 1) ?? {};
    const parent = byUid.get(uid);
    if (parent) lineage.add(parent);
  }
  return [...lineage].map(({ key }) => key);
}

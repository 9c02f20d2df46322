import { ensure } from '../common/collections.js';
import { dig, type Json, type JsonObject, listAt, numberAt, objectAt, stringAt } from '../common/json.js';
import { matchesSelector } from '../common/matching.js';
import { describeRef, groupKind, type ObjectRef, objectKey, refOf, uidOf } from '../common/object.js';
import { riskOfFinalizing } from '../drift/special-kinds.js';
import { hasFinished } from './candidate.js';
import { discoveryOf, type LabelDiscovery, selectionsIn, selects } from './found-by-label.js';
import { describeReached, picksOut, type Reach, reachOf } from './reach.js';
import { referencesIn } from './references.js';

interface Owner {
  readonly uid: string;
  readonly isController: boolean;
}

/** What pruning has to know of an object that may depend on a stray. The object itself can then be let go. */
export interface Neighbour {
  readonly key: string;
  readonly ref: ObjectRef;
  /** Absent for what a manifest or a hook declares. */
  readonly uid: string | undefined;
  readonly owners: readonly Owner[];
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

export function neighbourOf(object: JsonObject, strays: readonly ObjectRef[]): Neighbour {
  const ref = refOf(object);
  const kind = groupKind(ref);
  const isActive = !hasFinished(object);
  const hasPods = numberAt(object, 'spec', 'replicas') !== 0 || (numberAt(object, 'status', 'replicas') ?? 0) > 0;
  return {
    key: objectKey(ref),
    ref,
    uid: uidOf(object),
    owners: listAt(object, 'metadata', 'ownerReferences').map((owner) => ({
      uid: stringAt(owner, 'uid') ?? '',
      isController: dig(owner, 'controller') === true,
    })),
    uses: isActive ? referencesIn(object, strays) : new Map(),
    reach: isActive ? reachOf(object) : undefined,
    selections: selectionsIn(object),
    aggregates: listAt(object, 'aggregationRule', 'clusterRoleSelectors'),
    isHistory: kind === 'ControllerRevision.apps' || (kind === 'ReplicaSet.apps' && !hasPods),
  };
}

/** An object as Helm or a heal will make it. Only what it refers to counts, since it may not be there yet. */
export function declaredNeighbour(body: JsonObject, strays: readonly ObjectRef[]): Neighbour {
  return { ...neighbourOf(body, strays), uid: undefined, owners: [], reach: undefined };
}

/** What a workload makes for itself. A person can make these too, so the owner has to be their controller. */
const CONTROLLED_PARTS = ['ReplicaSet.apps', 'Pod', 'Job.batch'];
const RECORDS = ['ControllerRevision.apps', 'Endpoints', 'EndpointSlice.discovery.k8s.io', 'CiliumEndpoint.cilium.io'];

/** Something that speaks against deleting a stray. */
export interface Obstacle {
  /** Completes "It stays, because". */
  readonly reason: string;
  /** The keys of the objects with any of which the obstacle goes away. */
  readonly liftedByDeleting: readonly string[];
}

export interface Assessment {
  readonly obstacles: readonly Obstacle[];
  /** The UIDs of the stray and of all that the garbage collector deletes after it. */
  readonly cascadeUids: readonly string[];
}

/** Weighs a stray against the objects around it. `own` holds the keys of its release's objects. */
export function assess(live: JsonObject, around: readonly Neighbour[], own: ReadonlySet<string>): Assessment {
  const uid = uidOf(live) ?? '';
  const dependents = dependentsOf(uid, around);
  const cascadeUids = new Set([uid, ...dependents.flatMap((one) => one.uid ?? [])]);
  const others = around.filter((one) => one.uid === undefined || !cascadeUids.has(one.uid));
  const lasting = [...lossesIn(live), ...programsUsing(live), ...foreignDependents(dependents, cascadeUids, around)];
  return {
    cascadeUids: [...cascadeUids],
    obstacles: [
      ...lasting.map((reason) => ({ reason, liftedByDeleting: [] })),
      ...foreignTargets(reachOf(live), own),
      ...usersOf(live, others, own),
    ],
  };
}

/** What an object owns, what those own, and so on. */
function dependentsOf(uid: string, around: readonly Neighbour[]): Neighbour[] {
  const byOwner = new Map<string, Neighbour[]>();
  for (const one of around) for (const owner of one.owners) ensure(byOwner, owner.uid, (): Neighbour[] => []).push(one);
  const found = new Set(byOwner.get(uid));
  // A Set's iterator also visits what is added on the way, and each object only once.
  for (const dependent of found) for (const next of byOwner.get(dependent.uid ?? '') ?? []) found.add(next);
  return [...found];
}

function lossesIn(live: JsonObject): string[] {
  if (stringAt(live, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete')
    return ['its volume claims would go with it, since whenDeleted is Delete'];
  const finalizer = riskOfFinalizing(live);
  return finalizer ? [finalizer] : [];
}

function programsUsing(live: JsonObject): string[] {
  const found = discoveryOf(live);
  return found ? [`${found.program} finds it by its label ${found.label}`] : [];
}

function foreignDependents(
  dependents: readonly Neighbour[],
  cascadeUids: ReadonlySet<string>,
  around: readonly Neighbour[],
): string[] {
  const declared = new Set(around.flatMap(({ uid, key }) => (uid === undefined ? key : [])));
  const isPart = ({ ref, key, owners }: Neighbour): boolean =>
    !declared.has(key) &&
    owners.every(({ uid }) => cascadeUids.has(uid)) &&
    (RECORDS.includes(groupKind(ref)) ||
      (CONTROLLED_PARTS.includes(groupKind(ref)) && owners.some(({ isController }) => isController)));
  return dependents.filter((one) => !isPart(one)).map(({ ref }) => `it owns ${describeRef(ref)}`);
}

function foreignTargets(reach: Reach | undefined, own: ReadonlySet<string>): Obstacle[] {
  return (reach && 'targets' in reach ? reach.targets : [])
    .filter((key) => !own.has(key))
    .map((key) => ({
      reason: `it also acts on ${describeReached(key)}, which is outside the release`,
      liftedByDeleting: [key],
    }));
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
    if (
      reach?.type === 'selects' &&
      other.reach?.type === 'runs' &&
      matchesSelector(reach.selector, other.reach.labels)
    )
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
    const reason = reasonOf(
      other,
      lineage.some((one) => own.has(one)),
    );
    return reason === undefined ? [] : { reason, liftedByDeleting: other.uid === undefined ? [] : lineage };
  });
}

/** The keys of an object, of its controller or only owner, of that one's, and so on. */
function lineageOf(object: Neighbour, byUid: ReadonlyMap<string | undefined, Neighbour>): string[] {
  const lineage = new Set([object]);
  for (const { owners } of lineage) {
    const { uid = '' } = owners.find(({ isController }) => isController || owners.length === 1) ?? {};
    const owner = byUid.get(uid);
    if (owner) lineage.add(owner);
  }
  return [...lineage].map(({ key }) => key);
}

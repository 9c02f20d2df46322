import { dig, type Json, type JsonObject, listAt, numberAt, stringAt } from '../../manifest/json.js';
import { groupKind, type ObjectRef, objectKey, refOf, uidOf } from '../../manifest/object.js';
import { hasFinished } from './candidate.js';
import { type Selection, selectionsIn } from './found-by-label.js';
import { type Reach, reachOf } from './reach.js';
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
  readonly selections: readonly Selection[];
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

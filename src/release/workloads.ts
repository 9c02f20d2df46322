// Reads the workloads of a release and their pods, to tell whether they are failing.

import { ensureLoaded } from '../common/collections.js';
import { KeelsonError } from '../common/errors.js';
import { entriesOf, type JsonObject, objectAt, stringAt } from '../common/json.js';
import type { ObjectRef } from '../common/object.js';
import { healthOf, isUpToDate, type PodHealth } from '../drift/health/pod.js';
import {
  isWorkload,
  nextSeen,
  rolloutRevisionOf,
  type SeenWorkload,
  type WorkloadStatus,
} from '../drift/health/workload.js';
import { unlessForbidden } from '../kube/api-error.js';
import { collect, type KubeReader } from '../kube/client.js';
import { PODS, REPLICA_SETS } from '../kube/resource.js';
import type { Cluster } from './cluster.js';
import type { ReadonlyObservations } from './inspect/observations.js';
import { type DeclaredObject, type Release, resourceOf } from './release.js';

/** The pods of one workload. */
interface WorkloadPods {
  readonly pods: readonly PodHealth[];
  /** A pod whose failure has just ended, which only a watch knows. A fix can remove it before the fix is judged. */
  readonly ended?: PodHealth;
  /** True if they come from a list, and not from a watch. */
  readonly isListed?: boolean;
}

/** Gives the pods of a workload, or undefined if they may not be listed. */
export type PodSource = (workload: DeclaredObject) => Promise<WorkloadPods | undefined>;

/** Returns the objects of a release that run pods. */
export function workloadsOf({ objects }: Release): DeclaredObject[] {
  return objects.filter(({ ref }) => isWorkload(ref));
}

/**
 * Returns what is known of a workload's status, with `live` as its newest state if that is given. It reads a workload that
 * has not been seen yet, and returns undefined if that is missing or may not be read.
 */
export async function seenWorkload(
  { seen, cluster }: { readonly seen: ReadonlyObservations; readonly cluster: Cluster },
  workload: DeclaredObject,
  live?: JsonObject,
): Promise<SeenWorkload | undefined> {
  const known = seen.workloads.get(workload.key);
  // The object of an admission request has the version of the one that it replaces.
  if (live) return nextSeen(known && { ...known, version: known.version - 1 }, live, cluster.now());
  const resource = resourceOf(workload);
  if (known || resource instanceof KeelsonError) return known;
  const read = await unlessForbidden(cluster.client.get(resource, workload.ref));
  return read && nextSeen(undefined, read, cluster.now());
}

/**
 * Lists the pods that a workload's labels select, as what `project` makes of each. It goes by the labels that all
 * revisions in force agree on, since an upgrade that changes a selector fails and leaves the old pods running.
 */
export function listSelectedPods<Item>(
  client: KubeReader,
  { ref, declarations }: DeclaredObject,
  project: (pod: JsonObject) => Item | undefined,
): Promise<Item[]> {
  const selectors = declarations.map(({ body }) => objectAt(body, 'spec', 'selector', 'matchLabels'));
  const labelSelector = entriesOf(objectAt(selectors[0]))
    .filter(([name, value]) => selectors.every((labels) => stringAt(labels, name) === value))
    .map(([name, value]) => `${name}=${value}`)
    .join();
  return collect(client.pages(PODS, { namespace: ref.namespace, labelSelector }), project);
}

/** Returns a source that lists the pods at each call. */
export function freshPods(client: KubeReader): PodSource {
  return async (workload) => {
    const all = await unlessForbidden(listSelectedPods(client, workload, healthOf));
    return all && { pods: all.filter((pod) => pod.workload === workload.key), isListed: true };
  };
}

/**
 * Returns a test of whether a pod was made from its workload's present template. The test gives undefined if a
 * Deployment's ReplicaSets may not be read.
 */
export function templateTest(
  client: KubeReader,
  { namespace, name, kind }: ObjectRef,
  status: WorkloadStatus,
): (pod: PodHealth) => Promise<boolean | undefined> {
  const byHash = new Map<string, Promise<boolean | undefined>>();
  const isPresentReplicaSet = (hash: string): Promise<boolean | undefined> => {
    const reading = client.get(REPLICA_SETS, { namespace, name: `${name}-${hash}` }, { metadataOnly: true });
    return unlessForbidden(
      reading.then((found) => found !== undefined && rolloutRevisionOf(found) === status.revision),
    );
  };
  return async (pod) => {
    if (!status.observed) return false;
    if (kind !== 'Deployment') return isUpToDate(pod, status);
    return ensureLoaded(byHash, pod.template, () => isPresentReplicaSet(pod.template));
  };
}

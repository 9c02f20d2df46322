import pLimit from 'p-limit';
import { ensure, groupBy } from '../common/collections.js';
import { expectedFailure, type KeelsonError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { hasStatus } from '../kube/api-error.js';
import { PODS, REPLICA_SETS, type Resource } from '../kube/resource.js';
import type { Cluster } from '../release/cluster.js';
import { WORTH_A_LIST } from '../release/live-objects.js';
import type { DeclaredObject, Release } from '../release/release.js';
import type { AlreadyRead, Finder } from '../release/scan.js';
import { SharedLists } from '../release/shared-lists.js';
import { workloadsOf } from '../release/workloads.js';
import { editedReplicaSetOf, factsOf, hasReplicaSets, type PodFacts } from './facts.js';
import { listPods, NO_PODS, PodJudge, type Pods, type PodView, uncheckedBecause } from './find.js';

const CONCURRENCY = 16;

/** The pods of a release in a command's scan. `judge` can tell a heal's plan which pods it will leave behind. */
export type SurveyedPods = Pods & { readonly judge?: PodJudge };

/** What has been listed of one kind, by workload, and the error of each namespace in which that failed. */
interface Listed<Item> {
  readonly items: ReadonlyMap<string, readonly Item[]>;
  readonly errors: ReadonlyMap<string | undefined, KeelsonError>;
}

/** Finds the pods that do not run their release, in a command's scan. It lists only their metadata. */
export function podFinder(cluster: Cluster): Finder<SurveyedPods> {
  const warnings = new Set<string>();
  const unchecked = (error: KeelsonError): string => {
    // The search for strays lists the same kinds, and has named the missing right already.
    if (!hasStatus(error, 403)) warnings.add(uncheckedBecause(error));
    return uncheckedBecause(error);
  };
  return {
    start(releases, read) {
      const surveying = survey(cluster, releases, read);
      // It may fail before any release waits for it.
      surveying.catch(() => undefined);
      const limit = pLimit(CONCURRENCY);
      return async (context) => {
        const workloads = workloadsOf(context.release);
        if (workloads.length === 0) return NO_PODS;
        const { view, errorOf } = await surveying;
        const [missed] = workloads.flatMap((workload) => errorOf(workload) ?? []);
        const judge = new PodJudge(context, view);
        try {
          const { pods, uncheckedPods } = await limit(() => judge.find(workloads));
          if (uncheckedPods) warnings.add(uncheckedPods);
          return { pods, uncheckedPods: missed ? unchecked(missed) : uncheckedPods, judge };
        } catch (error) {
          return { pods: [], uncheckedPods: unchecked(expectedFailure(error)) };
        }
      };
    },
    warnings: () => [...warnings],
  };
}

async function survey(
  { client }: Cluster,
  releases: readonly Release[],
  { live }: AlreadyRead,
): Promise<{ view: PodView; errorOf(workload: DeclaredObject): KeelsonError | undefined }> {
  const lists = live?.lists ?? new SharedLists(client);
  async function list<Item extends { readonly workload: string }>(
    resource: Resource,
    workloads: readonly DeclaredObject[],
    project: (object: JsonObject) => Item | undefined,
  ): Promise<Listed<Item>> {
    const wanted = new Set(workloads.map(({ key }) => key));
    const namespaces = [...new Set(workloads.map(({ ref }) => ref.namespace))];
    const errors = new Map<string | undefined, KeelsonError>();
    const from = (namespace: string | undefined): Promise<Item[]> =>
      lists.metadata(resource, namespace, (object) => {
        const item = project(object);
        return item && wanted.has(item.workload) ? item : undefined;
      });
    const fail = (failed: readonly (string | undefined)[], error: unknown): Item[] => {
      for (const namespace of failed) errors.set(namespace, expectedFailure(error));
      return [];
    };
    const fromEach = async (): Promise<Item[]> =>
      (await Promise.all(namespaces.map((one) => from(one).catch((error: unknown) => fail([one], error))))).flat();
    const isWide = namespaces.length >= (live?.clusterWide ? 1 : WORTH_A_LIST);
    // A user who may not list the whole cluster may still list these namespaces.
    const items = await (isWide
      ? from(undefined).catch((error: unknown) => (hasStatus(error, 403) ? fromEach() : fail(namespaces, error)))
      : fromEach());
    return { items: groupBy(items, ({ workload }) => workload), errors };
  }

  const workloads = releases.flatMap(workloadsOf);
  const [pods, replicaSets] = await Promise.all([
    list(PODS, workloads, factsOf),
    list(REPLICA_SETS, workloads.filter(hasReplicaSets), editedReplicaSetOf),
  ]);
  const whole = new Map<string, Promise<PodFacts[]>>();
  return {
    view: {
      podsOf: (key) => pods.items.get(key) ?? [],
      editedReplicaSetsOf: (key) => replicaSets.items.get(key) ?? [],
      withStatus: (workload) => ensure(whole, workload.key, () => listPods(client, workload)),
    },
    errorOf: (workload) =>
      pods.errors.get(workload.ref.namespace) ??
      (hasReplicaSets(workload) ? replicaSets.errors.get(workload.ref.namespace) : undefined),
  };
}

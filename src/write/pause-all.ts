// Pauses every release of a cluster. One DriftPolicy does that, and also covers the releases that are installed meanwhile.
// Where its CRD is missing or too old, each release is paused by itself.

import pLimit from 'p-limit';
import { expectedFailure } from '../common/errors.js';
import { releaseKey, type StoredRelease } from '../helm/revision-ref.js';
import { hasStatus } from '../kube/api-error.js';
import { listCatalog, StorageForbiddenError } from '../release/catalog.js';
import type { Cluster } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { openRelease } from '../release/open-release.js';
import { DRIFT_POLICIES } from '../release/read-policies.js';
import { endOf, type PauseRequest, pause, resume } from './pause.js';

const PAUSE_POLICY = 'keelson-pause-all';
const CONCURRENCY = 8;

export interface PausedAll {
  readonly until: string;
  /** The DriftPolicy that holds the pause. Without it, releases that are installed later are not covered. */
  readonly policy?: string;
  /** The releases that could not be paused. */
  readonly errors: readonly string[];
}

export interface ResumedAll {
  /** False if there was no such pause. */
  readonly lifted: boolean;
  readonly errors: readonly string[];
}

export async function pauseAll(cluster: Cluster, request: Pick<PauseRequest, 'forMs' | 'reason'>): Promise<PausedAll> {
  const until = endOf(request, cluster.now());
  const [resource, user] = await Promise.all([cluster.find(DRIFT_POLICIES), cluster.whoAmI()]);
  try {
    await (resource &&
      cluster.savePausePolicy(resource, PAUSE_POLICY, { pause: { until, reason: request.reason, user } }));
    if (resource) return { until, policy: PAUSE_POLICY, errors: [] };
  } catch (error) {
    // An apply fails on a field that the CRD does not have.
    if (!hasStatus(error, 400, 500) || !error.serverMessage.includes('.spec.pause')) throw error;
  }
  const { releases } = await listCatalog(cluster.client, { names: [] });
  const installed = releases.filter(({ head }) => head.status !== 'uninstalled');
  return {
    until,
    errors: await onEach(cluster, installed, (one) => pause(one, { ...request, ofAll: true })),
  };
}

/** Lifts what `pauseAll` has set, and leaves all other pauses. */
export async function resumeAll(cluster: Cluster): Promise<ResumedAll> {
  const resource = await cluster.find(DRIFT_POLICIES);
  const policy = resource && (await cluster.client.get(resource, { name: PAUSE_POLICY }));
  if (resource && policy) await cluster.savePausePolicy(resource, PAUSE_POLICY);
  const catalog = await listCatalog(cluster.client, { names: [] }).catch((error: unknown) =>
    // Whoever may write the policy needs no right on Secrets to lift it.
    policy && error instanceof StorageForbiddenError ? undefined : Promise.reject(error),
  );
  if (!catalog) return { lifted: true, errors: [] };
  const { releases, states } = catalog;
  const paused = releases.filter((one) => states.get(releaseKey(one))?.pauses.some(({ ofAll }) => ofAll));
  const errors = await onEach(cluster, paused, (one) => resume(one, ({ ofAll }) => ofAll === true));
  return { lifted: policy !== undefined || paused.length > errors.length, errors };
}

/** Returns the failures. One release that fails does not stop the others. */
async function onEach(
  cluster: Cluster,
  releases: readonly StoredRelease[],
  work: (context: ReleaseContext) => Promise<unknown>,
): Promise<string[]> {
  const failures = await pLimit(CONCURRENCY).map(releases, ({ namespace, name }) =>
    openRelease(cluster, { namespace, name }, { purpose: 'undo' })
      .then(work)
      .then(
        () => [],
        (error: unknown) => `${namespace}/${name}: ${expectedFailure(error).message}`,
      ),
  );
  return failures.flat();
}

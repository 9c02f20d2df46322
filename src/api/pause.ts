// Pauses a release or an object in the release's state, or on the object itself where that state is out of reach.

import { KeelsonError } from '../common/errors.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { unlessForbidden } from '../kube/api-error.js';
import type { Cluster } from '../release/cluster.js';
import { findNamed, findObject, openRelease } from '../release/open-release.js';
import { type Pause, sameScope } from '../release/state/pauses.js';
import { Redactor } from '../report/masking/redactor.js';
import { reasonToStore, reasonToStoreForAll } from '../report/masking/redactor-for.js';
import { HIDDEN } from '../report/masking/secret-finder.js';
import { findPausable } from '../strays/index.js';
import { type PauseRequest, pause, resume } from '../write/pause.js';
import { type PausedAll, pauseAll } from '../write/pause-all.js';
import { findLive, pauseObject, resumeObject } from '../write/pause-object.js';

type Resumed = { lifted: Pause[]; remaining: Pause[] };

export async function pauseRelease(
  cluster: Cluster,
  id: ReleaseId,
  {
    object,
    forMs,
    untilAdopted,
    reason,
  }: Pick<PauseRequest, 'forMs' | 'untilAdopted' | 'reason'> & { readonly object?: string },
): Promise<Pause> {
  try {
    const context = await openRelease(cluster, id, { purpose: 'undo' });
    const ref = object === undefined ? undefined : await findPausable(context, object);
    return await pause(context, {
      object: ref,
      forMs,
      untilAdopted,
      reason: reason && (await reasonToStore(context, reason)),
    });
  } catch (error) {
    if (!isForbidden(error)) throw error;
    if (object === undefined)
      throw new KeelsonError(
        `${error.message} Without that right, pause one object: add KIND/NAME after the release.`,
        { code: 'FORBIDDEN' },
      );
    return pauseObject(cluster, id, object, {
      forMs,
      untilAdopted,
      // This user can read no Secret, so only what looks like a credential can be masked.
      reason: reason && Redactor.create('no-release').reason(reason),
    });
  }
}

export async function resumeRelease(cluster: Cluster, id: ReleaseId, object: string | undefined): Promise<Resumed> {
  try {
    const context = await openRelease(cluster, id, { purpose: 'undo' });
    if (object === undefined) return await resume(context, () => true);
    // An upgrade may have dropped the object since it was paused.
    const paused = (context.state?.pauses ?? []).flatMap((one) => one.object ?? []);
    const ref = (await findNamed(cluster, object, paused)) ?? findObject(context.release, object).ref;
    const { lifted, remaining } = await resume(context, (one) => sameScope(one.object, ref));
    const resource = await cluster.discovery.resolveIfServed(ref.apiVersion, ref.kind);
    const live = resource && (await unlessForbidden(cluster.client.get(resource, ref)));
    return { lifted: [...lifted, ...(live ? await resumeObject(cluster, { resource, live }) : [])], remaining };
  } catch (error) {
    if (!isForbidden(error) || object === undefined) throw error;
    const lifted = await resumeObject(cluster, await findLive(cluster, id, object));
    // The state may hold a pause of it, which this user can neither see nor lift.
    if (lifted.length === 0) throw error;
    return { lifted, remaining: [] };
  }
}

export async function pauseEveryRelease(
  cluster: Cluster,
  { forMs, reason }: Pick<PauseRequest, 'forMs' | 'reason'>,
): Promise<PausedAll> {
  // In an outage, a list that fails must not keep the pause from being set.
  const masked = reason && (await reasonToStoreForAll(cluster.client, reason).catch(() => HIDDEN));
  return pauseAll(cluster, { forMs, reason: masked });
}

function isForbidden(error: unknown): error is KeelsonError {
  return error instanceof KeelsonError && error.code === 'FORBIDDEN';
}

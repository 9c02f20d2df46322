import { setTimeout as sleep } from 'node:timers/promises';
import { expectedFailure } from '../../common/errors.js';
import type { ObjectRef } from '../../common/object.js';
import { formatDuration } from '../../common/units.js';
import { statusOf, type WorkloadStatus } from '../../drift/health/workload.js';
import { isIdle } from '../../drift/impact.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { ReleaseContext } from '../../release/context.js';
import { readLive } from '../../release/inspect/inspect.js';
import type { DeclaredObject } from '../../release/release.js';
import type { Verification } from '../../release/state/careful-format.js';
import { takeBack } from './take-back.js';
import { type RolloutFailure, rolloutHealthOf } from './verify.js';

export const POLL_MS = 500;
/** A pod without a readiness probe is ready at once, and crashes a moment later. */
export const SETTLE_MS = 5000;

/** How the rollout that a heal started has ended. */
export interface Rollout {
  /** It is `failed` if its pods fail and the heal was not taken back, and `unfinished` if the wait ended first. */
  readonly state: 'complete' | 'taken-back' | 'failed' | 'unfinished';
  readonly reason?: string;
}

/** How far the rollout of a healed workload is. */
export interface RolloutProgress extends Pick<WorkloadStatus, 'wanted' | 'updated' | 'available'> {
  readonly release: ReleaseId;
  readonly object: ObjectRef;
}

export interface WaitOptions {
  readonly timeoutMs: number;
  /** The person whose heal it is. */
  readonly user: string | undefined;
  readonly stop?: AbortSignal;
  onRollout?(progress: RolloutProgress): void;
  /** Is given each ConfigMap or Secret whose heal is taken back with the workload's. */
  onConfigurationTakenBack(object: DeclaredObject): void;
}

/**
 * Follows the rollout of a workload that a person has healed, and takes the heal back if that has made its pods fail.
 * It returns undefined for a workload whose controller starts no rollout, such as a paused one.
 */
export function waitForRollout(
  context: ReleaseContext,
  object: DeclaredObject,
  verification: Verification | undefined,
  options: WaitOptions,
): Promise<Rollout | undefined> {
  return follow(context, object, verification, options).catch((error: unknown) => ({
    state: 'unfinished',
    reason: expectedFailure(error).message,
  }));
}

/** Begins a sentence about a wait that has been stopped or has timed out. */
export function describeEndOfWait(timeoutMs: number, stop: AbortSignal | undefined): string {
  return stop?.aborted ? 'When the wait was stopped' : `After ${formatDuration(timeoutMs)}`;
}

async function follow(
  context: ReleaseContext,
  object: DeclaredObject,
  verification: Verification | undefined,
  options: WaitOptions,
): Promise<Rollout | undefined> {
  const { timeoutMs, stop, onRollout } = options;
  const { name, namespace } = context.release;
  const deadline = performance.now() + timeoutMs;
  let completeSince: number | undefined;
  for (; ; await sleep(POLL_MS)) {
    const live = await readLive(context, object);
    if (!live) return { state: 'unfinished', reason: 'It has been deleted since the heal.' };
    if (isIdle(live, live)) return undefined;
    const status = statusOf(live);
    const { wanted, updated, available } = status;
    if (status.observed) onRollout?.({ release: { name, namespace }, object: object.ref, wanted, updated, available });
    const { failure } = await rolloutHealthOf(context, object, status);
    if (failure) {
      const caused = verification && (await rolloutHealthOf(context, object, status, verification)).failure;
      return endOfFailed(context, object, caused && verification, caused ?? failure, options);
    }
    const now = performance.now();
    completeSince = status.complete ? (completeSince ?? now) : undefined;
    const isOver = now >= deadline || stop?.aborted;
    if (completeSince !== undefined && (isOver || now - completeSince >= SETTLE_MS)) return { state: 'complete' };
    if (!isOver) continue;
    const when = describeEndOfWait(timeoutMs, stop);
    const progress = status.observed
      ? `${updated} of ${wanted} pods were updated and ${available} available`
      : 'its controller had not seen the heal';
    return { state: 'unfinished', reason: `${when}, ${progress}. Follow it with "kubectl rollout status".` };
  }
}

async function endOfFailed(
  context: ReleaseContext,
  object: DeclaredObject,
  verification: Verification | undefined,
  failure: RolloutFailure,
  { user, onConfigurationTakenBack }: WaitOptions,
): Promise<Rollout> {
  const failed = (why: string): Rollout => ({
    state: 'failed',
    reason: `Its pods fail (${failure.reason}), and the heal was not taken back. ${why}`,
  });
  if (!verification)
    return failed('That is done only where it restarted a healthy workload, and never to bring back a risk.');
  try {
    const { result, reason, configuration = [] } = await takeBack(context, object, verification, failure, user);
    for (const one of configuration) onConfigurationTakenBack(one);
    if (result !== 'taken-back') return failed(reason);
    return {
      state: 'taken-back',
      reason: `The heal was taken back, since ${reason}. Fix the release, or keep the change.`,
    };
  } catch (error) {
    return failed(expectedFailure(error).message);
  }
}

// Decides when a pod may be evicted, and when its replacement is ready. This file is pure.

import { isUpToDate } from '../drift/health/pod.js';
import { countsAt, type WorkloadStatus } from '../drift/health/workload.js';
import type { PodFacts } from './facts.js';

/** A workload and the pods that it owns, as they have just been read. */
export interface Snapshot {
  readonly status: WorkloadStatus;
  /** True if its controller starts no rollout, as with `OnDelete`. */
  readonly isIdle: boolean;
  readonly pods: readonly PodFacts[];
  readonly now: number;
}

/** The `reason` of a wait or a stop is a clause without a full stop. */
export type Step = { readonly next: 'go' | 'skip' } | { readonly next: 'wait' | 'stop'; readonly reason: string };

/** The pod to evict. `isStuck` says that its outdated template is all that is wrong with it. */
export interface Target {
  readonly pod: PodFacts;
  readonly isStuck: boolean;
  /** False if its controller has made another pod already. */
  readonly isReplaced: boolean;
}

/** Decides whether to evict now. A pod that serves is taken only from a workload whose pods are all ready and whose rollout is complete. */
export function beforeEviction({ pod, isStuck, isReplaced }: Target, snapshot: Snapshot): Step {
  const { status, isIdle, pods, now } = snapshot;
  if (!status.observed) return { next: 'wait', reason: "its controller has not seen the workload's last change" };
  if (isStuck && isUpToDate(pod, status)) return { next: 'skip' };
  if (!pod.ready) return { next: 'go' };
  const others = pods.filter(({ uid }) => uid !== pod.uid);
  const failure = failureAmong(others, now);
  if (failure) return { next: 'stop', reason: failure };
  const ready = others.filter((one) => one.ready).length + Number(isReplaced);
  if (ready < status.wanted || others.some((one) => !one.ready))
    return { next: 'wait', reason: `only ${ready} of ${Math.max(status.wanted, pods.length)} pods are ready` };
  const hasNoRollout = isIdle || status.complete || pod.marks?.isOrphan;
  return hasNoRollout ? { next: 'go' } : { next: 'wait', reason: "the workload's rollout is not complete" };
}

/** Decides whether an evicted pod has been replaced. `before` are the UIDs of the pods that there were. */
export function afterEviction(before: ReadonlySet<string | undefined>, { status, pods, now }: Snapshot): Step {
  const added = pods.filter(({ uid }) => !before.has(uid));
  const failure = failureAmong(added, now);
  if (failure) return { next: 'stop', reason: failure };
  // The workload may have been scaled down meanwhile.
  if (added.length === 0 && pods.length < status.wanted) return { next: 'wait', reason: 'no pod has replaced it' };
  const unready = added.find(({ ready }) => !ready);
  if (!unready) return { next: 'go' };
  return {
    next: 'wait',
    reason: unready.failure?.mayPass ? unready.failure.reason : `the pod ${unready.name} is not ready`,
  };
}

function failureAmong(pods: readonly PodFacts[], now: number): string | undefined {
  return pods.find(({ failure }) => failure && !failure.mayPass && countsAt(failure, now))?.failure?.reason;
}

import { numberAt } from '../../common/json.js';
import type { Finding } from '../../drift/finding.js';
import type { PodHealth } from '../../drift/health/pod.js';
import { countsAt, type Failure, isWorkload, statusOf, type WorkloadStatus } from '../../drift/health/workload.js';
import { impactOf } from '../../drift/impact.js';
import type { ReleaseContext } from '../../release/context.js';
import { correctionOf } from '../../release/inspect/dry-run.js';
import type { Compared } from '../../release/inspect/inspection.js';
import type { DeclaredObject } from '../../release/release.js';
import type { Verification } from '../../release/state/careful-format.js';
import { templateTest } from '../../release/workloads.js';
import { isRisky } from './changes.js';

/** How long a failure that often ends by itself has to last. */
const TRANSIENT_MS = 10_000;
/** The controller notices a missed deadline a little late. */
const AFTER_DEADLINE_MS = 60_000;

/** A verification whose heal has no journal entry yet. */
export type Baseline = Omit<Verification, 'id'>;

/** The failure of a pod that has its workload's present template, or of the rollout as a whole. */
export interface RolloutFailure extends Failure {
  readonly pod?: PodHealth;
}

export interface RolloutHealth {
  readonly failure?: RolloutFailure;
  /** When a pod that stays as it is will count as failing. */
  readonly dueAt?: number;
  /** True if the pods had to be listed, so that no event will say when one fails. */
  readonly isListed?: boolean;
}

/**
 * Notes how a workload runs just before a heal restarts its pods. It returns undefined if there will be nothing to take
 * back: the workload is not healthy, no pod restarts, or the heal only removes risks.
 */
export async function baselineOf(
  context: ReleaseContext,
  inspection: Compared,
  undone: readonly Finding[],
  followMs: number,
): Promise<Baseline | undefined> {
  const { object, live } = inspection;
  if (followMs === 0 || !isWorkload(object.ref)) return undefined;
  const target = correctionOf(inspection, undone);
  const restarts = (finding: Finding): boolean => impactOf(finding, live, target).includes('restart');
  if (!undone.some((finding) => restarts(finding) && !isRisky(inspection, { finding }))) return undefined;
  const [status, found, now] = [statusOf(live), await context.podsOf(object), context.cluster.now()];
  const pods = found?.pods ?? [];
  if ([status, ...pods].some(({ failure }) => failure && countsAt(failure, now))) return undefined;
  const readyTemplates = [...new Set(pods.filter(({ ready }) => ready).map(({ template }) => template))];
  const wasComplete = status.complete && status.wanted > 0;
  if (readyTemplates.length === 0 && !wasComplete) return undefined;
  // Without its pods, a Deployment shows a failure only at its progress deadline.
  const deadlineMs = found ? 0 : 1000 * (numberAt(target, 'spec', 'progressDeadlineSeconds') ?? 0) + AFTER_DEADLINE_MS;
  const [from, until] = [Math.floor(now / 1000) * 1000, now + Math.max(followMs, deadlineMs)];
  const readySince = Math.max(0, ...pods.map((pod) => pod.readySince ?? 0)) || undefined;
  const { revision } = context.release.head.ref;
  return { object: object.key, revision, from, until, readyTemplates, readySince, wasComplete };
}

/** Returns the heals of a workload whose rollouts `watch` follows, newest first. */
export function verificationsOf({ state, release }: ReleaseContext, key: string): Verification[] {
  const all = state?.verifications ?? [];
  return all.filter(({ object, revision }) => object === key && revision === release.head.ref.revision).reverse();
}

/** Looks for a failure of the workload's present template. With `baseline`, only one that is put down to that heal counts. */
export async function rolloutHealthOf(
  context: ReleaseContext,
  workload: DeclaredObject,
  status: WorkloadStatus,
  baseline?: Baseline,
): Promise<RolloutHealth> {
  const { pods = [], isListed } = (await context.podsOf(workload)) ?? {};
  const now = context.cluster.now();
  const ofPods = pods.flatMap((pod): RolloutFailure | [] => {
    if (!pod.failure) return [];
    return { ...pod.failure, pod, from: pod.failure.mayPass ? pod.failure.since + TRANSIENT_MS : pod.failure.from };
  });
  const found: RolloutFailure[] = [...ofPods, ...(status.observed && status.failure ? [status.failure] : [])];
  const all = found.filter((one) => !baseline || isCausedBy(baseline, one));
  const test = templateTest(context.cluster.client, workload.ref, status);
  // Where ReplicaSets may not be read, only a template that is new since the heal is surely the heal's.
  const isPresent = async (pod: PodHealth): Promise<boolean> =>
    (await test(pod)) ?? !baseline?.readyTemplates.includes(pod.template);
  for (const failure of all.filter((one) => countsAt(one, now)))
    if (!failure.pod || (await isPresent(failure.pod))) return { failure };
  const later = all.flatMap(({ from = 0 }) => (from > now ? from : []));
  return { dueAt: later.length > 0 ? Math.min(...later) : undefined, isListed };
}

/** Checks whether a failure is put down to a heal, and taking that back would bring back a template that ran well. */
export function isCausedBy(
  { from, until, readyTemplates, wasComplete }: Baseline,
  { since, pod }: RolloutFailure,
): boolean {
  if (since > until) return false;
  if (!pod) return wasComplete && since >= from;
  // An edit that was healed at once never ran, so the ready pods had the very template that fails.
  return readyTemplates.some((template) => template !== pod.template);
}

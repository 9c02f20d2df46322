// Evicts pods for `heal --restart`, one at a time. An eviction overwrites nothing, so it has no journal entry.

import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy } from '../common/collections.js';
import { ConflictError, expectedFailure } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { describeRef, type ObjectRef } from '../common/object.js';
import { formatDuration } from '../common/units.js';
import { statusOf } from '../drift/health/workload.js';
import { isIdle } from '../drift/impact.js';
import type { Exemption } from '../drift/judge.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { hasStatus } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { PODS } from '../kube/resource.js';
import type { ReleaseContext } from '../release/context.js';
import { Exemptions, liveOptOut } from '../release/inspect/exemptions.js';
import { type DeclaredObject, newestBodyOf, servedResource } from '../release/release.js';
import { checkedIn, type Scan } from '../release/scan.js';
import { podRef } from '../report/summary.js';
import { describeEndOfWait, POLL_MS, SETTLE_MS } from '../write/careful/wait.js';
import { type Healing, INTERRUPTED } from '../write/heal.js';
import { preflight } from '../write/preflight.js';
import { afterEviction, beforeEviction, type Snapshot } from './eviction-steps.js';
import { factsOf } from './facts.js';
import { type Evictions, isOwnWorkload, isReplaced, listPods, type PodFinding, type Pods } from './find.js';

/** What `restart` is doing about a pod. */
export interface EvictionProgress {
  readonly release: ReleaseId;
  readonly pod: ObjectRef;
  /** True once the pod has been evicted. */
  readonly evicted: boolean;
  /** Why the restart cannot go on yet. */
  readonly waitReason: string;
}

export interface RestartOptions {
  /** How long to wait for each pod's turn, and again for its replacement. */
  readonly timeoutMs: number;
  readonly stop?: AbortSignal;
  onEviction?(progress: EvictionProgress): void;
}

/** Evicts the planned pods. One that is refused ends the work on its workload, and a failure ends it all. */
export async function restartPods(scan: Scan<Pods>, plan: Evictions, options: RestartOptions): Promise<Evictions> {
  const outcomes = new Map(plan);
  let failedAt: string | undefined;
  for (const { context, found } of checkedIn(scan)) {
    const planned = found.pods.filter(({ pod }) => plan.get(pod.uid)?.result === 'planned');
    for (const [workload, ofWorkload] of groupBy(planned, (one) => one.workload)) {
      let stoppedAt = failedAt;
      const ordered = stoppedAt ? ofWorkload : await unreadyFirst(context, workload, ofWorkload);
      for (const [uid, findings] of groupBy(ordered, ({ pod }) => pod.uid)) {
        const outcome = stoppedAt
          ? refused(`The restart has stopped at the pod ${stoppedAt}.`)
          : await new Restart(context, findings, options).run();
        outcomes.set(uid, outcome);
        if ('reason' in outcome) stoppedAt ??= findings[0].pod.name;
        if (outcome.result === 'failed') failedAt ??= stoppedAt;
      }
    }
  }
  return outcomes;
}

/** A pod that is not ready would hold up the eviction of any other. */
async function unreadyFirst(
  { cluster }: ReleaseContext,
  workload: DeclaredObject,
  findings: readonly PodFinding[],
): Promise<PodFinding[]> {
  // The eviction lists them again, and reports the error.
  const pods = await listPods(cluster.client, workload).catch((error: unknown) => void expectedFailure(error));
  const unready = new Set(pods?.filter(({ ready }) => !ready).map(({ uid }) => uid));
  return findings.toSorted((a, b) => Number(unready.has(b.pod.uid)) - Number(unready.has(a.pod.uid)));
}

function refused(reason: string): Healing {
  return { result: 'refused', reason };
}

/** Evicts one pod when that is safe, and waits for its replacement. */
class Restart {
  readonly #finding: PodFinding;
  readonly #ref: ObjectRef;
  #evicted = false;

  constructor(
    private readonly context: ReleaseContext,
    private readonly findings: readonly [PodFinding, ...PodFinding[]],
    private readonly options: RestartOptions,
  ) {
    [this.#finding] = findings;
    this.#ref = podRef({ name: this.#finding.pod.name, namespace: this.#finding.workload.ref.namespace ?? '' });
  }

  run(): Promise<Healing> {
    return this.#evictWhenSafe().catch((error: unknown) => this.#failed(expectedFailure(error).message));
  }

  async #evictWhenSafe(): Promise<Healing> {
    const { context, findings, options } = this;
    const { workload, pod } = this.#finding;
    const deadline = performance.now() + options.timeoutMs;
    const isStuck = findings.every(({ finding }) => finding === 'stuck');
    for (; !options.stop?.aborted; await sleep(POLL_MS)) {
      const [snapshot, live] = await Promise.all([
        readSnapshot(context, workload),
        context.cluster.client.get(PODS, this.#ref),
      ]);
      const facts = live && factsOf(live);
      if (!facts || facts.uid !== pod.uid) return { result: 'unneeded' };
      const optOut = liveOptOut(live, context.settings);
      if (optOut) return refused(`It is ${optOut.reason}.`);
      if (snapshot.exemption) return refused(`Its workload is ${snapshot.exemption.reason}.`);
      // The plan has promised a replacement.
      if (facts.marks?.isOrphan && !this.#finding.isOrphan)
        return refused('It has lost its controller since the plan was made. Heal again.');
      const step = beforeEviction({ pod: facts, isStuck, isReplaced: isReplaced(this.#finding) }, snapshot);
      if (step.next === 'skip') return { result: 'unneeded' };
      if (step.next === 'stop') return refused(`Its workload cannot spare it, since ${step.reason}. Fix that first.`);
      let waitReason = 'reason' in step ? step.reason : undefined;
      if (waitReason === undefined) {
        // The workload's pause covers its pods.
        const approval = await preflight(context, { ref: workload.ref, resource: PODS });
        if ('refusal' in approval) return refused(approval.refusal);
        const answer = await evict(approval.writer, this.#ref, pod.uid);
        if (answer === 'gone') return { result: 'unneeded' };
        if (answer === 'evicted') return this.#awaitReplacement(snapshot);
        waitReason = answer.waitReason;
      }
      if (performance.now() >= deadline)
        return refused(`After ${formatDuration(options.timeoutMs)}, ${waitReason}. Heal again once that has changed.`);
      this.#reportWait(waitReason);
    }
    return INTERRUPTED;
  }

  async #awaitReplacement({ pods }: Snapshot): Promise<Healing> {
    this.#evicted = true;
    if (!isReplaced(this.#finding)) return { result: 'healed' };
    const { timeoutMs, stop } = this.options;
    const before = new Set(pods.map(({ uid }) => uid));
    const deadline = performance.now() + timeoutMs;
    let readySince: number | undefined;
    for (; ; await sleep(POLL_MS)) {
      const step = afterEviction(before, await readSnapshot(this.context, this.#finding.workload));
      if (step.next === 'stop')
        return this.#failed(
          `Its replacement fails, since ${step.reason}. Fix the release, or put a healed change back with "keelson undo".`,
        );
      const now = performance.now();
      readySince = 'reason' in step ? undefined : (readySince ?? now);
      if (readySince !== undefined && (stop?.aborted || now - readySince >= SETTLE_MS)) return { result: 'healed' };
      if (!('reason' in step)) continue;
      if (stop?.aborted || now >= deadline)
        return this.#failed(
          `${describeEndOfWait(timeoutMs, stop)}, ${step.reason}. Follow it with "kubectl get pods".`,
        );
      this.#reportWait(step.reason);
    }
  }

  #failed(reason: string): Healing {
    return { result: 'failed', reason: `${this.#evicted ? 'It was evicted. ' : ''}${reason}` };
  }

  #reportWait(waitReason: string): void {
    const { name, namespace } = this.context.release;
    this.options.onEviction?.({ release: { name, namespace }, pod: this.#ref, evicted: this.#evicted, waitReason });
  }
}

async function readSnapshot(
  context: ReleaseContext,
  workload: DeclaredObject,
): Promise<Snapshot & { readonly exemption?: Exemption }> {
  const { client, now } = context.cluster;
  const [live, pods] = await Promise.all([
    client.get(servedResource(workload), workload.ref),
    listPods(client, workload),
  ]);
  if (!live || !isOwnWorkload(context, workload, live))
    throw new ConflictError(`The ${describeRef(workload.ref)} is no longer the release's. Look with "keelson diff".`);
  const exemption = new Exemptions(context, workload.ref, newestBodyOf(workload), live).covering([]);
  return { status: statusOf(live), isIdle: isIdle(live, live), pods, now: now(), exemption };
}

/** Asks once for an eviction. The server refuses it with 429 while a PodDisruptionBudget has no room. */
async function evict(
  writer: KubeClient,
  { name, namespace }: ObjectRef,
  uid: string | undefined,
): Promise<'evicted' | 'gone' | { readonly waitReason: string }> {
  const eviction: JsonObject = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    // A StatefulSet's next pod has the same name.
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await writer.create(PODS, eviction, { subresource: 'eviction', once: true });
    return 'evicted';
  } catch (error) {
    if (hasStatus(error, 404)) return 'gone';
    if (hasStatus(error, 409)) return { waitReason: 'the pod or its disruption budget keeps changing' };
    if (!hasStatus(error, 429)) throw error;
    const isBudget = /disruption budget/i.test(error.serverMessage);
    return { waitReason: isBudget ? 'its disruption budget allows no eviction' : 'the server turns the eviction away' };
  }
}

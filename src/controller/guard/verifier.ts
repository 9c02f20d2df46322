import { releaseCommand } from '../../common/command.js';
import { expectedFailure } from '../../common/errors.js';
import type { ReleaseContext } from '../../release/context.js';
import type { Verification } from '../../release/state/careful-format.js';
import { seenWorkload } from '../../release/workloads.js';
import type { DriftDetail } from '../../report/events.js';
import { replaceBrokenPods, takeBack } from '../../write/careful/take-back.js';
import { rolloutHealthOf, verificationsOf } from '../../write/careful/verify.js';
import type { ObjectGuard } from './object-guard.js';

/** When to look again after a failure, and at pods that can be listed but not watched. */
const RETRY_MS = 10_000;

/**
 * Follows the rollouts that the heals of one revision have started, and takes a heal back if its pods fail. What it
 * follows is in the release's state, so a restarted `watch` goes on where the last one ended.
 */
export class Verifier {
  #dueAt = Number.POSITIVE_INFINITY;
  /** The ids of the heals that need no more following. */
  readonly #settled = new Set<number>();
  /** By the id of a heal, why it has not been taken back, so that this is said once. */
  readonly #obstacles = new Map<number, string>();
  /** By workload and generation, why the broken pods of a take-back are still there, or `true` once they are not. */
  readonly #cleanUps = new Map<string, string | true>();

  constructor(
    private readonly context: ReleaseContext,
    private readonly guards: readonly ObjectGuard[],
  ) {}

  /**
   * Checks each rollout that is followed, and returns when to do so again even if no pod changes. While the pods are
   * watched and none fails, it sends no request.
   */
  async check(): Promise<number> {
    this.#dueAt = Number.POSITIVE_INFINITY;
    const guards = this.guards.filter(({ state }) => state.checked && !state.withheld);
    for (const guard of guards) await this.#finishTakeBack(guard);
    for (const guard of guards)
      for (const verification of verificationsOf(this.context, guard.object.key)) {
        if (this.#settled.has(verification.id)) continue;
        const isTakenBack = await this.#verify(guard, verification).catch((error: unknown) => {
          this.#announceObstacle(guard, verification, expectedFailure(error).message);
          this.#lookAgainAt(this.context.cluster.now() + RETRY_MS);
        });
        // An earlier heal is judged by the pods that come next.
        if (isTakenBack) break;
      }
    return this.#dueAt;
  }

  async #verify(guard: ObjectGuard, verification: Verification): Promise<boolean> {
    const { context } = this;
    const { id, until } = verification;
    const seen = await seenWorkload(context, guard.object);
    if (!seen) return false;
    const health = await rolloutHealthOf(context, guard.object, seen.status, verification);
    const now = context.cluster.now();
    if (!health.failure) {
      if (health.dueAt !== undefined) this.#lookAgainAt(health.dueAt);
      else if (now > until && seen.status.observed) this.#settled.add(id);
      if (health.isListed && now <= until) this.#lookAgainAt(now + RETRY_MS);
      return false;
    }
    const { result, reason } = await takeBack(context, guard.object, verification, health.failure);
    if (result === 'refused') this.#announceObstacle(guard, verification, reason);
    if (result !== 'taken-back') return false;
    this.#settled.add(id);
    announce(guard, { kind: 'taken-back', reason });
    return true;
  }

  #announceObstacle(guard: ObjectGuard, { id }: Verification, why: string): void {
    if (this.#obstacles.get(id) === why) return;
    this.#obstacles.set(id, why);
    const undo = releaseCommand(guard.scope.subject, 'undo', [String(id)]);
    const reason = `Heal ${id} could not be followed or taken back. If its pods fail, run "${undo}". ${why}`;
    announce(guard, { kind: 'refused', reason });
  }

  /** The process that took a StatefulSet's heal back may have ended before it had deleted the broken pods. */
  async #finishTakeBack(guard: ObjectGuard): Promise<void> {
    const { context } = this;
    const { object } = guard;
    const { brokenTemplate, generation = 0 } = context.held.on(object.key).findLast((one) => one.brokenTemplate) ?? {};
    const status = context.seen.workloads.get(object.key)?.status;
    const key = `${object.key}@${generation}`;
    if (!brokenTemplate || !status || status.generation <= generation || this.#cleanUps.get(key) === true) return;
    const deleteIfStuck = async (): Promise<string | undefined> => {
      const { pods = [] } = (await context.podsOf(object)) ?? {};
      const isWantedAgain = status.observed && status.template === brokenTemplate;
      const isStuck = !isWantedAgain && pods.some(({ template, ready }) => template === brokenTemplate && !ready);
      return isStuck ? replaceBrokenPods(context, object, brokenTemplate) : undefined;
    };
    const problem = await deleteIfStuck().catch((error: unknown) => expectedFailure(error).message);
    if (problem && problem !== this.#cleanUps.get(key))
      announce(guard, { kind: 'refused', reason: `Its heal was taken back, but its rollout waits: ${problem}` });
    this.#cleanUps.set(key, problem ?? true);
  }

  #lookAgainAt(time: number): void {
    this.#dueAt = Math.min(time, this.#dueAt);
  }
}

function announce(guard: ObjectGuard, detail: Extract<DriftDetail, { kind: 'refused' | 'held' | 'taken-back' }>): void {
  guard.announce({ ...detail, reason: guard.scope.redactor.message(detail.reason) });
}

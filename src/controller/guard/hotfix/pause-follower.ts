import { messageOf } from '../../../common/errors.js';
import { describeRef, objectKey } from '../../../common/object.js';
import { unlessForbidden } from '../../../kube/api-error.js';
import { isAdopted, pausesToCheck } from '../../../release/adoption.js';
import type { ReleaseContext } from '../../../release/context.js';
import {
  covers,
  describeAdoption,
  type Pause,
  type PausedChange,
  pauseKey,
  reminderTime,
  unexpired,
  withPausedChanges,
} from '../../../release/state/pauses.js';
import type { StateSummary } from '../../../release/state/state-format.js';
import { type GuardedReleaseId, guardedReleaseKey } from '../../../report/events.js';
import { count } from '../../../report/plain-text.js';
import type { ReportedChange } from '../../../report/report.js';
import { choiceFor } from '../../../write/choose.js';
import { endAdopted } from '../../../write/pause.js';
import type { ObjectGuard } from '../object-guard.js';
import { isWaiting } from '../object-state.js';
import type { ClusterScope } from '../scope.js';
import { type Announced, announce, commandFor } from './announce.js';
import type { OnUpgraded } from './manual-changes.js';

const NAMED_OBJECTS = 3;

interface PauseProgress {
  reminded?: true;
  adopted?: true;
  /** The revision that was last found not to have adopted the pause's changes. */
  checkedAt?: number;
}

/**
 * Follows the pauses of one release. It warns before one ends over a change, and ends one whose changes a revision has
 * adopted. Whoever set such a pause has asked for its end, so that is stored in every mode. Without the right to write
 * the state, only this process knows of it.
 */
export class PauseFollower {
  /** What upgrades did to paused changes, as far as the state does not have it. */
  #unsaved: PausedChange[] = [];
  /** The adopted pauses that the state still has. */
  #ended: Pause[] = [];
  #isForbidden = false;
  /** By the key of a pause. */
  #known = new Map<string, PauseProgress>();

  constructor(
    private readonly scope: ClusterScope,
    private readonly subject: GuardedReleaseId,
  ) {}

  /** Leaves out the pauses that this process has ended, and could not remove from the state. */
  inForce(state: StateSummary | undefined): StateSummary | undefined {
    const stored = state?.pauses ?? [];
    if (stored.length + this.#known.size === 0) return state;
    this.#known = new Map(stored.map(pauseKey).map((key) => [key, this.#known.get(key) ?? {}]));
    return state && { ...state, pauses: stored.filter((pause) => !this.#progressOf(pause).adopted) };
  }

  readonly noteUpgraded: OnUpgraded = ({ state }, ref, changes) => {
    for (const pause of state?.pauses.filter((one) => one.untilAdopted && covers(one, ref)) ?? []) {
      const added = changes.map((change) => ({ ...change, pausedAt: pause.at, object: objectKey(ref) }));
      this.#unsaved = withPausedChanges(this.#unsaved, added);
    }
  };

  /** Acts on the pauses after a pass, and returns when to do so again. It sends no request while nothing changes. */
  async follow(context: ReleaseContext, guards: readonly ObjectGuard[], mayWrite: boolean): Promise<number> {
    const now = context.cluster.now();
    const pauses = unexpired(context.state?.pauses ?? [], now);
    for (const pause of pauses)
      if (reminderTime(pause) <= now && !pause.reminded && !this.#progressOf(pause).reminded)
        await this.#remind(context, pause, guards, mayWrite);
    const adopted: Pause[] = [];
    for (const pause of pausesToCheck(context)) if (await this.#isAdopted(context, pause, guards)) adopted.push(pause);
    if (mayWrite || !this.#isForbidden) this.#isForbidden = !(await unlessForbidden(this.#save(context, adopted)));
    for (const pause of adopted) {
      this.#progressOf(pause).adopted = true;
      // The audit trail reads a stored end from the state.
      if (!this.#isForbidden) continue;
      this.#ended.push(pause);
      const reason = describeAdoption(context.release.head.ref.revision);
      const detail = { event: 'resumed', object: pause.object, changes: [], reason } as const;
      this.scope.events.emit({ kind: 'release-event', subject: this.subject, detail });
    }
    return adopted.length > 0 ? now : Math.min(...pauses.map(reminderTime).filter((time) => time > now));
  }

  async #save(context: ReleaseContext, adopted: readonly Pause[]): Promise<true> {
    if (this.#unsaved.length > 0)
      await context.store.updateKey('pausedChanges', (stored) => withPausedChanges(stored, this.#unsaved));
    this.#unsaved = [];
    await endAdopted(context, [...this.#ended, ...adopted]);
    this.#ended = [];
    return true;
  }

  async #isAdopted(context: ReleaseContext, pause: Pause, guards: readonly ObjectGuard[]): Promise<boolean> {
    const [known, { revision }] = [this.#progressOf(pause), context.release.head.ref];
    const covered = guards.filter(({ object }) => covers(pause, object.ref));
    const mayDiffer = (guard: ObjectGuard): boolean =>
      guard.state.withheld || guard.state.report?.state === 'error' || pausedChangesOf(guard).length > 0;
    if (covered.some(mayDiffer)) known.checkedAt = undefined;
    // An edit that waits to be checked brings another pass.
    if (known.checkedAt === revision || covered.some((one) => mayDiffer(one) || isWaiting(one.state))) return false;
    const seen = withPausedChanges((await context.store.read()).pausedChanges, this.#unsaved);
    if (await isAdopted(context, pause, seen)) return true;
    known.checkedAt = revision;
    return false;
  }

  async #remind(
    context: ReleaseContext,
    pause: Pause,
    guards: readonly ObjectGuard[],
    mayWrite: boolean,
  ): Promise<void> {
    const longer = context.pauses.filter(({ until }) => until > pause.until);
    const changed = guards.filter((guard) => {
      const { ref } = guard.object;
      return covers(pause, ref) && !longer.some((one) => covers(one, ref)) && pausedChangesOf(guard).length > 0;
    });
    const [first] = changed;
    if (!first || context.settings.suspendedBy) return;
    this.#progressOf(pause).reminded = true;
    announce(this.scope.events, this.subject, first.involved, this.#reminder(context, pause, changed));
    if (!mayWrite) return;
    const isThis = (one: Pause): boolean => pauseKey(one) === pauseKey(pause);
    await context.store
      .update((state) => {
        state.pauses = state.pauses.map((one) => (isThis(one) ? { ...one, reminded: true } : one));
      })
      .catch((error: unknown) => {
        const message = `The reminder of a pause could not be stored, so a restart repeats it. ${messageOf(error)}`;
        this.scope.log.warn({ release: guardedReleaseKey(this.subject) }, message);
      });
  }

  #reminder({ permit }: ReleaseContext, { object, until }: Pause, changed: readonly ObjectGuard[]): Announced {
    const named = changed.slice(0, NAMED_OBJECTS).map((guard) => describeRef(guard.object.ref));
    const more = changed.length > named.length ? ` and ${count(changed.length - named.length, 'more object')}` : '';
    const what = object ? 'its changes' : `the changes to ${named.join(', ')}${more}`;
    const target = object ? [choiceFor(object)] : [];
    const reason = [
      `The pause ends at ${until}, and ${what} ${permit.mode === 'heal' ? 'can then be healed' : 'then count as drift'}.`,
      `To put them into the release, run ${commandFor(this.subject, 'keep', '--as', 'values')}.`,
      `For more time, run ${commandFor(this.subject, 'pause', ...target, '--until-adopted')}.`,
    ].join(' ');
    return { event: 'expiring', object, changes: changed.flatMap(pausedChangesOf), reason, until };
  }

  #progressOf(pause: Pause): PauseProgress {
    return this.#known.get(pauseKey(pause)) ?? {};
  }
}

/** Returns the masked changes that a pause keeps from being drift. */
function pausedChangesOf({ state }: ObjectGuard): ReportedChange[] {
  return (state.report?.exempt ?? []).flatMap(({ cause, reason: _reason, type, ...change }) =>
    cause === 'paused' && type ? { ...change, type } : [],
  );
}

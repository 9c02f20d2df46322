import { retry } from '../common/async.js';
import { InputError, TooLargeError } from '../common/errors.js';
import type { ObjectRef } from '../common/object.js';
import { formatDuration, formatTime } from '../common/units.js';
import { upgradeBaseOf } from '../helm/revision-ref.js';
import type { ReleaseContext } from '../release/context.js';
import { pausedCommand } from '../release/state/journal-format.js';
import { type Pause, pauseKey, sameScope, unexpired } from '../release/state/pauses.js';
import type { State } from '../release/state/state-format.js';

const MOST = { pauses: 100, reason: 500, lengthMs: 365 * 86_400_000 } as const;
/** A revision may never adopt the changes, and no pause may hide drift for ever. */
const UNTIL_ADOPTED_MS = 30 * 86_400_000;
/** A correction is journalled just before it is sent. One older than this was cut short. */
const IN_FLIGHT_MS = 5000;
const POLL_MS = 50;

export interface PauseRequest {
  readonly object?: ObjectRef;
  /** Exactly one of these two is needed. */
  readonly forMs?: number;
  readonly untilAdopted?: boolean;
  readonly reason?: string;
  /** Keeps an existing pause of the same scope if that one lasts longer. */
  readonly atLeast?: boolean;
  /** The pause of `pause -A` stands beside a release's own, so that each is lifted by itself. */
  readonly ofAll?: true;
}

/** Checks a request, and returns when its pause ends at the latest. */
export function endOf({ untilAdopted, reason, ...request }: PauseRequest, now: number): string {
  if (untilAdopted && request.forMs !== undefined)
    throw new InputError('A pause either has a length or lasts until it is adopted. Leave out one of the two.');
  const forMs = untilAdopted ? UNTIL_ADOPTED_MS : (request.forMs ?? 0);
  if (!(forMs > 0 && forMs <= MOST.lengthMs))
    throw new InputError(
      `A pause needs a length, and must expire within ${formatDuration(MOST.lengthMs)}. For a lasting exception, use an ignore rule.`,
    );
  if ((reason?.length ?? 0) > MOST.reason)
    throw new InputError(`The reason is longer than ${MOST.reason} characters. Shorten it.`);
  return formatTime(Math.ceil((now + forMs) / 1000) * 1000);
}

/**
 * Pauses the healing of a release or an object. Nothing more is healed once it returns: a correction saves its journal
 * entry in the same Secret, with a precondition, so either it sees the pause, or the pause sees its entry and waits.
 */
export async function pause(
  { store, cluster, release }: ReleaseContext,
  { object, untilAdopted, reason, atLeast, ofAll, ...request }: PauseRequest,
): Promise<Pause> {
  const { now } = cluster;
  const until = endOf({ ...request, untilAdopted, reason }, now());
  const user = await cluster.whoAmI();
  const awaited = untilAdopted ? { untilAdopted, revision: upgradeBaseOf(release.stored).revision } : {};
  const wanted: Pause = { object, at: formatTime(now()), until, ...awaited, reason, ofAll, user };
  const { result, state } = await store.update((current) => {
    const pauses = unexpired(current.pauses, now());
    const others = pauses.filter((other) => !sameScope(other.object, object) || other.ofAll !== ofAll);
    if (others.length >= MOST.pauses)
      throw new TooLargeError(
        `${MOST.pauses} objects of this release are paused already. Pause the whole release instead.`,
      );
    const kept = (atLeast && pauses.find((other) => !others.includes(other) && other.until > until)) || wanted;
    current.pauses = [...others, kept];
    if (kept === wanted) current.record(pausedCommand(wanted));
    return kept;
  });
  const busy = (current: State): boolean =>
    current.entryIds.slice(-3).some((id) => {
      const entry = current.entry(id);
      return entry?.confirmed === false && now() - Date.parse(entry.at) < IN_FLIGHT_MS;
    });
  const waiting = { attempts: IN_FLIGHT_MS / POLL_MS, waitMs: POLL_MS, until: (current: State) => !busy(current) };
  if (busy(state)) await retry(waiting, () => store.read());
  return result;
}

/** Removes these pauses from the state, since the present revision has adopted their changes. */
export async function endAdopted(context: ReleaseContext, adopted: readonly Pause[]): Promise<void> {
  const keys = new Set(adopted.map(pauseKey));
  if (keys.size > 0) await resume(context, (one) => keys.has(pauseKey(one)), context.release.head.ref.revision);
}

/** Lifts the pauses that `lifts` picks, and returns them with the ones that remain. No user is behind `adoptedBy`. */
export async function resume(
  { store, cluster }: ReleaseContext,
  lifts: (pause: Pause) => boolean,
  adoptedBy?: number,
): Promise<{ lifted: Pause[]; remaining: Pause[] }> {
  const { now } = cluster;
  const split = (state: State): { lifted: Pause[]; remaining: Pause[] } => {
    const pauses = unexpired(state.pauses, now());
    return { lifted: pauses.filter(lifts), remaining: pauses.filter((one) => !lifts(one)) };
  };
  const known = await store.read();
  if (split(known).lifted.length === 0) return split(known);
  const user = adoptedBy === undefined ? await cluster.whoAmI() : undefined;
  const { result } = await store.update((state) => {
    const parts = split(state);
    state.pauses = parts.remaining;
    const at = formatTime(now());
    state.record(...parts.lifted.map(({ object }) => ({ event: 'resumed' as const, at, user, object, adoptedBy })));
    return parts;
  }, known);
  return result;
}

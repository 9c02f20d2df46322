import * as z from 'zod';
import { onFirstUse } from '../../common/collections.js';
import type { Json } from '../../common/json.js';
import { type ObjectRef, objectKey } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import type { Settings } from '../../policy/settings.js';

export const MAX_OBJECT_PAUSE_MS = 86_400_000;
const CLOCK_SKEW_MS = 300_000;
const REMINDER_MS = 600_000;
const MOST_PAUSED_CHANGES = 500;
export const UNTIL_ADOPTED = 'until a revision adopts the changes, at most until';

export const refSchema = onFirstUse(() =>
  z.object({
    apiVersion: z.string(),
    kind: z.string(),
    namespace: z.string().optional(),
    name: z.string(),
  }),
);

export const pauseSchema = onFirstUse(() =>
  z.object({
    /** Absent for the whole release. */
    object: refSchema().optional(),
    at: z.string(),
    /** With `untilAdopted`, this is the latest that it ends. */
    until: z.string(),
    /** True if it ends once a revision after `revision` has the changes that were made under it. */
    untilAdopted: z.boolean().optional(),
    revision: z.number().optional(),
    /** True once `watch` has warned of its end. */
    reminded: z.boolean().optional(),
    reason: z.string().optional(),
    /** True if `pause -A` has set it. */
    ofAll: z.boolean().optional(),
    /** Who ran the command. */
    user: z.string().optional(),
  }),
);

export type Pause = z.infer<ReturnType<typeof pauseSchema>>;

export const pausedChangeSchema = onFirstUse(() => {
  const key = z.record(z.string(), z.custom<Json>());
  const item = z.object({ key, occurrence: z.number().optional(), index: z.number() });
  return z.object({
    /** The `at` of the pause. */
    pausedAt: z.string(),
    object: z.string(),
    field: z.string(),
    /** Recognises a wiped change in a later revision. It is absent for an adopted one. */
    wiped: z
      .object({ path: z.array(z.union([z.string(), item])), digest: z.string(), copies: z.number().optional() })
      .optional(),
  });
});

/** A change that an upgrade has adopted or wiped under a pause with `untilAdopted`. */
export type PausedChange = z.infer<ReturnType<typeof pausedChangeSchema>>;

export type ActivePause = Readonly<Omit<Pause, 'at' | 'revision' | 'reminded'> & { source: 'pause' | 'window' }>;

/** Returns the pauses that have not expired. */
export function unexpired(pauses: readonly Pause[], now: number): Pause[] {
  return pauses.filter(({ until }) => Date.parse(until) > now);
}

/** Checks whether two pauses cover the same object, or both cover the whole release. */
export function sameScope(one: ObjectRef | undefined, other: ObjectRef | undefined): boolean {
  return (one && objectKey(one)) === (other && objectKey(other));
}

/** Checks whether a pause is for this object, or for the whole release. */
export function covers({ object }: Pick<Pause, 'object'>, ref: ObjectRef): boolean {
  return !object || sameScope(object, ref);
}

/** Returns a text that tells a pause from any other of its release, and from one that replaces it. */
export function pauseKey({ object, at, until }: Pause): string {
  return `${object && objectKey(object)} ${at} ${until}`;
}

/** Returns when to warn of a pause's end: ten minutes before it, or after half its length if that is later. */
export function reminderTime({ at, until }: Pause): number {
  const end = Date.parse(until);
  return end - Math.min(REMINDER_MS, (end - Date.parse(at)) / 2);
}

/** Adds what later upgrades did. That replaces what is known of the same field. */
export function withPausedChanges(known: readonly PausedChange[], later: readonly PausedChange[]): PausedChange[] {
  const byField = new Map([...known, ...later].map((one) => [`${one.pausedAt} ${one.object} ${one.field}`, one]));
  return [...byField.values()].slice(-MOST_PAUSED_CHANGES);
}

/** Returns the words that follow "paused". */
export function describeEnd({ until, untilAdopted }: Pick<Pause, 'until' | 'untilAdopted'>): string {
  return `${untilAdopted ? UNTIL_ADOPTED : 'until'} ${until}`;
}

/** Says why a pause with `untilAdopted` has ended. */
export function describeAdoption(revision: number): string {
  return `revision ${revision} has the paused changes`;
}

/** Returns the pauses and no-heal windows that are in force. */
export function activePauses(pauses: readonly Pause[], { windows }: Settings, now: number): ActivePause[] {
  const open = windows.flatMap((window): ActivePause[] => {
    const { from, until } = window.spanAt(now);
    const ofAll = window.pause && { ofAll: true, user: window.pause.user };
    return from <= now ? [{ until: formatTime(until), reason: window.label, source: 'window', ...ofAll }] : [];
  });
  const set = unexpired(pauses, now).map(
    ({ at: _at, revision: _revision, reminded: _reminded, ...pause }): ActivePause => ({
      ...pause,
      source: 'pause',
    }),
  );
  return [...set, ...open];
}

/** Checks whether a person gave a reason for the pause, which could quote a Secret value of any revision. */
export function mayQuoteSecret({ source, reason }: ActivePause): boolean {
  return source === 'pause' && Boolean(reason);
}

/** Returns the next time at which a pause expires, or a window opens or closes. */
export function nextChange(pauses: readonly Pause[], { windows }: Settings, now: number): number {
  const edges = windows.map((window) => window.spanAt(now)).map(({ from, until }) => (from > now ? from : until));
  return Math.min(...edges, ...unexpired(pauses, now).map(({ until }) => Date.parse(until)));
}

/** Returns the end of the pause that an annotation asks for, unless that is over, or more than a day away. */
export function endOfObjectPause(annotation: string, now: number): number | undefined {
  const end = /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(annotation) ? Date.parse(annotation) : 0;
  return end > now && end <= now + MAX_OBJECT_PAUSE_MS + CLOCK_SKEW_MS ? end : undefined;
}

/** Describes the longest pause that covers an object, if there is one. */
export function pauseOn(active: readonly ActivePause[], ref: ObjectRef): string | undefined {
  const [longest] = active.filter((pause) => covers(pause, ref)).sort((a, b) => b.until.localeCompare(a.until));
  return longest && `paused ${describeEnd(longest)}${longest.reason ? ` (${longest.reason})` : ''}`;
}

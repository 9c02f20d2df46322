import * as z from 'zod';
import { onFirstUse } from '../../common/collections.js';
import { type ObjectRef, objectKey } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import type { Settings } from '../../policy/settings.js';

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
    until: z.string(),
    reason: z.string().optional(),
    /** Who ran the command. */
    user: z.string().optional(),
  }),
);

export type Pause = z.infer<ReturnType<typeof pauseSchema>>;

export type ActivePause = Readonly<Omit<Pause, 'at'> & { source: 'pause' | 'window' }>;

/** Returns the pauses that have not expired. */
export function unexpired(pauses: readonly Pause[], now: number): Pause[] {
  return pauses.filter(({ until }) => Date.parse(until) > now);
}

/** Checks whether two pauses cover the same object, or both cover the whole release. */
export function sameScope(one: ObjectRef | undefined, other: ObjectRef | undefined): boolean {
  return (one && objectKey(one)) === (other && objectKey(other));
}

/** Returns the pauses and no-heal windows that are in force. */
export function activePauses(pauses: readonly Pause[], { windows }: Settings, now: number): ActivePause[] {
  const open = windows.flatMap((window): ActivePause[] => {
    const { from, until } = window.spanAt(now);
    return from <= now ? [{ until: formatTime(until), reason: window.label, source: 'window' }] : [];
  });
  const set = unexpired(pauses, now).map(
    ({ object, until, reason, user }): ActivePause => ({ object, until, reason, user, source: 'pause' }),
  );
  return [...set, ...open];
}

/** Returns the next time at which a pause expires, or a window opens or closes. */
export function nextChange(pauses: readonly Pause[], { windows }: Settings, now: number): number {
  const edges = windows.map((window) => window.spanAt(now)).map(({ from, until }) => (from > now ? from : until));
  return Math.min(...edges, ...unexpired(pauses, now).map(({ until }) => Date.parse(until)));
}

/** Describes the longest pause that covers an object, if there is one. */
export function pauseOn(active: readonly ActivePause[], ref: ObjectRef): string | undefined {
  const [longest] = active
    .filter(({ object }) => !object || sameScope(object, ref))
    .sort((a, b) => b.until.localeCompare(a.until));
  return longest && `paused until ${longest.until}${longest.reason ? ` (${longest.reason})` : ''}`;
}

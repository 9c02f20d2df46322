import * as z from 'zod';
import { onFirstUse } from '../../util/collections.js';
import { type Pause, refSchema, sameScope } from './pauses.js';

export const commandSchema = onFirstUse(() =>
  z.object({
    /** Counts the release's pauses, resumes, undos and heals by command. */
    serial: z.number(),
    event: z.enum(['paused', 'resumed', 'undone']),
    at: z.string(),
    /** Who ran it, as the API server told the client. */
    user: z.string().optional(),
    /** Absent for the whole release. */
    object: refSchema().optional(),
    until: z.string().optional(),
    reason: z.string().optional(),
    /** The heal that was undone. */
    id: z.number().optional(),
  }),
);

export type Command = z.infer<ReturnType<typeof commandSchema>>;

/** A command, or an end of a pause that no command records: it `expired`, or was `removed` from the state otherwise. */
export type Happening = Omit<Command, 'serial'> & { readonly cause?: 'expired' | 'removed' };

const isSame = (one: Pause, other: Pause): boolean =>
  sameScope(one.object, other.object) && one.at === other.at && one.until === other.until;

/** What led from the pauses `before` to those `after`, oldest first. An older Keelson leaves no `commands`. */
export function replay(
  before: readonly Pause[],
  commands: readonly Command[],
  after: readonly Pause[],
  now: string,
): Happening[] {
  const happenings: Happening[] = [];
  const known = [...before];
  let inForce = [...before];
  const expire = (time: string): void => {
    const over = inForce.filter(({ until }) => Date.parse(until) <= Date.parse(time));
    for (const { object, until } of over) happenings.push({ event: 'resumed', at: until, object, cause: 'expired' });
    inForce = inForce.filter((pause) => !over.includes(pause));
  };
  const apply = (happening: Happening): void => {
    const { event, object, at, until } = happening;
    expire(at);
    happenings.push(happening);
    if (event !== 'undone') inForce = inForce.filter((pause) => !sameScope(pause.object, object));
    if (event !== 'paused' || until === undefined) return;
    inForce.push({ object, at, until });
    known.push({ object, at, until });
  };
  for (const { serial: _serial, ...command } of commands) apply(command);
  for (const pause of after) if (!known.some((one) => isSame(one, pause))) apply({ event: 'paused', ...pause });
  expire(now);
  const removed = inForce.filter((pause) => !after.some((one) => isSame(one, pause)));
  return [
    ...happenings,
    ...removed.map(({ object }): Happening => ({ event: 'resumed', at: now, object, cause: 'removed' })),
  ];
}

import * as z from 'zod';
import { onFirstUse } from '../../common/collections.js';
import { parsePointer } from '../../common/field-path.js';
import { entriesOf, isObject, type Json, type JsonObject, objectAt } from '../../common/json.js';
import { isSecret, refOf } from '../../common/object.js';
import { type Pause, pauseKey, refSchema, sameScope } from './pauses.js';

const NAMED_CHANGES = 3;

/** Returns a list schema that throws at the first bad item. `z.array` would describe every one, at a kilobyte each. */
export function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(z.unknown()).transform((items) => items.map((one) => item.parse(one)));
}

// These schemas define one entry of the journal. `state-format.ts` says where entries are stored.

const json = onFirstUse(() => z.custom<Json>().optional());
const changeSchema = onFirstUse(() =>
  z.object({
    path: z.string(),
    field: z.string(),
    type: z.enum(['changed', 'added', 'removed', 'reordered', 'missing']),
    expected: json(),
    actual: json(),
    /** Long values are kept only in `overwritten`. */
    abridged: z.boolean().optional(),
    by: z.string().optional(),
    user: z.string().optional(),
    at: z.string().optional(),
  }),
);
export const entrySchema = onFirstUse(() =>
  z.object({
    at: z.string(),
    revision: z.number(),
    object: refSchema(),
    /** The one `overwritten` of a `delete` has an empty path, and holds the whole object. */
    action: z.enum(['update', 'create', 'recreate', 'delete']),
    /** True if Keelson wrote nothing, and it was Helm's `revision` that overwrote the changes. */
    wiped: z.boolean().optional(),
    /** False until the write is known to have happened. */
    confirmed: z.boolean(),
    /** The user that the write impersonated. */
    actAs: z.string().optional(),
    /** True if a person ran the heal, who is `healedBy` if the server said so. Once confirmed, it has a command's `serial`. */
    manual: z.boolean().optional(),
    healedBy: z.string().optional(),
    serial: z.number().optional(),
    undoneAt: z.string().optional(),
    undoneBy: z.string().optional(),
    /** The fields that a take-back has left healed, since their changes were risks, or no pod had run on them. */
    stillHealed: listOf(z.string()).optional(),
    changes: listOf(changeSchema()),
    overwritten: listOf(
      z.object({
        path: listOf(z.union([z.string(), z.object({ name: z.string() })])).readonly(),
        before: json(),
        after: z.string(),
      }),
    ),
  }),
);

export type Change = z.infer<ReturnType<typeof changeSchema>>;
export type JournalEntry = z.infer<ReturnType<typeof entrySchema>>;
export type NumberedEntry = JournalEntry & { readonly id: number };

// A list of the journal holds each entry in one of the following forms, from the fullest to the smallest.

/**
 * An entry in a list of the journal. Its `overwritten` holds only the Secret values that masking needs, and the name
 * of a deleted object. An undo reads the whole entry with `StateStore.entry`.
 */
export type ListedEntry = NumberedEntry & {
  /** How many of its changes are left out, because the journal is too large to list whole. */
  readonly omittedChanges?: number;
};

function isSecretData(entry: JournalEntry, { path }: Change): boolean {
  return isSecret(entry.object) && /^\/data(\/|$)/.test(path);
}

/** Leaves out what was overwritten, apart from Secret values. Each of those goes through `keep`. */
export function listed(entry: ListedEntry, keep: (encoded: string) => string): ListedEntry {
  const data = (value: Json | undefined): Json | undefined => {
    if (isObject(value)) return Object.fromEntries(entriesOf(value).map(([key, inner]) => [key, data(inner)]));
    if (value === undefined) return undefined;
    return typeof value === 'string' ? keep(value) : null;
  };
  const overwritten = entry.overwritten.flatMap(({ path, before }) => {
    if (path.length > 0)
      return isSecret(entry.object) && path[0] === 'data' ? { path, before: data(before), after: '' } : [];
    const { apiVersion, kind, namespace, name } = refOf(objectAt(before));
    const secret = isSecret(entry.object) ? data(objectAt(before, 'data')) : undefined;
    return { path, before: { apiVersion, kind, metadata: { namespace, name }, data: secret }, after: '' };
  });
  const changes = entry.changes.map((change) =>
    isSecretData(entry, change) ? { ...change, expected: data(change.expected), actual: data(change.actual) } : change,
  );
  return { ...entry, changes, overwritten };
}

/** Leaves out the changes' values. Secret values stay, since they are never shown, and others are masked by them. */
export function withoutValues(entry: ListedEntry): ListedEntry {
  const changes = entry.changes.map((change) => {
    const { expected, actual, ...rest } = change;
    const isBare = expected === undefined && actual === undefined;
    return isBare || isSecretData(entry, change) ? change : { ...rest, abridged: true };
  });
  return { ...entry, changes };
}

/** Returns the Secret values that these entries hold, each as a Secret's `data`. */
export function secretDataIn(entries: readonly JournalEntry[]): JsonObject[] {
  const dataOf = (key: unknown, value?: Json): JsonObject => ({ [typeof key === 'string' ? key : '']: value });
  return entries
    .filter(({ object }) => isSecret(object))
    .flatMap(({ changes, overwritten, wiped }) => [
      ...changes
        .filter(({ path }) => path.startsWith('/data'))
        // A wiped value is not in `overwritten` if it cannot be put back.
        .flatMap(({ path, expected, actual }) =>
          (wiped ? [expected, actual] : [expected]).map((value) => dataOf(parsePointer(path)[1], value)),
        ),
      ...overwritten.filter(({ path }) => path[0] === 'data').map(({ path, before }) => dataOf(path[1], before)),
      ...overwritten.filter(({ path }) => path.length === 0).map(({ before }) => objectAt(before, 'data')),
    ]);
}

/** Keeps the first few changes, and counts the rest. */
export function withFewChanges(entry: ListedEntry): ListedEntry {
  const omittedChanges = entry.changes.length - NAMED_CHANGES;
  return omittedChanges > 0 ? { ...entry, changes: entry.changes.slice(0, NAMED_CHANGES), omittedChanges } : entry;
}

export const commandSchema = onFirstUse(() =>
  z.object({
    /** Counts the release's pauses, resumes, undos and heals by command. */
    serial: z.number(),
    event: z.enum(['paused', 'resumed', 'undone', 'taken-back']),
    at: z.string(),
    /** Who ran it, according to the API server. */
    user: z.string().optional(),
    /** Absent for the whole release. */
    object: refSchema().optional(),
    until: z.string().optional(),
    untilAdopted: z.boolean().optional(),
    /** The revision that ended a pause by adopting its changes. */
    adoptedBy: z.number().optional(),
    reason: z.string().optional(),
    /** The heal that was undone or taken back. */
    id: z.number().optional(),
  }),
);

export type Command = z.infer<ReturnType<typeof commandSchema>>;

/** A command, or an end of a pause that no command records: it `expired`, or was `removed` from the state otherwise. */
export type CommandEvent = Omit<Command, 'serial'> & { readonly cause?: 'expired' | 'removed' };

const isSame = (one: Pause, other: Pause): boolean => pauseKey(one) === pauseKey(other);

/** Returns the command that sets a pause. */
export function pausedCommand({ revision: _revision, reminded: _reminded, ...pause }: Pause): Omit<Command, 'serial'> {
  return { event: 'paused', ...pause };
}

/**
 * Returns the events that led from the pauses `before` to those `after`, oldest first. A pause may have no command,
 * since an older Keelson recorded none.
 */
export function replayCommands(
  before: readonly Pause[],
  commands: readonly Command[],
  after: readonly Pause[],
  now: string,
): CommandEvent[] {
  const events: CommandEvent[] = [];
  const known = [...before];
  let inForce = [...before];
  const expire = (time: string): void => {
    const over = inForce.filter(({ until }) => Date.parse(until) <= Date.parse(time));
    for (const { object, until } of over) events.push({ event: 'resumed', at: until, object, cause: 'expired' });
    inForce = inForce.filter((pause) => !over.includes(pause));
  };
  const apply = (command: CommandEvent): void => {
    const { event, object, at, until } = command;
    expire(at);
    events.push(command);
    if (event === 'paused' || event === 'resumed')
      inForce = inForce.filter((pause) => !sameScope(pause.object, object));
    if (event !== 'paused' || until === undefined) return;
    inForce.push({ object, at, until });
    known.push({ object, at, until });
  };
  for (const { serial: _serial, ...command } of commands) apply(command);
  for (const pause of after) if (!known.some((one) => isSame(one, pause))) apply(pausedCommand(pause));
  expire(now);
  const removed = inForce.filter((pause) => !after.some((one) => isSame(one, pause)));
  for (const { object } of removed) events.push({ event: 'resumed', at: now, object, cause: 'removed' });
  return events;
}

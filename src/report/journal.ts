import { mayBeSecret } from '../engine/inspect/may-show-secret.js';
import { type Happening, replay } from '../engine/state/commands.js';
import type { Change, JournalEntry, NumberedEntry } from '../engine/state/journal-format.js';
import type { Records } from '../engine/state/journal-listing.js';
import type { ListedEntry } from '../engine/state/listed-entry.js';
import { type Json, type JsonObject, objectAt } from '../manifest/json.js';
import { isSecret, type ObjectRef } from '../manifest/object.js';
import { parsePointer } from '../manifest/pointer.js';
import type { Redactor } from './redact.js';
import type { ReportedChange } from './report.js';
import { HIDDEN } from './spans.js';

export interface HistoryEntry extends Readonly<Omit<ListedEntry, 'actAs' | 'serial' | 'changes' | 'overwritten'>> {
  /** `actual` is what was overwritten, and `by` whose change that was. */
  readonly changes: readonly ReportedChange[];
}

/** A pause, a resume or an undo. */
export interface HistoryEvent {
  readonly time: string;
  readonly event: 'paused' | 'resumed' | 'undone';
  /** Absent for the whole release. */
  readonly object?: ObjectRef;
  /** Who ran the command. */
  readonly user?: string;
  readonly until?: string;
  readonly reason?: string;
  /** The heal that was undone. */
  readonly id?: number;
}

const ENDINGS = { expired: 'the pause expired', removed: 'the pause was removed, and no command was recorded' };

/** The Secret values that these entries hold, each as a Secret's `data`. */
export function secretDataIn(entries: readonly JournalEntry[]): JsonObject[] {
  const dataOf = (key: unknown, value: Json | undefined): JsonObject => ({
    [typeof key === 'string' ? key : '']: value,
  });
  return entries
    .filter(({ object }) => isSecret(object))
    .flatMap(({ changes, overwritten }) => [
      ...changes
        .filter(({ path }) => path.startsWith('/data'))
        .map(({ path, expected }) => dataOf(parsePointer(path)[1], expected)),
      ...overwritten.filter(({ path }) => path[0] === 'data').map(({ path, before }) => dataOf(path[1], before)),
      ...overwritten.filter(({ path }) => path.length === 0).map(({ before }) => objectAt(before, 'data')),
    ]);
}

/**
 * Without `secretsKnown` any value may be one of a Secret that its revision had, so none is shown. Neither is a text
 * while the Secrets of earlier revisions have not been read.
 */
export function showEntry(entry: NumberedEntry, redactor: Redactor, secretsKnown: boolean): HistoryEntry {
  const { overwritten: _values, actAs: _account, serial: _serial, changes, ...rest } = entry;
  redactor.learnFromChanges(entry.object, changes, entry.overwritten);
  const isSafe = (value: Json): boolean =>
    secretsKnown && (redactor.unknownRevisions.length === 0 || !mayBeSecret(value));
  const hide = (value: Json | undefined): Json | undefined => (value === undefined || isSafe(value) ? value : HIDDEN);
  const shown = ({ expected, actual, ...change }: Change): ReportedChange =>
    redactor.change(entry.object, {
      ...change,
      expected: hide(expected),
      actual: change.abridged ? '(too long to show)' : hide(actual),
    });
  return { ...rest, changes: changes.map(shown) };
}

export function showHappening({ at, cause, reason, ...rest }: Happening, redactor: Redactor): HistoryEvent {
  return { time: at, ...rest, reason: cause ? ENDINGS[cause] : reason && redactor.reason(reason) };
}

/** All the pauses, resumes and undos that a release's records tell of, newest first. */
export function eventsIn({ commands, pauses, entries }: Records, redactor: Redactor, now: string): HistoryEvent[] {
  // When a pause was removed without a record, nobody knows.
  const replayed = replay([], commands, pauses, now).filter(({ cause }) => cause !== 'removed');
  const recorded = new Set(commands.map(({ id }) => id));
  const undos = entries.flatMap(({ id, object, undoneAt, undoneBy }): Happening[] =>
    undoneAt && !recorded.has(id) ? [{ event: 'undone', at: undoneAt, object, user: undoneBy, id }] : [],
  );
  return [...replayed, ...undos]
    .sort((a, b) => a.at.localeCompare(b.at))
    .reverse()
    .map((happening) => showHappening(happening, redactor));
}

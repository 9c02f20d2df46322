import { mayBeSecret } from '../engine/inspect/may-show-secret.js';
import { type Happening, replay } from '../engine/state/commands.js';
import type { Change, ListedEntry, NumberedEntry } from '../engine/state/journal-format.js';
import type { Records } from '../engine/state/journal-listing.js';
import type { Json } from '../manifest/json.js';
import type { ObjectRef } from '../manifest/object.js';
import { type Redactor, TOO_LONG } from './redact.js';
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

/**
 * Masks a journal entry for output. Without `secretsKnown` any value may be one of a Secret that its revision had, so
 * none is shown. Neither is a text while the Secrets of earlier revisions have not been read.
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
      actual: change.abridged ? TOO_LONG : hide(actual),
    });
  return { ...rest, changes: changes.map(shown) };
}

/** Masks a pause, a resume or an undo for output. */
export function showHappening({ at, cause, reason, ...rest }: Happening, redactor: Redactor): HistoryEvent {
  return { time: at, ...rest, reason: cause ? ENDINGS[cause] : reason && redactor.reason(reason) };
}

/** Lists all the pauses, resumes and undos in a release's records, newest first. */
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

import picocolors from 'picocolors';
import type { Json } from '../common/json.js';
import { describeRef, type ObjectRef } from '../common/object.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import { mayBeSecret } from '../release/inspect/inspection.js';
import {
  type Change,
  type CommandEvent,
  type ListedEntry,
  type NumberedEntry,
  replayCommands,
} from '../release/state/journal-format.js';
import type { Records } from '../release/state/journal-listing.js';
import { describeAdoption, describeEnd } from '../release/state/pauses.js';
import { type Redactor, TOO_LONG } from './masking/redactor.js';
import { HIDDEN } from './masking/secret-finder.js';
import { count, plain } from './plain-text.js';
import type { ReportedChange } from './report.js';
import { type RevisionReport, revisionLines } from './revisions.js';
import { changeLines, legend, type Palette, paragraphs } from './text.js';

export interface HistoryEntry
  extends Readonly<Omit<ListedEntry, 'actAs' | 'serial' | 'stillHealed' | 'changes' | 'overwritten'>> {
  /** `actual` is what was overwritten, and `by` whose change that was. */
  readonly changes: readonly ReportedChange[];
}

/** A pause, a resume, an undo or a take-back. */
export interface HistoryEvent {
  readonly time: string;
  readonly event: 'paused' | 'resumed' | 'undone' | 'taken-back';
  /** Absent for the whole release. */
  readonly object?: ObjectRef;
  /** Who ran the command. */
  readonly user?: string;
  readonly until?: string;
  /** True if the pause ends before `until` once a revision adopts its changes. */
  readonly untilAdopted?: boolean;
  readonly reason?: string;
  /** The heal that was undone or taken back. */
  readonly id?: number;
  /** True if `id` is no heal, but a change that an upgrade had wiped. */
  readonly wiped?: boolean;
}

export interface HistoryFilter {
  /** Only what happened within this many milliseconds. */
  readonly sinceMs?: number;
  /** Only what happened at this time or later, and before that one. */
  readonly since?: Date;
  readonly until?: Date;
  /** A glob for who made a change or a revision, or ran a command. */
  readonly user?: string;
}

export interface History {
  readonly name: string;
  readonly namespace: string;
  /** Newest first, as `events` are. */
  readonly entries: readonly HistoryEntry[];
  readonly events: readonly HistoryEvent[];
  /** What each of Helm's stored revisions changed, newest first. */
  readonly revisions: readonly RevisionReport[];
  /** The entries before this id were dropped when the journal was full. */
  readonly droppedBefore?: number;
}

type WithRelease<Item> = Item & { readonly release: ReleaseId };

/** A line of an audit log. A revision's values are among its `changes`, and any risk is in its `reason`. */
export interface LoggedEvent extends WithRelease<Pick<HistoryEvent, 'time' | 'object' | 'user' | 'until' | 'reason'>> {
  readonly event: string;
  readonly cluster?: string;
  readonly changes: readonly ReportedChange[];
  readonly id?: string;
  readonly revision?: number;
  readonly atStart?: boolean;
  /** True if it is no line, but one of the records in the line of an uninstall. */
  readonly fromJournal?: boolean;
}

/** The history of several releases, newest first. */
export interface CombinedHistory {
  readonly entries: readonly WithRelease<HistoryEntry>[];
  readonly events: readonly WithRelease<HistoryEvent>[];
  readonly revisions: readonly WithRelease<RevisionReport>[];
  /** With audit logs, their lines that say more than the lists above. */
  readonly logged?: readonly LoggedEvent[];
  /** Where entries were dropped, or values are hidden. */
  readonly warnings: readonly string[];
  /** What could not be read. */
  readonly errors: readonly string[];
}

const ACTIONS = {
  update: 'restored',
  create: 'created again',
  recreate: 'replaced',
  delete: 'deleted as a stray',
} as const;

const PAUSE_ENDINGS = { expired: 'the pause expired', removed: 'the pause was removed, and no command was recorded' };

/**
 * Masks a journal entry for output. Without `secretsKnown` any value may be one of a Secret that its revision had, so
 * none is shown. Neither is a text while the Secrets of earlier revisions have not been read.
 */
export function showEntry(entry: NumberedEntry, redactor: Redactor, secretsKnown: boolean): HistoryEntry {
  const { overwritten: _values, actAs: _account, serial: _serial, stillHealed: _risks, changes, ...rest } = entry;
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

/** Masks a pause, a resume or an undo for output. `entries` are those of the journal. */
export function showCommandEvent(
  { at, cause, reason, adoptedBy, ...rest }: CommandEvent,
  redactor: Redactor,
  entries: readonly NumberedEntry[],
): HistoryEvent {
  if (adoptedBy !== undefined) return { time: at, ...rest, reason: describeAdoption(adoptedBy) };
  if (rest.id !== undefined && entries.some(({ id, wiped }) => wiped && id === rest.id))
    return { time: at, ...rest, wiped: true };
  if (cause) return { time: at, ...rest, reason: PAUSE_ENDINGS[cause] };
  // The reason for a take-back is Keelson's own sentence, and no person's words.
  return { time: at, ...rest, reason: reason && redactor[rest.event === 'taken-back' ? 'message' : 'reason'](reason) };
}

/** Lists all the pauses, resumes and undos in a release's records, newest first. */
export function eventsIn({ commands, pauses, entries }: Records, redactor: Redactor, now: string): HistoryEvent[] {
  // A pause that was removed without a record has no time, so it cannot be listed.
  const replayed = replayCommands([], commands, pauses, now).filter(({ cause }) => cause !== 'removed');
  const recorded = new Set(commands.map(({ id }) => id));
  const undos = entries.flatMap(({ id, object, undoneAt, undoneBy }): CommandEvent[] =>
    undoneAt && !recorded.has(id) ? [{ event: 'undone', at: undoneAt, object, user: undoneBy, id }] : [],
  );
  return [...replayed, ...undos]
    .sort((a, b) => a.at.localeCompare(b.at))
    .reverse()
    .map((event) => showCommandEvent(event, redactor, entries));
}

/** A history that a program has saved or built may lack these lists. */
type Saved<Whole> = Omit<Whole, 'events' | 'revisions'> & Partial<Whole>;

/** Renders the history of one or more releases for a terminal. `filtered` says that a filter was applied to it. */
export function renderHistory(
  history: Saved<History> | Saved<CombinedHistory>,
  { color = false, filtered = false }: { readonly color?: boolean; readonly filtered?: boolean } = {},
): string {
  const colors = picocolors.createColors(color);
  const { entries, events = [], revisions = [] } = history;
  const logged = ('logged' in history && history.logged) || [];
  const timeline = [
    ...events.map((event) => ({ time: event.time, lines: [eventLine(event, colors)] })),
    ...entries.map((entry) => ({ time: entry.at, lines: entryLines(entry, colors) })),
    ...revisions.map((one) => ({ time: one.at, lines: revisionLines(one, releasePrefix(one), colors) })),
    ...logged.map((one) => ({ time: one.time, lines: loggedLines(one, colors) })),
  ].sort((a, b) => b.time.localeCompare(a.time));
  const none = filtered ? 'No heal matches' : 'Nothing has been healed';
  return paragraphs([
    entries.length > 0
      ? [legend(entries.some(({ wiped }) => wiped) ? 'written' : 'restored', 'overwritten', colors)]
      : [],
    ...timeline.map(({ lines }) => lines),
    'name' in history ? [closingOfRelease(history, none)] : closingOfSeveral(history, none),
  ]);
}

function releasePrefix(item: object & { readonly release?: ReleaseId }): string {
  return item.release ? `${plain(releaseKey(item.release))} ` : '';
}

function loggedLines(line: LoggedEvent, colors: Palette): string[] {
  const { time, event, object, revision, cluster, user, reason, changes } = line;
  const what = [
    event,
    object && describeRef(object),
    revision && `revision ${revision}`,
    cluster && `on ${cluster}`,
    user && `by ${user}`,
  ];
  const heading = plain(`${what.filter(Boolean).join(' ')}${reason ? `: ${reason}` : ''}`);
  return [
    `${colors.bold(plain(time))} ${releasePrefix(line)}${heading}`,
    ...changes.flatMap((change) => changeLines(change, colors)),
  ];
}

function entryLines(entry: HistoryEntry, colors: Palette): string[] {
  const { id, at, revision, object, action, confirmed, undoneAt, healedBy, changes } = entry;
  const remark = undoneAt ? `, undone at ${undoneAt}` : confirmed ? '' : ', unconfirmed';
  const what = entry.wiped
    ? 'wiped by an upgrade or rollback'
    : plain(`${ACTIONS[action]}${healedBy ? ` by ${healedBy}` : ''}`);
  const title = `${releasePrefix(entry)}${colors.bold(`#${id}`)} ${plain(at)} ${colors.bold(plain(describeRef(object)))} ${what} ${colors.dim(plain(`(revision ${revision}${remark})`))}`;
  const lines = changes.flatMap((change) => {
    if (action === 'delete')
      return [`    ${colors.dim(plain(`made by ${change.by ?? 'an unknown client'} at ${change.at}`))}`];
    if (change.type !== 'missing') return changeLines(change, colors);
    return change.user ? [`    ${colors.dim(plain(`deleted by ${change.user}`))}`] : [];
  });
  const more = entry.omittedChanges ? [`    ${colors.dim(`and ${count(entry.omittedChanges, 'more change')}`)}`] : [];
  return [title, ...lines, ...more];
}

function eventLine(command: HistoryEvent, colors: Palette): string {
  const { time, event, object, user, until, untilAdopted, reason, id, wiped } = command;
  const what = `${id === undefined ? '' : `${wiped ? 'wipe' : 'heal'} #${id} `}${event.replace('-', ' ')}${user ? ` by ${user}` : ''}${until ? ` ${describeEnd({ until, untilAdopted })}` : ''}${reason ? `: ${reason}` : ''}`;
  return `${releasePrefix(command)}${plain(time)} ${colors.bold(plain(object ? describeRef(object) : 'The release'))} ${plain(what)}`;
}

function countEntries(entries: readonly HistoryEntry[]): string {
  const wipes = entries.filter(({ wiped }) => wiped).length;
  const heals = entries.length - wipes;
  return [heals > 0 && count(heals, 'heal'), wipes > 0 && count(wipes, 'wipe')].filter(Boolean).join(' and ');
}

function closingOfRelease({ name, namespace, entries, droppedBefore }: Saved<History>, none: string): string {
  const dropped = droppedBefore ? ` Those before #${droppedBefore} were dropped when the journal was full.` : '';
  return entries.length > 0
    ? `${countEntries(entries)}.${dropped} To put a change back: keelson undo ${name} ID -n ${namespace}`
    : `${none} in ${namespace}/${name}.${dropped}`;
}

function closingOfSeveral({ entries, warnings, errors }: Saved<CombinedHistory>, none: string): string[] {
  return [
    ...warnings.map((warning) => `warning: ${plain(warning)}`),
    ...errors.map((error) => `error: ${plain(error)}`),
    entries.length > 0
      ? `${countEntries(entries)}. To put a change back: keelson undo RELEASE ID -n NAMESPACE`
      : `${none}${errors.length > 0 ? ' in what could be read' : ''}.`,
  ];
}

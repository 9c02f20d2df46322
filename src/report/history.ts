import picocolors from 'picocolors';
import type { ListedEntry } from '../engine/state/listed-entry.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import { describeRef } from '../manifest/object.js';
import { matchesGlob } from '../util/glob.js';
import type { HistoryEntry, HistoryEvent } from './journal.js';
import { count, plain } from './plain-text.js';
import { changeLines } from './text.js';

export interface HistoryFilter {
  /** Only what happened within this many milliseconds. */
  readonly sinceMs?: number;
  /** A glob for who made a change or ran a command. */
  readonly user?: string;
}

export interface History {
  readonly name: string;
  readonly namespace: string;
  /** Newest first, as `events` are. */
  readonly entries: readonly HistoryEntry[];
  readonly events: readonly HistoryEvent[];
  /** The entries before this id were dropped when the journal was full. */
  readonly droppedBefore?: number;
}

type Placed<Item> = Item & { readonly release: ReleaseId };

/** The history of several releases, newest first. */
export interface CombinedHistory {
  readonly entries: readonly Placed<HistoryEntry>[];
  readonly events: readonly Placed<HistoryEvent>[];
  /** Where entries were dropped, or values are hidden. */
  readonly warnings: readonly string[];
  /** What could not be read. */
  readonly errors: readonly string[];
}

type Palette = ReturnType<typeof picocolors.createColors>;
type Items = Readonly<{ entries: readonly HistoryEntry[]; events: readonly HistoryEvent[] }>;

const DEEDS = {
  update: 'restored',
  create: 'created again',
  recreate: 'replaced',
  delete: 'deleted as a stray',
} as const;

/** The tests for what a filter lets through. A time that cannot be read passes. */
export function matching({ sinceMs = Number.POSITIVE_INFINITY, user: glob }: HistoryFilter, now: number) {
  // Records have whole seconds.
  const from = Math.floor((now - sinceMs) / 1000) * 1000;
  const passes = (time: string, users: readonly (string | undefined)[]): boolean =>
    !(Date.parse(time) < from) &&
    (glob === undefined || users.some((user) => user !== undefined && matchesGlob(glob, user)));
  return {
    entry: ({ at, healedBy, changes }: ListedEntry): boolean =>
      passes(at, [healedBy, ...changes.map(({ user }) => user)]),
    event: ({ time, user }: HistoryEvent): boolean => passes(time, [user]),
  };
}

function whereIs(item: { readonly object?: unknown; readonly release?: ReleaseId }): string {
  return item.release ? `${plain(releaseKey(item.release))} ` : '';
}

function entryBlock(entry: HistoryEntry, colors: Palette): string {
  const { id, at, revision, object, action, confirmed, undoneAt, healedBy, changes } = entry;
  const remark = undoneAt ? `, undone at ${undoneAt}` : confirmed ? '' : ', unconfirmed';
  const deed = plain(`${DEEDS[action]}${healedBy ? ` by ${healedBy}` : ''}`);
  const title = `${whereIs(entry)}${colors.bold(`#${id}`)} ${plain(at)} ${colors.bold(plain(describeRef(object)))} ${deed} ${colors.dim(plain(`(revision ${revision}${remark})`))}`;
  const lines = changes.flatMap((change) => {
    if (action === 'delete')
      return [`    ${colors.dim(plain(`made by ${change.by ?? 'an unknown client'} at ${change.at}`))}`];
    if (change.type !== 'missing') return changeLines(change, colors);
    return change.user ? [`    ${colors.dim(plain(`deleted by ${change.user}`))}`] : [];
  });
  const more = entry.omittedChanges ? [`    ${colors.dim(`and ${count(entry.omittedChanges, 'more change')}`)}`] : [];
  return [title, ...lines, ...more].join('\n');
}

function eventBlock(happened: HistoryEvent, colors: Palette): string {
  const { time, event, object, user, until, reason, id } = happened;
  const deed = `${id === undefined ? '' : `heal #${id} `}${event}${user ? ` by ${user}` : ''}${until ? ` until ${until}` : ''}${reason ? `: ${reason}` : ''}`;
  return `${whereIs(happened)}${plain(time)} ${colors.bold(plain(object ? describeRef(object) : 'The release'))} ${plain(deed)}`;
}

function timeline({ entries, events }: Items, color: boolean): string[] {
  const colors = picocolors.createColors(color);
  const blocks = [
    ...events.map((event) => ({ time: event.time, text: eventBlock(event, colors) })),
    ...entries.map((entry) => ({ time: entry.at, text: entryBlock(entry, colors) })),
  ].sort((a, b) => b.time.localeCompare(a.time));
  const legend = entries.length > 0 ? [`${colors.red('- restored')}  ${colors.green('+ overwritten')}`] : [];
  return [...legend, ...blocks.map(({ text }) => text)];
}

/** `filtered` says that a filter may have left things out. */
export function renderHistory(
  history: (Omit<History, 'events'> & Partial<History>) | CombinedHistory,
  { color = false, filtered = false }: { readonly color?: boolean; readonly filtered?: boolean } = {},
): string {
  const { entries, events = [] } = history;
  const blocks = timeline({ entries, events }, color);
  const heals = count(entries.length, 'heal');
  const none = filtered ? 'No heal matches' : 'Nothing has been healed';
  if ('name' in history) {
    const { name, namespace, droppedBefore } = history;
    const dropped = droppedBefore ? ` Those before #${droppedBefore} were dropped when the journal was full.` : '';
    const closing =
      entries.length > 0
        ? `${heals}.${dropped} To put a change back: keelson undo ${name} ID -n ${namespace}`
        : `${none} in ${namespace}/${name}.${dropped}`;
    return `${[...blocks, closing].join('\n\n')}\n`;
  }
  const { warnings, errors } = history;
  const closing =
    entries.length > 0
      ? `${heals}. To put a change back: keelson undo RELEASE ID -n NAMESPACE`
      : `${none}${errors.length > 0 ? ' in what could be read' : ''}.`;
  const remarks = [...warnings.map((one) => `warning: ${plain(one)}`), ...errors.map((one) => `error: ${plain(one)}`)];
  return `${[...blocks, [...remarks, closing].join('\n')].join('\n\n')}\n`;
}

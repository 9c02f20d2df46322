import picocolors from 'picocolors';
import type { NumberedEntry } from '../engine/state/state-format.js';
import { describeRef } from '../manifest/object.js';
import { count, plain } from './plain-text.js';
import type { ReportedChange } from './report.js';
import { changeLines } from './text.js';

export interface HistoryEntry extends Readonly<Omit<NumberedEntry, 'actAs' | 'changes' | 'overwritten'>> {
  /** `actual` is what was overwritten, and `by` whose change that was. */
  readonly changes: readonly ReportedChange[];
}

export interface History {
  readonly name: string;
  readonly namespace: string;
  /** Newest first. */
  readonly entries: readonly HistoryEntry[];
  /** The entries before this id were dropped when the journal was full. */
  readonly droppedBefore?: number;
}

const DEEDS = { update: 'restored', create: 'created again', recreate: 'replaced' } as const;

export function renderHistory(
  { name, namespace, entries, droppedBefore }: History,
  { color = false }: { readonly color?: boolean } = {},
): string {
  const colors = picocolors.createColors(color);
  if (entries.length === 0) return `Nothing has been healed in ${namespace}/${name}.\n`;
  const blocks = entries.map(({ id, at, revision, object, action, confirmed, undoneAt, changes }) => {
    const remark = undoneAt ? `, undone at ${undoneAt}` : confirmed ? '' : ', unconfirmed';
    const title = `${colors.bold(`#${id}`)} ${plain(at)} ${colors.bold(plain(describeRef(object)))} ${DEEDS[action]} ${colors.dim(plain(`(revision ${revision}${remark})`))}`;
    return [
      title,
      ...changes.filter(({ type }) => type !== 'missing').flatMap((change) => changeLines(change, colors)),
    ].join('\n');
  });
  const dropped = droppedBefore ? ` Those before #${droppedBefore} were dropped when the journal was full.` : '';
  const closing = `${count(entries.length, 'heal')}.${dropped} To put a change back: keelson undo ${name} ID -n ${namespace}`;
  return `${[`${colors.red('- restored')}  ${colors.green('+ overwritten')}`, ...blocks, closing].join('\n\n')}\n`;
}

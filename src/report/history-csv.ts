import { stringify } from 'csv-stringify/sync';
import { stringifyJson } from '../common/json-text.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import type { CombinedHistory, History, LoggedEvent } from './history.js';
import { plain } from './plain-text.js';
import type { ReportedChange, Shown } from './report.js';

const COLUMNS =
  'time namespace release cluster event user kind object field before after changedBy client reason'.split(' ');

type Row = Omit<LoggedEvent, 'changes'> & { readonly changes: readonly Partial<ReportedChange>[] };

/** Renders a history with one row for each change, newest first. A spreadsheet takes no cell for a formula. */
export function renderHistoryCsv(history: History | CombinedHistory): string {
  const releaseOf = (item: object & { readonly release?: ReleaseId }): ReleaseId =>
    item.release ?? ('name' in history ? history : { namespace: '', name: '' });
  const rows: Row[] = [
    ...history.entries.map((one): Row => {
      const { at: time, object, healedBy: user, changes, wiped } = one;
      return { time, release: releaseOf(one), event: wiped ? 'wiped' : 'healed', object, user, changes };
    }),
    ...history.events.map((one): Row => ({ ...one, id: undefined, release: releaseOf(one), changes: [] })),
    ...history.revisions.map((one): Row => {
      const facts = [`revision ${one.revision}`, one.action, one.byHand && 'by hand', one.unknown];
      const reason = [...facts, ...one.risks.map((risk) => `risk: ${risk.reason}`)].filter(Boolean).join('; ');
      const changes = one.values.map(({ field, before, after }) => ({ field, expected: before, actual: after }));
      return { time: one.at, release: releaseOf(one), event: 'released', user: one.user, reason, changes };
    }),
    ...(('logged' in history && history.logged) || []),
  ];
  const records = rows
    .sort((a, b) => b.time.localeCompare(a.time))
    .flatMap(({ time, release, cluster, event, user, object, reason, changes }) =>
      (changes.length > 0 ? changes : [{}]).map((change: Partial<ReportedChange>) =>
        [
          ...[time, release.namespace, release.name, cluster, event, user, object?.kind, object?.name, change.field],
          ...[change.expected, change.actual, change.user, change.by, reason],
        ].map(cell),
      ),
    );
  return stringify(records, { header: true, columns: COLUMNS, escape_formulas: true, quoted_match: /[;\t]/ });
}

function cell(value: Shown | string | undefined): string {
  return plain(typeof value === 'object' ? stringifyJson(value) : `${value ?? ''}`);
}

// Has the type of a revision in a release's history, and its wording.

import { describeRef, type ObjectRef } from '../common/object.js';
import type { Risk } from '../drift/risk/risk.js';
import type { ParsedRecord } from '../helm/record.js';
import { count, diffLines, plain } from './plain-text.js';
import { type Palette, paint, riskLine } from './text.js';
import type { ValueChange } from './value-changes.js';

/** An install can set hundreds of values. JSON has them all. */
const MOST_VALUES_IN_TEXT = 20;

type Chart = ParsedRecord['chart'];

/** What one of Helm's revisions changed, compared with the one before it. */
export interface RevisionReport {
  readonly revision: number;
  readonly at: string;
  readonly action: 'install' | 'upgrade' | 'rollback';
  /** Helm's status for it. */
  readonly status: string;
  /** Who ran Helm, where the webhook of `watch` saw that. */
  readonly user?: string;
  /** Where `user` is known, whether that was none of the release's deployers. */
  readonly byHand?: boolean;
  /** `before` is set if the revision before had another chart or version. A damaged revision has no chart. */
  readonly chart?: Chart & { readonly before?: Chart };
  /** The changes to the values that Helm was given. */
  readonly values: readonly ValueChange[];
  /** `field` is empty for an object that came or went. */
  readonly risks: readonly (Risk & { readonly object: ObjectRef; readonly field: string })[];
  /** Says why its changes are not known, if they are not. */
  readonly unknown?: string;
}

/** Says in one clause what a revision is, and who made it. */
export function describeRevision({ revision, action, status, user, byHand, chart }: RevisionReport): string {
  const outcome = ['deployed', 'superseded'].includes(status) ? '' : ` (${status})`;
  const author = user ? ` by ${user}${byHand ? ', who is no deployer' : ''}` : '';
  const before = chart?.before ? `, from ${chart.before.name} ${chart.before.version}` : '';
  return `revision ${revision}${outcome}: ${action}${author}${chart ? `, chart ${chart.name} ${chart.version}${before}` : ''}`;
}

/** Returns one line for each risk that a revision brought. */
export function describeRevisionRisks({ risks = [] }: Partial<RevisionReport>): string[] {
  return risks.map(({ object, field, reason }) => `${describeRef(object)}${field && ` ${field}`}: ${reason}`);
}

/** Renders a revision for a terminal. `prefix` names its release. */
export function revisionLines(report: RevisionReport, prefix: string, colors: Palette): string[] {
  const { at, values, unknown } = report;
  const more = values.length - MOST_VALUES_IN_TEXT;
  const details = [
    ...describeRevisionRisks(report).map((risk) => riskLine(risk, colors)),
    ...values
      .slice(0, MOST_VALUES_IN_TEXT)
      .flatMap(({ field, before, after }) => [
        colors.cyan(plain(field)),
        ...diffLines({ expected: before, actual: after }).map((line) => paint(line, colors)),
      ]),
    ...(more > 0 ? [colors.dim(`and ${count(more, 'more value')}, which -o json lists`)] : []),
    ...(unknown ? [colors.dim(plain(unknown))] : []),
  ];
  return [
    `${prefix}${plain(at)} ${colors.bold('Helm')} ${plain(describeRevision(report))}`,
    ...details.map((line) => `    ${line}`),
  ];
}

import picocolors from 'picocolors';
import { describeRef } from '../manifest/object.js';
import { type DiffLine, diffLines } from './diff-lines.js';
import { plain } from './plain-text.js';
import type { ObjectReport, ReleaseReport, Report, ReportedChange } from './report.js';
import {
  countRemarks,
  describeAuthor,
  describeHealing,
  describeRelease,
  describeRemark,
  describeState,
  describeSummary,
  isShown,
  isUneventful,
  releaseRemarks,
  shownRemarks,
} from './wording.js';

export interface TextOptions {
  readonly color?: boolean;
  readonly verbose?: boolean;
  /** Leaves the values out, for a result that follows a plan which showed them. */
  readonly outcomesOnly?: boolean;
}

export type Palette = ReturnType<typeof picocolors.createColors>;

export function renderText(report: Report, options: TextOptions = {}): string {
  const colors = picocolors.createColors(options.color ?? false);
  const { summary } = report;
  const blocks = report.releases
    .map((release) => releaseLines(release, options, colors))
    .filter((lines) => lines.length > 0);
  const hasValues =
    !options.outcomesOnly && report.releases.some(({ objects }) => objects.some(({ state }) => state === 'modified'));
  const legend = hasValues ? [`${colors.red('- release')}  ${colors.green('+ cluster')}`] : [];
  const concerns = summary.changes + summary.errors + summary.failedReleases + summary.conflictingObjects;
  const closing = [
    ...report.errors.map((error) => colors.red(`error: ${plain(error)}`)),
    colors.bold((concerns > 0 ? colors.yellow : colors.green)(describeSummary(summary))),
  ];
  return `${[legend, ...blocks, closing]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n')}\n`;
}

function releaseLines(release: ReleaseReport, options: TextOptions, colors: Palette): string[] {
  const verbose = options.verbose === true;
  const objects = release.objects.filter((object) => (options.outcomesOnly ? object.heal : isShown(object, verbose)));
  const remarks = verbose || options.outcomesOnly ? '' : countRemarks(release);
  if (!verbose && objects.length === 0 && !remarks && isUneventful(release)) return [];
  const tint = {
    'in-sync': colors.green,
    healed: colors.green,
    drifted: colors.yellow,
    held: colors.cyan,
    skipped: colors.dim,
    error: colors.red,
    failed: colors.red,
    checking: colors.cyan,
  }[release.state];
  return [
    `${colors.bold(plain(describeRelease(release)))} ${colors.dim(`revision ${release.revision}`)} ${tint(release.state.replace('-', ' '))}`,
    ...releaseRemarks(release).map((remark) => `  ${plain(remark)}`),
    ...release.errors.map((error) => `  ${colors.red(plain(error))}`),
    ...objects.flatMap((object) => objectLines(object, release, options, colors)),
    ...(remarks ? [colors.dim(`  Not drift: ${remarks}. --verbose lists them.`)] : []),
  ];
}

function objectLines(
  object: ObjectReport,
  release: ReleaseReport,
  { verbose = false, outcomesOnly }: TextOptions,
  colors: Palette,
): string[] {
  const title = colors.bold(
    plain(describeRef({ ...object, namespace: object.namespace === release.namespace ? undefined : object.namespace })),
  );
  const { heal } = object;
  const healing = heal && ('reason' in heal ? colors.red : colors.green)(plain(describeHealing(heal)));
  if (outcomesOnly) return [`  ${title} ${healing}`];
  const remarks = shownRemarks(object, verbose).flatMap(({ label, remark }) => [
    colors.dim(`    ${label} ${plain(describeRemark(remark))}`),
    ...(remark.cause === 'paused' ? diffLines(remark).map((line) => `    ${paint(line, colors)}`) : []),
  ]);
  return [
    `  ${title} ${(object.state === 'error' ? colors.red : colors.yellow)(describeState(object))}`,
    ...(object.error ? [`    ${plain(object.error)}`] : []),
    ...(['modified', 'foreign'].includes(object.state)
      ? object.changes.flatMap((change) => changeLines(change, colors))
      : []),
    ...remarks,
    ...(healing ? [`    => ${healing}`] : []),
  ];
}

export function changeLines(change: ReportedChange, colors: Palette): string[] {
  return [
    `    ${colors.cyan(plain(change.field))} ${colors.dim(plain(describeAuthor(change)))}`,
    ...diffLines(change).map((line) => `    ${paint(line, colors)}`),
  ];
}

function paint({ sign, text }: DiffLine, colors: Palette): string {
  if (sign === '@') return colors.dim(text);
  // Space at the end of a line is kept, since it may be the whole change.
  return { '-': colors.red, '+': colors.green, ' ': String }[sign](text === '' ? sign.trim() : `${sign} ${text}`);
}

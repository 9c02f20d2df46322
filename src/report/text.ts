import picocolors from 'picocolors';
import type { ObjectRef } from '../common/object.js';
import { type DiffLine, diffLines, plain } from './plain-text.js';
import {
  type ObjectReport,
  type OutsideReport,
  type ReleaseReport,
  type Report,
  type ReportedChange,
  type StrayReport,
  showsValues,
} from './report.js';
import {
  closingLine,
  describeAuthor,
  describeOutside,
  describePruning,
  describeRemark,
  describeRisks,
  describeStray,
  isAllClear,
  outlineObject,
  outlineRelease,
  shortRef,
} from './wording.js';

export interface TextOptions {
  readonly color?: boolean;
  readonly verbose?: boolean;
  /** Leaves the values out, for a result that follows a plan which showed them. */
  readonly outcomesOnly?: boolean;
}

export type Palette = ReturnType<typeof picocolors.createColors>;

/** Renders a report for a terminal. */
export function renderText(report: Report, options: TextOptions = {}): string {
  const colors = picocolors.createColors(options.color ?? false);
  const hasValues =
    !options.outcomesOnly && report.releases.some(({ objects }) => objects.some(({ state }) => state === 'modified'));
  return paragraphs([
    riskLines(report, colors),
    hasValues ? [legend('release', 'cluster', colors)] : [],
    ...report.releases.map((release) => releaseLines(release, options, colors)),
    [
      ...report.errors.map((error) => colors.red(`error: ${plain(error)}`)),
      colors.bold((isAllClear(report) ? colors.green : colors.yellow)(closingLine(report))),
    ],
  ]);
}

/** Joins groups of lines, with an empty line between them. Empty groups are left out. */
export function paragraphs(groups: readonly (readonly string[])[]): string {
  const texts = groups.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'));
  return `${texts.join('\n\n')}\n`;
}

/** Returns the line that explains what the minus and the plus stand for. */
export function legend(minus: string, plus: string, colors: Palette): string {
  return `${colors.red(`- ${minus}`)}  ${colors.green(`+ ${plus}`)}`;
}

/** Returns one line for each thing that weakens security. */
export function riskLines(report: Report, colors: Palette): string[] {
  return describeRisks(report).map((risk) => riskLine(risk, colors));
}

/** Marks the description of a risk. */
export function riskLine(risk: string, colors: Palette): string {
  return `${colors.bold(colors.red('RISK'))} ${plain(risk)}`;
}

function releaseLines(release: ReleaseReport, options: TextOptions, colors: Palette): string[] {
  const outline = outlineRelease(release, options.verbose === true, options.outcomesOnly);
  if (!outline) return [];
  const tint = {
    'in-sync': outline.state === 'in sync' ? colors.green : colors.yellow,
    healed: outline.state === 'healed' ? colors.green : colors.yellow,
    drifted: colors.yellow,
    held: colors.cyan,
    skipped: colors.dim,
    error: colors.red,
    failed: colors.red,
    checking: colors.cyan,
  }[release.state];
  const titleOf = (ref: ObjectRef): string => colors.bold(plain(shortRef(ref, release.namespace)));
  return [
    `${colors.bold(plain(outline.title))} ${colors.dim(`revision ${release.revision}`)} ${tint(outline.state)}`,
    ...outline.remarks.map((remark) => `  ${plain(remark)}`),
    ...release.errors.map((error) => `  ${colors.red(plain(error))}`),
    ...outline.objects.flatMap((object) => objectLines(object, titleOf(object), options, colors)),
    ...outline.strays.flatMap((stray) => strayLines(stray, titleOf(stray), options, colors)),
    ...outline.outside.flatMap((object) => outsideLines(object, titleOf(object), colors)),
    ...(outline.notDrift ? [colors.dim(`  Not drift: ${outline.notDrift}. --verbose lists them.`)] : []),
  ];
}

/** Returns the mark that follows a risky change, and nothing for any other. */
export function riskMark({ risk }: Pick<ReportedChange, 'risk'>, colors: Palette): string {
  return risk ? ` ${colors.red('RISK')}` : '';
}

function strayLines(stray: StrayReport, title: string, options: TextOptions, colors: Palette): string[] {
  const { heal } = stray;
  const pruning = heal && ('reason' in heal ? colors.red : colors.green)(plain(describePruning(heal)));
  if (options.outcomesOnly) return [`  ${title} ${pruning}`];
  return [
    `  ${title} ${colors.yellow(plain(describeStray(stray)))}${riskMark(stray, colors)}`,
    ...(pruning ? [`    => ${pruning}`] : []),
  ];
}

function outsideLines(object: OutsideReport, title: string, colors: Palette): string[] {
  const lines = object.state === 'modified' ? object.changes.flatMap((change) => changeLines(change, colors)) : [];
  return [`  ${title} ${colors.yellow(describeOutside(object))}`, ...lines];
}

function objectLines(object: ObjectReport, title: string, options: TextOptions, colors: Palette): string[] {
  const { heal } = object;
  const outline = outlineObject(object, options.verbose === true);
  const healing = outline.healing && (heal && 'reason' in heal ? colors.red : colors.green)(plain(outline.healing));
  if (options.outcomesOnly) return [`  ${title} ${healing}`];
  const remarks = outline.remarks.flatMap(({ label, remark }) => [
    colors.dim(`    ${label} ${plain(describeRemark(remark))}`) + riskMark(remark, colors),
    ...(showsValues(remark) ? diffLines(remark).map((line) => `    ${paint(line, colors)}`) : []),
  ]);
  return [
    `  ${title} ${(object.state === 'error' ? colors.red : colors.yellow)(outline.state)}`,
    ...(object.error ? [`    ${plain(object.error)}`] : []),
    ...outline.changes.flatMap((change) => changeLines(change, colors)),
    ...remarks,
    ...(healing ? [`    => ${healing}`] : []),
  ];
}

/** Returns the lines of one change: its field and author, then its values. */
export function changeLines(change: ReportedChange, colors: Palette): string[] {
  return [
    `    ${colors.cyan(plain(change.field))} ${colors.dim(plain(describeAuthor(change)))}${riskMark(change, colors)}`,
    ...diffLines(change).map((line) => `    ${paint(line, colors)}`),
  ];
}

/** Colours one line of a diff. */
export function paint({ sign, text }: DiffLine, colors: Palette): string {
  if (sign === '@') return colors.dim(text);
  // Space at the end of a line is kept, since it may be the whole change.
  return { '-': colors.red, '+': colors.green, ' ': String }[sign](text === '' ? sign.trim() : `${sign} ${text}`);
}

import picocolors from 'picocolors';
import { closingLine, isAllClear } from './closing.js';
import { type DiffLine, diffLines, plain } from './plain-text.js';
import type { ReleaseReport, Report, ReportedChange } from './report.js';
import { showsValues } from './summary.js';
import { describeAuthor, describeRemark, describeRisks, type Outline, outlineRelease, shortRef } from './wording.js';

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
    'not-installed': colors.yellow,
  }[release.state];
  return [
    `${colors.bold(plain(outline.title))} ${release.revision > 0 ? `${colors.dim(`revision ${release.revision}`)} ` : ''}${tint(outline.state)}`,
    ...outline.remarks.map((remark) => `  ${plain(remark)}`),
    ...(release.declared?.changes ?? [])
      .flatMap((change) => [colors.cyan(plain(change.field)), ...diffLines(change).map((line) => paint(line, colors))])
      .map((line) => `    ${line}`),
    ...release.errors.map((error) => `  ${colors.red(plain(error))}`),
    ...outline.items.flatMap((item) => itemLines(item, release.namespace, options, colors)),
    ...(outline.notDrift ? [colors.dim(`  Not drift: ${outline.notDrift}. --verbose lists them.`)] : []),
  ];
}

/** Returns the mark that follows a risky change, and nothing for any other. */
export function riskMark({ risk }: Pick<ReportedChange, 'risk'>, colors: Palette): string {
  return risk ? ` ${colors.red('RISK')}` : '';
}

function itemLines(item: Outline, namespace: string, { outcomesOnly }: TextOptions, colors: Palette): string[] {
  const { state, label, connection, error, heal } = item;
  const title = colors.bold(plain(shortRef(item, namespace)));
  const result =
    item.result && (heal ? ('reason' in heal ? colors.red : colors.green) : colors.yellow)(plain(item.result));
  if (outcomesOnly) return [`  ${title} ${result}`];
  const tint = state === 'error' ? colors.red : colors.yellow;
  const remarks = item.remarks.flatMap((remark) => [
    colors.dim(`    ${remark.label} ${plain(describeRemark(remark))}`) + riskMark(remark, colors),
    ...(showsValues(remark) ? diffLines(remark).map((line) => `    ${paint(line, colors)}`) : []),
  ]);
  return [
    `  ${title} ${tint(plain(connection ?? label))}${riskMark(item, colors)}`,
    ...(error ? [`    ${plain(error)}`] : []),
    ...item.changes.flatMap((change) => changeLines(change, colors)),
    ...remarks,
    ...(result ? [`    => ${result}`] : []),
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

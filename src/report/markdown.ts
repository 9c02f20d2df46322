import { describeRef } from '../common/object.js';
import { closingLine } from './closing.js';
import { diffLines, plain } from './plain-text.js';
import type { ReleaseReport, Remark, Report, ReportedChange } from './report.js';
import { showsValues } from './summary.js';
import { describeAuthor, describeRemark, describeRisks, type Outline, outlineRelease } from './wording.js';

/** Renders a report as Markdown, such as for a comment on a pull request. */
export function renderMarkdown(report: Report, { verbose = false }: { readonly verbose?: boolean } = {}): string {
  return joinBlocks([
    '## Helm drift',
    closingLine(report),
    ...describeRisks(report).map((risk) => `**Risk:** ${code(risk)}`),
    ...report.errors.map((error) => `**Error:** ${code(error)}`),
    ...report.warnings.map((warning) => `**Warning:** ${code(warning)}`),
    ...report.releases.flatMap((release) => releaseBlocks(release, verbose)),
  ]);
}

/** Joins the blocks of a document, and leaves out the empty ones. */
export function joinBlocks(blocks: readonly string[]): string {
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

/** Returns a run of backticks that nothing in the text can close. */
function fenceFor(text: string, least: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), least));
}

/** Puts text from the cluster into inline code, where it cannot become markup, a link or a mention. */
export function code(text: string): string {
  const fence = fenceFor(text, 1);
  const padding = fence.length > 1 ? ' ' : '';
  return `${fence}${padding}${plain(text)}${padding}${fence}`;
}

/** Returns a code block with the values of each change under its heading. It is empty without any change. */
export function diffBlock<Change extends Pick<ReportedChange, 'expected' | 'actual'>>(
  changes: readonly Change[],
  headingOf: (change: Change) => string,
): string {
  const diff = changes
    .flatMap((change) => [
      `# ${plain(headingOf(change))}`,
      ...diffLines(change).map(({ sign, text }) => (sign === '@' ? text : `${sign} ${text}`)),
    ])
    .join('\n');
  const fence = fenceFor(diff, 3);
  return diff && `${fence}diff\n${diff}\n${fence}`;
}

function releaseBlocks(release: ReleaseReport, verbose: boolean): string[] {
  const outline = outlineRelease(release, verbose);
  if (!outline) return [];
  return [
    `### ${code(outline.title)}${release.revision > 0 ? `, revision ${release.revision}` : ''}: ${outline.state}`,
    ...outline.remarks.map(code),
    diffBlock(release.declared?.changes ?? [], ({ field }) => field),
    ...release.errors.map((error) => `**Error:** ${code(error)}`),
    ...outline.items.flatMap(itemBlocks),
    outline.notDrift && `Not drift: ${outline.notDrift}.`,
  ];
}

function itemBlocks(item: Outline): string[] {
  const { label, connection, error, changes, remarks, result } = item;
  const detail = connection ?? error;
  const headingOf = (change: ReportedChange | Remark): string =>
    `${change.field} ${describeAuthor({ type: 'changed', ...change })}${change.risk ? ' RISK' : ''}`;
  const withValues = remarks.filter((remark) => showsValues(remark) && diffLines(remark).length > 0);
  return [
    `#### ${code(describeRef(item))}: ${label}`,
    detail ? code(detail) : '',
    diffBlock(changes, headingOf),
    remarks.map((one) => `- ${one.label} ${code(describeRemark(one))}${one.risk ? ' **Risk**' : ''}`).join('\n'),
    diffBlock(withValues, headingOf),
    result ? `Result: ${code(result)}` : '',
  ];
}

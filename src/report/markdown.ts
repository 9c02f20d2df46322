import { describeRef } from '../common/object.js';
import { type DiffLine, diffLines, plain } from './plain-text.js';
import {
  type ObjectReport,
  type ReleaseReport,
  type Remark,
  type Report,
  type ReportedChange,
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
  outlineObject,
  outlineRelease,
} from './wording.js';

/** Renders a report as Markdown, such as for a comment on a pull request. */
export function renderMarkdown(report: Report, { verbose = false }: { readonly verbose?: boolean } = {}): string {
  const blocks = [
    '## Helm drift',
    closingLine(report),
    ...describeRisks(report).map((risk) => `**Risk:** ${code(risk)}`),
    ...report.errors.map((error) => `**Error:** ${code(error)}`),
    ...report.warnings.map((warning) => `**Warning:** ${code(warning)}`),
    ...report.releases.flatMap((release) => releaseBlocks(release, verbose)),
  ];
  return `${blocks.join('\n\n')}\n`;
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
export function diffBlock(
  changes: readonly { readonly heading: string; readonly lines: readonly DiffLine[] }[],
): string {
  const diff = changes
    .flatMap(({ heading, lines }) => [
      `# ${plain(heading)}`,
      ...lines.map(({ sign, text }) => (sign === '@' ? text : `${sign} ${text}`)),
    ])
    .join('\n');
  const fence = fenceFor(diff, 3);
  return diff && `${fence}diff\n${diff}\n${fence}`;
}

function releaseBlocks(release: ReleaseReport, verbose: boolean): string[] {
  const outline = outlineRelease(release, verbose);
  if (!outline) return [];
  return [
    `### ${code(outline.title)}, revision ${release.revision}: ${outline.state}`,
    ...outline.remarks.map(code),
    ...release.errors.map((error) => `**Error:** ${code(error)}`),
    ...outline.objects.flatMap((object) => objectBlocks(object, verbose)),
    ...outline.strays.flatMap((stray) => [
      `#### ${code(describeRef(stray))}: stray`,
      code(describeStray(stray)),
      ...(stray.heal ? [`Result: ${code(describePruning(stray.heal))}`] : []),
    ]),
    ...outline.outside.flatMap((object) => [
      `#### ${code(describeRef(object))}: ${describeOutside(object)}`,
      ...(object.state === 'modified' ? [changesBlock(object.changes)] : []),
    ]),
    ...(outline.notDrift ? [`Not drift: ${outline.notDrift}.`] : []),
  ];
}

function changesBlock(changes: readonly (ReportedChange | Remark)[]): string {
  return diffBlock(
    changes.map((change) => ({
      heading: `${change.field} ${describeAuthor({ type: 'changed', ...change })}${change.risk ? ' RISK' : ''}`,
      lines: diffLines(change),
    })),
  );
}

function objectBlocks(object: ObjectReport, verbose: boolean): string[] {
  const { state, changes, remarks, healing } = outlineObject(object, verbose);
  return [
    `#### ${code(describeRef(object))}: ${state}`,
    object.error ? code(object.error) : '',
    changesBlock(changes),
    remarks
      .map(({ label, remark }) => `- ${label} ${code(describeRemark(remark))}${remark.risk ? ' **Risk**' : ''}`)
      .join('\n'),
    changesBlock(
      remarks.map(({ remark }) => remark).filter((remark) => showsValues(remark) && diffLines(remark).length > 0),
    ),
    healing ? `Result: ${code(healing)}` : '',
  ].filter(Boolean);
}

import { describeRef } from '../manifest/object.js';
import { diffLines } from './diff-lines.js';
import { plain } from './plain-text.js';
import type { ObjectReport, ReleaseReport, Report } from './report.js';
import { describeAuthor, describeRemark, describeSummary, outlineObject, outlineRelease } from './wording.js';

// Text from the cluster stands only inside code, where it cannot become markup, a link or a mention.
export function fenceFor(text: string, least: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), least));
}

export function code(text: string): string {
  const fence = fenceFor(text, 1);
  const padding = fence.length > 1 ? ' ' : '';
  return `${fence}${padding}${plain(text)}${padding}${fence}`;
}

export function renderMarkdown(report: Report, { verbose = false }: { readonly verbose?: boolean } = {}): string {
  const blocks = [
    '## Helm drift',
    describeSummary(report.summary),
    ...report.errors.map((error) => `**Error:** ${code(error)}`),
    ...report.warnings.map((warning) => `**Warning:** ${code(warning)}`),
    ...report.releases.flatMap((release) => releaseBlocks(release, verbose)),
  ];
  return `${blocks.join('\n\n')}\n`;
}

function releaseBlocks(release: ReleaseReport, verbose: boolean): string[] {
  const outline = outlineRelease(release, verbose);
  if (!outline) return [];
  return [
    `### ${code(outline.title)}, revision ${release.revision}: ${outline.state}`,
    ...outline.remarks.map(code),
    ...release.errors.map((error) => `**Error:** ${code(error)}`),
    ...outline.objects.flatMap((object) => objectBlocks(object, verbose)),
    ...(outline.notDrift ? [`Not drift: ${outline.notDrift}.`] : []),
  ];
}

function objectBlocks(object: ObjectReport, verbose: boolean): string[] {
  const { state, changes, remarks, healing } = outlineObject(object, verbose);
  const lines = changes
    .flatMap((change) => [
      `# ${plain(`${change.field} ${describeAuthor(change)}`)}`,
      ...diffLines(change).map(({ sign, text }) => (sign === '@' ? text : `${sign} ${text}`)),
    ])
    .join('\n');
  const fence = fenceFor(lines, 3);
  return [
    `#### ${code(describeRef(object))}: ${state}`,
    object.error ? code(object.error) : '',
    lines && `${fence}diff\n${lines}\n${fence}`,
    remarks.map(({ label, remark }) => `- ${label} ${code(describeRemark(remark))}`).join('\n'),
    healing ? `Result: ${code(healing)}` : '',
  ].filter(Boolean);
}

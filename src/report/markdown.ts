import { describeRef } from '../manifest/object.js';
import { diffLines } from './diff-lines.js';
import { plain } from './plain-text.js';
import type { ObjectReport, ReleaseReport, Report } from './report.js';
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

// Text from the cluster stands only inside code, where it cannot become markup, a link or a mention.
function fenceFor(text: string, least: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), least));
}

function code(text: string): string {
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
  const objects = release.objects.filter((object) => isShown(object, verbose));
  const remarks = verbose ? '' : countRemarks(release);
  if (!verbose && objects.length === 0 && !remarks && isUneventful(release)) return [];
  return [
    `### ${code(describeRelease(release))}, revision ${release.revision}: ${release.state.replace('-', ' ')}`,
    ...releaseRemarks(release).map(code),
    ...release.errors.map((error) => `**Error:** ${code(error)}`),
    ...objects.flatMap((object) => objectBlocks(object, verbose)),
    ...(remarks ? [`Not drift: ${remarks}.`] : []),
  ];
}

function objectBlocks(object: ObjectReport, verbose: boolean): string[] {
  const lines = (['modified', 'foreign'].includes(object.state) ? object.changes : [])
    .flatMap((change) => [
      `# ${plain(`${change.field} ${describeAuthor(change)}`)}`,
      ...diffLines(change).map(({ sign, text }) => (sign === '@' ? text : `${sign} ${text}`)),
    ])
    .join('\n');
  const fence = fenceFor(lines, 3);
  return [
    `#### ${code(describeRef(object))}: ${describeState(object)}`,
    object.error ? code(object.error) : '',
    lines && `${fence}diff\n${lines}\n${fence}`,
    shownRemarks(object, verbose)
      .map(({ label, remark }) => `- ${label} ${code(describeRemark(remark))}`)
      .join('\n'),
    object.heal ? `Result: ${code(describeHealing(object.heal))}` : '',
  ].filter(Boolean);
}

import { code, diffBlock, joinBlocks } from '../../report/markdown.js';
import { count } from '../../report/plain-text.js';
import type { TextOptions } from '../../report/text.js';
import type { UpgradePlan, UpgradePlans } from '../upgrade-plan.js';
import {
  byUrgency,
  commandOf,
  describeHalfDone,
  describeHighlight,
  describeManual,
  describeOutcome,
  describeOutcomes,
  describeUpgrade,
  type Failure,
  type Highlight,
  highlightsOf,
  type Outline,
  outlinesOf,
  remarksOn,
} from './wording.js';

const LABELS: Record<Highlight['kind'], string> = {
  danger: 'Danger',
  risk: 'Risk',
  conflict: 'Conflict',
  error: 'Fails',
  wiped: 'Wiped',
  warning: 'Warning',
};

/** Renders one plan, or several, as Markdown, such as for a comment on a pull request. */
export function renderPlanMarkdown(
  plan: UpgradePlan | UpgradePlans,
  { verbose = false }: Pick<TextOptions, 'verbose'> = {},
): string {
  if (!('plans' in plan))
    return joinBlocks([
      `## Helm ${commandOf(plan)} plan`,
      `${code(describeUpgrade(plan))} ${describePlace(plan)}`,
      `**${describeOutcome(plan)}**`,
      highlightList(highlightsOf(plan, outlinesOf(plan, verbose))),
      ...planBlocks(plan, verbose),
    ]);
  const [first] = plan.plans;
  return joinBlocks([
    '# Helm upgrade plans',
    `**${describeOutcomes(plan)}**${first ? ` Made ${describePlace(first)}.` : ''}`,
    plan.plans
      .map((one) => highlightList(highlightsOf(one, outlinesOf(one, verbose)), one))
      .filter(Boolean)
      .join('\n'),
    ...plan.errors.flatMap((error) => failureBlocks({ error })),
    ...plan.warnings.map((warning) => `**Warning:** ${code(warning)}`),
    ...plan.plans.flatMap((one) => [
      `## ${code(describeUpgrade(one))}`,
      `**${describeOutcome(one)}**`,
      ...planBlocks(one, verbose),
    ]),
  ]);
}

function describePlace({ context, at }: UpgradePlan): string {
  return `for the cluster ${code(context)} at ${at}`;
}

function highlightList(highlights: readonly Highlight[], release?: UpgradePlan): string {
  const where = release ? `${code(`${release.namespace}/${release.name}`)} ` : '';
  return highlights.map((one) => `- **${LABELS[one.kind]}:** ${where}${code(describeHighlight(one))}`).join('\n');
}

function planBlocks(plan: UpgradePlan, verbose: boolean): string[] {
  const outlines = outlinesOf(plan, verbose);
  const [urgent, rest] = byUrgency(outlines, highlightsOf(plan, outlines));
  const halfDone = describeHalfDone(plan);
  const heading = `<details><summary>${count(rest.length, urgent.length > 0 ? 'more object' : 'object')}</summary>`;
  return [
    ...failureBlocks(plan),
    halfDone ? `**After the failure:** ${code(halfDone)}` : '',
    ...urgent.flatMap(objectBlocks),
    ...(rest.length > 0 ? [heading, ...rest.flatMap(objectBlocks), '</details>'] : []),
    ...remarksOn(plan).map((remark) => `**Note:** ${code(remark)}`),
  ];
}

function failureBlocks({ error, advice }: Failure): string[] {
  return [error ? `**Error:** ${code(error)}` : '', advice ? `**What to do:** ${code(advice)}` : ''];
}

function objectBlocks(object: Outline): string[] {
  const edits = object.manual.filter(({ fate, type }) => fate !== 'adopted' && type !== 'missing');
  return [
    `### ${code(object.title)} ${object.label}`,
    diffBlock(object.changes, ({ field }) => field),
    object.manual.map((change) => `- ${code(describeManual(change))}${change.risk ? ' **Risk**' : ''}`).join('\n'),
    diffBlock(edits, ({ field, fate }) => `${field}: as released, and as changed by hand (${fate})`),
    object.unverified ? `**Not verified:** ${code(object.unverified)}` : '',
    ...object.warnings.map((warning) => `**Warning:** ${code(warning)}`),
    ...failureBlocks(object),
  ];
}

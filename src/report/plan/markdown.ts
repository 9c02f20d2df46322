import { code, fenceFor } from '../markdown.js';
import { plain } from '../plain-text.js';
import type { PlannedObject, UpgradePlan } from './plan.js';
import {
  describeAction,
  describeManual,
  describeManualRisks,
  describeOutcome,
  describeUpgrade,
  linesOf,
  remarksOn,
  shownChanges,
  titleOf,
} from './wording.js';

export function renderPlanMarkdown(
  plan: UpgradePlan,
  { verbose = false }: { readonly verbose?: boolean } = {},
): string {
  const blocks = [
    '## Helm upgrade plan',
    code(describeUpgrade(plan)),
    `**${describeOutcome(plan)}**`,
    ...describeManualRisks(plan).map((risk) => `**Risk:** ${code(risk)}`),
    ...troubleBlocks(plan),
    ...plan.objects.flatMap((object) => objectBlocks(object, plan, verbose)),
    ...remarksOn(plan).map((remark) => `**Note:** ${code(remark)}`),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

function troubleBlocks({ error, advice }: Pick<PlannedObject, 'error' | 'advice'>): string[] {
  return [error ? `**Error:** ${code(error)}` : '', advice ? `**What to do:** ${code(advice)}` : ''];
}

function objectBlocks(object: PlannedObject, plan: UpgradePlan, verbose: boolean): string[] {
  const lines = shownChanges(object, verbose)
    .flatMap((change) => [
      `# ${plain(change.field)}`,
      ...linesOf(change).map(({ sign, text }) => (sign === '@' ? text : `${sign} ${text}`)),
    ])
    .join('\n');
  const fence = fenceFor(lines, 3);
  return [
    `### ${code(titleOf(object, plan))} ${describeAction(object)}`,
    lines && `${fence}diff\n${lines}\n${fence}`,
    object.manual.map((change) => `- ${code(describeManual(change))}${change.risk ? ' **Risk**' : ''}`).join('\n'),
    object.unverified ? `**Not verified:** ${code(object.unverified)}` : '',
    ...troubleBlocks(object),
  ];
}

import picocolors from 'picocolors';
import { plain } from '../plain-text.js';
import { type Palette, paint, riskLine, riskMark, type TextOptions } from '../text.js';
import type { PlannedObject, UpgradePlan } from './plan.js';
import {
  describeAction,
  describeManual,
  describeManualRisks,
  describeOutcome,
  describeUpgrade,
  isLoss,
  linesOf,
  remarksOn,
  shownChanges,
  titleOf,
} from './wording.js';

export function renderPlanText(
  plan: UpgradePlan,
  { color = false, verbose = false }: Pick<TextOptions, 'color' | 'verbose'> = {},
): string {
  const colors = picocolors.createColors(color);
  const hasValues = plan.objects.some((object) => shownChanges(object, verbose).length > 0);
  const tint = plan.outcome === 'fails' ? colors.red : plan.summary.wiped > 0 ? colors.yellow : colors.green;
  const blocks = [
    describeManualRisks(plan).map((risk) => riskLine(risk, colors)),
    [
      colors.bold(plain(describeUpgrade(plan))),
      ...(hasValues ? [`${colors.red('- cluster')}  ${colors.green('+ after the upgrade')}`] : []),
    ],
    ...plan.objects.map((object) => objectLines(object, plan, verbose, colors)),
    troubleLines(plan, colors),
    remarksOn(plan).map((remark) => colors.dim(plain(remark))),
    [colors.bold(tint(describeOutcome(plan)))],
  ];
  return `${blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n')}\n`;
}

function troubleLines({ error, advice }: Pick<PlannedObject, 'error' | 'advice'>, colors: Palette): string[] {
  return [...(error ? [colors.red(`error: ${plain(error)}`)] : []), ...(advice ? [`=> ${plain(advice)}`] : [])];
}

function objectLines(object: PlannedObject, plan: UpgradePlan, verbose: boolean, colors: Palette): string[] {
  const details = [
    ...shownChanges(object, verbose).flatMap((change) => [
      colors.cyan(plain(change.field)),
      ...linesOf(change).map((line) => paint(line, colors)),
    ]),
    ...object.manual.map(
      (change) =>
        (isLoss(change) || change.risk ? colors.yellow : colors.green)(plain(describeManual(change))) +
        riskMark(change, colors),
    ),
    ...(object.unverified ? [colors.dim(`not verified: ${plain(object.unverified)}`)] : []),
    ...troubleLines(object, colors),
  ];
  const action = (object.error ? colors.red : colors.yellow)(describeAction(object));
  return [`${colors.bold(plain(titleOf(object, plan)))} ${action}`, ...details.map((line) => `  ${line}`)];
}

import picocolors from 'picocolors';
import { diffLines, plain } from '../../report/plain-text.js';
import { legend, type Palette, paint, paragraphs, riskLine, riskMark, type TextOptions } from '../../report/text.js';
import type { UpgradePlan, UpgradePlans } from '../upgrade-plan.js';
import {
  commandOf,
  describeHalfDone,
  describeHighlight,
  describeManual,
  describeOutcome,
  describeOutcomes,
  describeUpgrade,
  type Failure,
  highlightsOf,
  isAlarming,
  type Outline,
  outlinesOf,
  remarksOn,
  toneOf,
} from './wording.js';

/** Renders one plan, or several, for a terminal. */
export function renderPlanText(
  plan: UpgradePlan | UpgradePlans,
  { color = false, verbose = false }: Pick<TextOptions, 'color' | 'verbose'> = {},
): string {
  const colors = picocolors.createColors(color);
  if (!('plans' in plan)) return planText(plan, colors, verbose);
  const closing = [
    ...plan.errors.flatMap((error) => failureLines({ error }, colors)),
    colors.bold(describeOutcomes(plan)),
  ];
  return [...plan.plans.map((one) => planText(one, colors, verbose)), paragraphs([closing])].join('\n');
}

function planText(plan: UpgradePlan, colors: Palette, verbose: boolean): string {
  const objects = outlinesOf(plan, verbose);
  const hasValues = objects.some(({ changes }) => changes.length > 0);
  const tint = { error: colors.red, warning: colors.yellow, healed: colors.green }[toneOf(plan)];
  const halfDone = describeHalfDone(plan);
  return paragraphs([
    highlightsOf(plan, objects).flatMap((one) => {
      if (one.kind === 'danger') return `${colors.bold(colors.red('DANGER'))} ${plain(describeHighlight(one))}`;
      return one.kind === 'risk' ? riskLine(describeHighlight(one), colors) : [];
    }),
    [
      colors.bold(plain(describeUpgrade(plan))),
      ...(hasValues ? [legend('cluster', `after the ${commandOf(plan)}`, colors)] : []),
    ],
    ...objects.map((object) => objectLines(object, colors)),
    [...failureLines(plan, colors), ...warningLines(plan.warnings, colors), ...(halfDone ? [plain(halfDone)] : [])],
    remarksOn(plan).map((remark) => colors.dim(plain(remark))),
    [colors.bold(tint(describeOutcome(plan)))],
  ]);
}

function failureLines({ error, advice }: Failure, colors: Palette): string[] {
  return [...(error ? [colors.red(`error: ${plain(error)}`)] : []), ...(advice ? [`=> ${plain(advice)}`] : [])];
}

function warningLines(warnings: readonly string[], colors: Palette): string[] {
  return warnings.map((warning) => colors.yellow(`warning: ${plain(warning)}`));
}

function objectLines(object: Outline, colors: Palette): string[] {
  const details = [
    ...object.changes.flatMap((change) => [
      colors.cyan(plain(change.field)),
      ...diffLines(change).map((line) => paint(line, colors)),
    ]),
    ...object.manual.map(
      (change) =>
        (isAlarming(change) ? colors.yellow : colors.green)(plain(describeManual(change))) + riskMark(change, colors),
    ),
    ...(object.unverified ? [colors.dim(`not verified: ${plain(object.unverified)}`)] : []),
    ...warningLines(object.warnings, colors),
    ...failureLines(object, colors),
  ];
  const action = (object.error ? colors.red : colors.yellow)(object.label);
  return [`${colors.bold(plain(object.title))} ${action}`, ...details.map((line) => `  ${line}`)];
}

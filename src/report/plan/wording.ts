// The sentences that every format of a plan shares.
import { type DiffLine, diffLines } from '../diff-lines.js';
import { count } from '../plain-text.js';
import { describeAuthor, shortRef } from '../wording.js';
import type { PlannedChange, PlannedManualChange, PlannedObject, UpgradePlan } from './plan.js';

const ACTIONS = { create: 'created', update: 'changed', delete: 'deleted' } as const;
const FATES = { wiped: 'WIPED', kept: 'kept', adopted: 'adopted', conflict: 'in CONFLICT' } as const;

/** Names the release, the revision that it starts from, the chart and the version of Helm. */
export function describeUpgrade({ namespace, name, revision, chart, helm }: UpgradePlan): string {
  const from = revision === undefined ? 'first install' : `from revision ${revision}`;
  return `${namespace}/${name}: ${from}${chart ? `, chart ${chart.name} ${chart.version}` : ''}, Helm ${helm}`;
}

/** Says what the upgrade does to an object. */
export function describeAction({ action, error }: PlannedObject): string {
  if (action === 'none') return error ? 'stops the upgrade' : 'stays as it is';
  return `${error ? 'cannot' : 'will'} be ${ACTIONS[action]}`;
}

/** Says what the upgrade does to a manual change. */
export function describeManual(change: PlannedManualChange): string {
  const what = change.type === 'missing' ? 'its deletion' : `${change.field}, ${describeAuthor(change)}`;
  return `manual change ${FATES[change.fate]}: ${what}${change.exempt ? ` (${change.exempt})` : ''}`;
}

/** Gives one line for each manual change that weakens security. Every format begins with these. */
export function describeManualRisks(plan: UpgradePlan): string[] {
  return plan.objects.flatMap((object) =>
    object.manual.flatMap(({ risk, field, by, exempt, fate }) => {
      if (!risk) return [];
      const remarks = [by && `by ${by}`, exempt, `manual change ${FATES[fate]}`].filter(Boolean).join('; ');
      return `${shortRef(object, plan.namespace)}${field && ` ${field}`}: ${risk.reason} (${remarks})`;
    }),
  );
}

/** Picks the changes to list. Those of a deleted object are listed only with `verbose`. */
export function shownChanges({ action, changes }: PlannedObject, verbose: boolean): readonly PlannedChange[] {
  return action === 'delete' && !verbose ? [] : changes;
}

/** Compares a field's live value with its value after the upgrade. */
export function linesOf({ before, after }: PlannedChange): DiffLine[] {
  return diffLines({ expected: before, actual: after });
}

/** Lists what the plan did not try or could not check. */
export function remarksOn({ hooks, notes, unchecked }: UpgradePlan): string[] {
  const named = hooks.map(({ event, kind, name }) => `${kind} ${name} (${event})`).join(', ');
  return [
    ...(named ? [`The upgrade runs hooks, which can fail or change more. The plan ran none: ${named}.`] : []),
    ...notes,
    ...unchecked.map((problem) => `Not searched for manual changes: ${problem}`),
  ];
}

/** Gives the closing line of a plan. It holds no text from the cluster. */
export function describeOutcome({ outcome, summary, objects, needsDriver }: UpgradePlan): string {
  const listed = <Key extends keyof typeof summary>(keys: readonly Key[], say: (key: Key) => string): string =>
    keys.flatMap((key) => (summary[key] > 0 ? `${summary[key]} ${say(key)}` : [])).join(', ');
  const actions = listed(['create', 'update', 'delete'], (action) => `to ${action}`);
  const fates = listed(['wiped', 'conflict', 'kept', 'adopted'], (fate) => FATES[fate].toLowerCase());
  const unverified = objects.filter((object) => object.unverified).length;
  return [
    `${needsDriver ? `With HELM_DRIVER=${needsDriver}, the` : 'The'} upgrade will ${outcome === 'fails' ? 'fail' : 'succeed'}.`,
    actions ? `Objects: ${actions}.` : outcome === 'succeeds' && 'It changes no object.',
    fates && `Manual changes: ${fates}.`,
    unverified > 0 && `${count(unverified, 'object')} could not be verified.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Says whether a manual change needs attention: it will be lost, stops the upgrade, or weakens security. */
export function isAlarming({ fate, risk }: PlannedManualChange): boolean {
  return fate === 'wiped' || fate === 'conflict' || risk !== undefined;
}

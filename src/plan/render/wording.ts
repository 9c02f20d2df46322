// The sentences that the text, the Markdown and the page of a plan share.

import { objectKey } from '../../common/object.js';
import { count } from '../../report/plain-text.js';
import { describeAuthor, shortRef } from '../../report/wording.js';
import type { PlannedHook, PlannedManualChange, PlannedObject, UpgradePlan, UpgradePlans } from '../upgrade-plan.js';

const ACTIONS = { create: 'created', update: 'changed', delete: 'deleted' } as const;
const HOOK_ACTIONS = { create: 'is new', update: 'has changed', delete: 'is dropped', none: 'is as stored' } as const;
const INSTEAD = { uninstall: 'The release will be uninstalled.', nothing: 'No upgrade will run.' } as const;
const FATES = { wiped: 'WIPED', kept: 'kept', adopted: 'adopted', conflict: 'in CONFLICT' } as const;
const DANGERS = { 'data-loss': 'data loss', 'scale-down': 'scale-down', risk: 'weaker security' } as const;
const MOST_NAMED = 10;

/** The plan as a whole can fail, and so can each object. */
export type Failure = Pick<PlannedObject, 'error' | 'advice'>;

/** One thing that a reviewer must see first. */
export interface Highlight {
  readonly kind: 'danger' | 'risk' | 'error' | 'conflict' | 'wiped' | 'warning';
  /** The object that it is about, by the `id` and the `title` of its outline. */
  readonly id?: string;
  readonly title?: string;
  readonly text: string;
}

/** What every format says of an object or a hook. */
export type Outline = ReturnType<typeof outline>;

export function describeUpgrade({ namespace, name, revision, rollbackTo, chart, helm, source }: UpgradePlan): string {
  const from = revision === undefined ? 'first install' : `from revision ${revision}`;
  const facts = [
    rollbackTo ? `${from} back to ${rollbackTo}` : from,
    chart && `chart ${chart.name} ${chart.version}`,
    helm && `Helm ${helm}`,
    source,
  ];
  return `${namespace}/${name}: ${facts.filter(Boolean).join(', ')}`;
}

export function describeManual(change: PlannedManualChange): string {
  return `manual change ${FATES[change.fate]}: ${describeEdit(change)}`;
}

function describeEdit(change: PlannedManualChange): string {
  const what = change.type === 'missing' ? 'its deletion by hand' : `${change.field}, ${describeAuthor(change)}`;
  return `${what}${change.exempt ? ` (${change.exempt})` : ''}`;
}

/** Checks whether a manual change needs attention: it will be lost, stops the upgrade, or weakens security. */
export function isAlarming({ fate, risk }: PlannedManualChange): boolean {
  return fate === 'wiped' || fate === 'conflict' || risk !== undefined;
}

/** Outlines the objects and the hooks. */
export function outlinesOf(plan: UpgradePlan, verbose: boolean): Outline[] {
  return [...plan.objects, ...plan.hookObjects].map((object, index) => outline(object, index, plan, verbose));
}

function outline(object: PlannedObject | PlannedHook, index: number, plan: UpgradePlan, verbose: boolean) {
  const shown = object.action === 'delete' && !verbose ? [] : object.changes;
  // A field's live value stands where a report has the expected one.
  const changes = shown.map(({ field, before, after, random }) => ({
    field: random ? `${field} (differs in every render)` : field,
    expected: before,
    actual: after,
  }));
  const isHook = 'events' in object;
  return {
    ...object,
    id: `${plan.namespace}.${plan.name}.${index}`,
    title: `${isHook ? 'Hook ' : ''}${shortRef(object, plan.namespace)}`,
    label: isHook ? describeHook(object) : describeAction(object, plan),
    sides: isHook ? (['Stored', 'New'] as const) : (['Cluster', `After the ${commandOf(plan)}`] as const),
    changes,
    warnings: object.warnings ?? [],
  };
}

function describeAction({ action, error }: PlannedObject, plan: UpgradePlan): string {
  if (action === 'none') return error ? `stops the ${commandOf(plan)}` : 'stays as it is';
  return `${error ? 'cannot' : 'will'} be ${ACTIONS[action]}`;
}

function describeHook({ action, error, runsAt }: PlannedHook): string {
  if (action === 'delete') return HOOK_ACTIONS[action];
  return `${HOOK_ACTIONS[action]}, and ${runsAt ? `${error ? 'fails' : 'runs'} at ${runsAt}` : 'does not run now'}`;
}

export function commandOf({ rollbackTo }: UpgradePlan): string {
  return rollbackTo === undefined ? 'upgrade' : 'rollback';
}

/** Lists the dangers, and then all else that needs attention. */
export function highlightsOf(plan: UpgradePlan, outlines: readonly Outline[]): Highlight[] {
  const about = ({ id, title }: Outline, kind: Highlight['kind'], text: string): Highlight => ({
    kind,
    id,
    title,
    text,
  });
  const dangers = plan.dangers.map(({ type, object, reason }): Highlight => {
    const { id, title = shortRef(object, plan.namespace) } =
      outlines.find((one) => objectKey(one) === objectKey(object)) ?? {};
    return { kind: 'danger', id, title, text: `${DANGERS[type]}: ${reason}` };
  });
  const risks = outlines.flatMap((one) =>
    one.manual.flatMap(({ risk, field, by, exempt, fate }): Highlight | [] => {
      const remarks = [by && `by ${by}`, exempt, `manual change ${FATES[fate]}`].filter(Boolean).join('; ');
      return risk
        ? { ...about(one, 'risk', `${risk.reason} (${remarks})`), title: `${one.title}${field && ` ${field}`}` }
        : [];
    }),
  );
  const withFate = (fate: 'conflict' | 'wiped'): Highlight[] =>
    outlines.flatMap((one) =>
      one.manual.filter((change) => change.fate === fate).map((change) => about(one, fate, describeEdit(change))),
    );
  // A conflict says why its object fails.
  const failing = outlines.filter(({ manual }) => !manual.some(({ fate }) => fate === 'conflict'));
  return [
    ...dangers,
    ...risks,
    ...withFate('conflict'),
    ...failing.flatMap((one) => (one.error ? about(one, 'error', one.error) : [])),
    ...withFate('wiped'),
    ...plan.warnings.map((text): Highlight => ({ kind: 'warning', text })),
    ...outlines.flatMap((one) => one.warnings.map((text) => about(one, 'warning', text))),
  ];
}

export function describeHighlight({ title, text }: Highlight): string {
  return title ? `${title}: ${text}` : text;
}

/** Splits the outlines into those that a highlight is about, in its order, and the rest. */
export function byUrgency(outlines: readonly Outline[], highlights: readonly Highlight[]): [Outline[], Outline[]] {
  const urgent = [...new Set(highlights.flatMap(({ id }) => outlines.find((one) => one.id === id) ?? []))];
  return [urgent, outlines.filter((one) => !urgent.includes(one))];
}

/** Says what a failing upgrade leaves behind, if it gets as far as its writes. */
export function describeHalfDone({ halfDone, namespace }: UpgradePlan): string | undefined {
  if (!halfDone) return undefined;
  const names = halfDone.slice(0, MOST_NAMED).map((ref) => shortRef(ref, namespace));
  const more = halfDone.length > MOST_NAMED ? ` and ${halfDone.length - MOST_NAMED} more` : '';
  return halfDone.length === 0
    ? 'Helm stores a failed revision, and writes no object.'
    : `Helm stores a failed revision, and leaves the release half done, with these written or deleted: ${names.join(', ')}${more}.`;
}

/** Lists what the plan did not try or could not check. */
export function remarksOn(plan: UpgradePlan): string[] {
  const named = plan.hooks.map(({ event, kind, name }) => `${kind} ${name} (${event})`).join(', ');
  return [
    ...(named
      ? [`The ${commandOf(plan)} runs hooks, which can fail or change more. The plan ran none: ${named}.`]
      : []),
    ...plan.notes,
    ...plan.unchecked.map((problem) => `Not searched for manual changes: ${problem}`),
  ];
}

/** Gives the closing line of a plan. It holds no text from the cluster. */
export function describeOutcome(plan: UpgradePlan): string {
  const { outcome, summary, objects, needsDriver, instead } = plan;
  const verdict = { fails: 'will fail', succeeds: 'will succeed', unknown: 'was not tried, so it may fail' }[outcome];
  const upgrade = `${needsDriver ? `With HELM_DRIVER=${needsDriver}, the` : 'The'} ${commandOf(plan)} ${verdict}.`;
  return describeEffects(
    instead ? INSTEAD[instead] : upgrade,
    summary,
    [...objects, ...plan.hookObjects],
    outcome !== 'fails',
  );
}

/** Gives the closing line of several plans. */
export function describeOutcomes({ plans, errors, summary }: UpgradePlans): string {
  const failing = plans.filter(({ outcome }) => outcome === 'fails').length;
  const objects = plans.flatMap((plan) => [...plan.objects, ...plan.hookObjects]);
  const untried = plans.some(({ outcome }) => outcome === 'unknown') ? ' No write was tried, so any may fail.' : '';
  const planned = `Planned ${count(plans.length, 'release')}${failing > 0 ? `, of which ${failing} will fail` : ''}.${untried}`;
  const effects = describeEffects(planned, summary, objects, failing + errors.length === 0);
  return errors.length > 0 ? `${effects} ${count(errors.length, 'error')}.` : effects;
}

function describeEffects(
  verdict: string,
  summary: UpgradePlan['summary'],
  objects: readonly PlannedObject[],
  succeeds: boolean,
): string {
  const listed = <Key extends keyof typeof summary>(keys: readonly Key[], say: (key: Key) => string): string =>
    keys.flatMap((key) => (summary[key] > 0 ? `${summary[key]} ${say(key)}` : [])).join(', ');
  const actions = listed(['create', 'update', 'delete'], (action) => `to ${action}`);
  const fates = listed(['wiped', 'conflict', 'kept', 'adopted'], (fate) => FATES[fate].toLowerCase());
  const unverified = objects.filter((object) => object.unverified).length;
  return [
    summary.dangers > 0 && `${count(summary.dangers, 'danger')}.`,
    verdict,
    actions ? `Objects: ${actions}.` : succeeds && 'It changes no object.',
    summary.hooks > 0 && `Hooks: ${summary.hooks} changed.`,
    fates && `Manual changes: ${fates}.`,
    unverified > 0 && `${count(unverified, 'object')} could not be verified.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Says how bad a plan is, for its colour. */
export function toneOf({ outcome, summary }: UpgradePlan): 'error' | 'warning' | 'healed' {
  if (outcome === 'fails' || summary.dangers + summary.conflict > 0) return 'error';
  return summary.wiped > 0 || outcome === 'unknown' ? 'warning' : 'healed';
}

// Makes the plans for what a declaration's tool does in place of an upgrade, and joins several plans. This file is pure.

import { sum } from '../common/collections.js';
import { annotationOf, describeRef } from '../common/object.js';
import { newestBodyOf, type Release } from '../release/release.js';
import { count } from '../report/plain-text.js';
import type { PlannedObject, UpgradePlan, UpgradePlans } from './upgrade-plan.js';

/** Counts what a plan does. `error` is a failure that belongs to no one object. */
export function summaryOf(objects: readonly PlannedObject[], error?: string): UpgradePlan['summary'] {
  const counted = objects.flatMap(({ action, manual }) => [action, ...manual.map(({ fate }) => fate)]);
  const tally = (word: string): number => counted.filter((one) => one === word).length;
  return {
    create: tally('create'),
    update: tally('update'),
    delete: tally('delete'),
    wiped: tally('wiped'),
    kept: tally('kept'),
    adopted: tally('adopted'),
    conflict: tally('conflict'),
    errors: objects.filter((one) => one.error).length + (error ? 1 : 0),
  };
}

/** Joins plans into one report. */
export function joinPlans(
  plans: readonly UpgradePlan[],
  errors: readonly string[],
  warnings: readonly string[],
): UpgradePlans {
  const summary = summaryOf(plans.flatMap(({ objects }) => objects));
  const failures = errors.length + sum(plans, (plan) => plan.summary.errors);
  return { plans, errors, warnings, summary: { releases: plans.length, ...summary, errors: failures } };
}

/** Turns a plan into that for a tool which sees no change, and so runs no upgrade. A note says what the next one would do. */
export function withoutUpgrade(plan: UpgradePlan): UpgradePlan {
  const { create, update, delete: deleted, wiped } = plan.summary;
  const effects = [
    plan.outcome === 'fails' && 'fail',
    create + update + deleted > 0 && `change ${count(create + update + deleted, 'object')}`,
    wiped > 0 && `wipe ${count(wiped, 'manual change')}`,
  ].filter(Boolean);
  const objects = plan.objects
    .filter(({ manual }) => manual.length > 0)
    .map(({ apiVersion, kind, namespace, name, manual }): PlannedObject => {
      const kept = manual.map((change) => ({ ...change, fate: 'kept' as const }));
      return { apiVersion, kind, namespace, name, action: 'none', changes: [], manual: kept };
    });
  const notes = effects.length > 0 ? [`The next upgrade, whatever starts it, would ${effects.join(', and ')}.`] : [];
  const unchanged = { error: undefined, advice: undefined, hooks: [], objects, summary: summaryOf(objects) };
  return { ...plan, ...unchanged, instead: 'nothing', outcome: 'succeeds', notes };
}

/** Makes a plan fail for a reason of the tool's own. */
export function failing(plan: UpgradePlan, error: string, advice: string): UpgradePlan {
  return { ...plan, outcome: 'fails', error, advice, objects: [], hooks: [], summary: summaryOf([], error) };
}

/** Plans an uninstall. `manualOf` gives an object's manual changes, by its key. */
export function uninstallPlan(
  { name, namespace, head, objects: declared, problems }: Release,
  manualOf: (key: string) => readonly Omit<PlannedObject['manual'][number], 'fate'>[],
): UpgradePlan {
  const kept = declared.filter(
    (one) => annotationOf(newestBodyOf(one), 'helm.sh/resource-policy')?.trim().toLowerCase() === 'keep',
  );
  const objects = declared
    .filter((one) => !kept.includes(one) && !manualOf(one.key).some(({ type }) => type === 'missing'))
    .map(({ key, ref }): PlannedObject => {
      const manual = manualOf(key).map((change) => ({ ...change, fate: 'wiped' as const }));
      return { ...ref, action: 'delete', changes: [], manual };
    });
  return {
    name,
    namespace,
    instead: 'uninstall',
    outcome: 'succeeds',
    revision: head.ref.revision,
    helm: '',
    objects,
    hooks: [],
    notes: kept.map(({ ref }) => `${describeRef(ref)} stays in the cluster: it has helm.sh/resource-policy: keep.`),
    unchecked: problems,
    summary: summaryOf(objects),
  };
}

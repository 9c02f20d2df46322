import { sum } from '../common/collections.js';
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

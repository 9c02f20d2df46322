import { sum } from '../common/collections.js';
import type { UpgradePlan, UpgradePlans } from './upgrade-plan.js';

type Counted = Pick<UpgradePlan, 'objects' | 'hookObjects' | 'dangers' | 'error'>;

/** Completes a plan with the counts of what it does. */
export function withSummary<Plan extends Counted>(plan: Plan): Plan & Pick<UpgradePlan, 'summary'> {
  return { ...plan, summary: summaryOf(plan) };
}

function summaryOf({ objects, hookObjects, dangers, error }: Counted): UpgradePlan['summary'] {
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
    hooks: hookObjects.filter(({ action }) => action !== 'none').length,
    dangers: dangers.length,
    errors: [...objects, ...hookObjects].filter((one) => one.error).length + (error ? 1 : 0),
  };
}

/** Joins plans into one report. */
export function joinPlans(
  plans: readonly UpgradePlan[],
  errors: readonly string[],
  warnings: readonly string[],
): UpgradePlans {
  const summary = summaryOf({
    objects: plans.flatMap(({ objects }) => objects),
    hookObjects: plans.flatMap(({ hookObjects }) => hookObjects),
    dangers: plans.flatMap(({ dangers }) => dangers),
  });
  const failures = errors.length + sum(plans, (plan) => plan.summary.errors);
  return { plans, errors, warnings, summary: { releases: plans.length, ...summary, errors: failures } };
}

// `keelson plan` says what a `helm upgrade` will do to the cluster and to its manual changes. dry-run/ runs the real helm
// with every write made a dry run, outcomes.ts works out what happens to each object, hooks.ts and dangers.ts
// add to that, and render/ prints the plan. Start reading at `makePlan` in build.ts.

import type { Environment } from '../common/io/subprocess.js';
import type { Cluster } from '../release/cluster.js';
import type { DeclaredValues, PlanOptions, UpgradePlan } from './upgrade-plan.js';

export { failing, withoutUpgrade } from './no-upgrade.js';
export { renderPlanMarkdown } from './render/markdown.js';
export { renderPlanHtml } from './render/page.js';
export { renderPlanText } from './render/text.js';
export { joinPlans } from './summary.js';
export { planUninstall } from './uninstall.js';
export { UPGRADE_FLAGS } from './upgrade-flags.js';
export type {
  Danger,
  PlannedChange,
  PlannedHook,
  PlannedManualChange,
  PlannedObject,
  PlanOptions,
  UpgradePlan,
  UpgradePlans,
} from './upgrade-plan.js';

/** Plans an upgrade. The planner is loaded only now, so that other commands start faster. */
export async function planUpgrade(
  cluster: Cluster,
  env: Environment,
  options: PlanOptions,
  declared?: DeclaredValues,
): Promise<UpgradePlan> {
  const { makePlan } = await import('./build.js');
  return makePlan(cluster, env, options, declared);
}

// Makes the plans for a declaration's tool that runs no upgrade. This file is pure.

import { count } from '../report/plain-text.js';
import { withSummary } from './summary.js';
import type { PlannedObject, UpgradePlan } from './upgrade-plan.js';

const NO_EFFECTS = { objects: [], hooks: [], hookObjects: [], dangers: [], warnings: [], halfDone: undefined } as const;

/** Turns a plan into that for a tool which sees no change, and so runs no upgrade. A note says what the next one would do. */
export function withoutUpgrade(plan: UpgradePlan): UpgradePlan {
  const { create, update, delete: deleted, wiped } = plan.summary;
  const effects = [
    plan.outcome === 'fails' && 'fail',
    create + update + deleted > 0 && `change ${count(create + update + deleted, 'object')}`,
    plan.dangers.length > 0 && `bring ${count(plan.dangers.length, 'danger')}`,
    wiped > 0 && `wipe ${count(wiped, 'manual change')}`,
  ].filter(Boolean);
  const objects = plan.objects
    .filter(({ manual }) => manual.length > 0)
    .map(({ apiVersion, kind, namespace, name, manual }): PlannedObject => {
      const kept = manual.map((change) => ({ ...change, fate: 'kept' as const }));
      return { apiVersion, kind, namespace, name, action: 'none', changes: [], manual: kept };
    });
  const notes = effects.length > 0 ? [`The next upgrade, whatever starts it, would ${effects.join(', and ')}.`] : [];
  const unchanged = { ...NO_EFFECTS, error: undefined, advice: undefined, objects };
  return withSummary({ ...plan, ...unchanged, instead: 'nothing', outcome: 'succeeds', notes } as const);
}

/** Makes a plan fail for a reason of the tool's own. */
export function failing(plan: UpgradePlan, error: string, advice: string): UpgradePlan {
  return withSummary({ ...plan, ...NO_EFFECTS, outcome: 'fails', error, advice } as const);
}

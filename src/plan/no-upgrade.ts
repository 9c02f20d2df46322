// Makes the plans for what a declaration's tool does in place of an upgrade. This file is pure.

import { describeRef } from '../common/object.js';
import { isKeptByHelm, KEEP_POLICY } from '../helm/manifest.js';
import { newestBodyOf, type Release } from '../release/release.js';
import { count } from '../report/plain-text.js';
import { summaryOf } from './summary.js';
import type { PlannedObject, UpgradePlan } from './upgrade-plan.js';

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
  const kept = declared.filter((one) => isKeptByHelm(newestBodyOf(one)));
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
    notes: kept.map(({ ref }) => `${describeRef(ref)} stays in the cluster: it has ${KEEP_POLICY}.`),
    unchecked: problems,
    summary: summaryOf(objects),
  };
}

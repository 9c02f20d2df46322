import { describeRef, objectKey } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { isKeptByHelm, KEEP_POLICY } from '../helm/manifest.js';
import { newestBodyOf } from '../release/release.js';
import type { CheckedRelease } from '../release/scan.js';
import { Redactor } from '../report/masking/redactor.js';
import type { ReleaseReport } from '../report/report.js';
import { contentsOf } from './contents.js';
import { dangersOf } from './dangers.js';
import { withSummary } from './summary.js';
import type { PlannedManualChange, PlannedObject, UpgradePlan } from './upgrade-plan.js';

/** Plans the uninstall of a release, from its check and the report on that. */
export async function planUninstall(
  { context, inspections }: CheckedRelease,
  report: ReleaseReport,
): Promise<UpgradePlan> {
  const { cluster, release } = context;
  const manualOf = (key: string): PlannedManualChange[] => {
    const { changes = [], exempt = [] } = report.objects.find((one) => objectKey(one) === key) ?? {};
    const paused = exempt.flatMap(({ cause, reason: _reason, type, ...change }) =>
      cause === 'paused' && type ? { ...change, type, exempt: cause } : [],
    );
    return [...changes, ...paused].map((change) => ({ ...change, fate: 'wiped' }));
  };
  const kept = release.objects.filter((one) => isKeptByHelm(newestBodyOf(one)));
  const going = inspections.filter(({ object, state }) => !kept.includes(object) && state !== 'missing');
  const transitions = going.map((one) => ({
    ref: one.object.ref,
    before: one.state === 'compared' ? one.live : newestBodyOf(one.object),
  }));
  return withSummary({
    name: release.name,
    namespace: release.namespace,
    context: cluster.client.connection.context,
    at: formatTime(cluster.now()),
    instead: 'uninstall',
    outcome: 'succeeds',
    revision: release.head.ref.revision,
    helm: '',
    dangers: await dangersOf(
      transitions,
      (holder) => contentsOf(cluster.client, holder),
      Redactor.create('no-release'),
    ),
    warnings: [],
    objects: going.map(
      ({ object }): PlannedObject => ({ ...object.ref, action: 'delete', changes: [], manual: manualOf(object.key) }),
    ),
    hooks: [],
    hookObjects: [],
    notes: kept.map(({ ref }) => `${describeRef(ref)} stays in the cluster: it has ${KEEP_POLICY}.`),
    unchecked: release.problems,
  } as const);
}

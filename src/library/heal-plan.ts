import { driftIn, narrowRelease } from '../engine/choice/choose.js';
import type { Cluster } from '../engine/cluster.js';
import { cautionsFor, heal, planHealing } from '../engine/heal/heal.js';
import type { CheckedRelease, Scan } from '../engine/inspect/scan.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import { describePath } from '../manifest/field-path.js';
import { type ObjectRef, objectKey } from '../manifest/object.js';
import { buildReport } from '../report/build.js';
import type { Report } from '../report/report.js';

/** One change of a report. `field` is empty for a missing object. */
export interface ChangeRef {
  readonly release: ReleaseId;
  readonly object: ObjectRef;
  readonly field: string;
}

export interface HealPlan {
  readonly report: Report;
  /** How many objects `apply` would write. */
  readonly writes: number;
  /**
   * Heals all that was planned, or only `changes` of it; call it once. When `stop` aborts, it finishes the objects under
   * way, begins no other, and reports.
   */
  apply(options?: { readonly stop?: AbortSignal; readonly changes?: readonly ChangeRef[] }): Promise<Report>;
}

export async function planHeal(cluster: Cluster, scan: Scan, recreate: boolean): Promise<HealPlan> {
  const plan = await planHealing(scan, recreate);
  const cautions = cautionsFor(plan);
  return {
    report: buildReport(scan, cluster.now(), plan, cautions),
    writes: [...plan.values()].filter(({ result }) => result === 'planned').length,
    async apply({ stop, changes } = {}) {
      // The plan may have waited long for a yes, and the CRD of a policy may have come meanwhile.
      cluster.discovery.invalidate();
      const narrowed = scan.releases.map((one) => (changes && one.state === 'checked' ? narrowTo(one, changes) : one));
      const chosen = { ...scan, releases: await Promise.all(narrowed) };
      const planned = changes ? await planHealing(chosen, recreate) : plan;
      const { resolutions, warnings } = await heal(cluster, chosen, planned, recreate, stop);
      return buildReport(chosen, cluster.now(), resolutions, [...cautions, ...warnings]);
    },
  };
}

function narrowTo(release: CheckedRelease, changes: readonly ChangeRef[]): Promise<CheckedRelease> {
  const own = changes.filter((change) => releaseKey(change.release) === releaseKey(release.stored));
  return narrowRelease(release, (inspection) => {
    const fields = own.filter(({ object }) => objectKey(object) === inspection.object.key).map(({ field }) => field);
    if (fields.length === 0 || release.context.chosen?.has(inspection.object.key) === false) return undefined;
    if (inspection.state !== 'compared') return 'all';
    return driftIn(inspection).filter(({ at }) => fields.includes(describePath(at.path)));
  });
}

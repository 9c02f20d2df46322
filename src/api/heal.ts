import { describePath } from '../common/field-path.js';
import { type ObjectRef, objectKey } from '../common/object.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import type { Cluster } from '../release/cluster.js';
import type { CheckedRelease, Scan } from '../release/scan.js';
import { buildReport, type StrayReporter } from '../report/build.js';
import type { Report } from '../report/report.js';
import { reportOf } from '../report/summary.js';
import { planPruning, prune, pruningCautions, type Stray, type Strays, straySection } from '../strays/index.js';
import type { RolloutProgress } from '../write/careful/wait.js';
import { driftIn, narrowRelease } from '../write/choose.js';
import { cautionsFor, type Healing, heal, planHealing, recheckAfterHeal } from '../write/heal.js';

const DEFAULT_TIMEOUT_MS = 300_000;

/** One change of a report. `field` is empty for a missing object or a stray. */
export interface ChangeRef {
  readonly release: ReleaseId;
  readonly object: ObjectRef;
  readonly field: string;
}

/** What a heal does besides restoring values. */
export interface HealSteps {
  /** Allows creating Jobs, Pods, claims, volumes and namespaces, and replacing objects that cannot be updated. */
  readonly recreate?: boolean;
  /** Also deletes strays, after saving them for `planUndo`. */
  readonly prune?: boolean;
  /** Follows the rollouts of healed workloads, and takes a heal back if it makes healthy pods fail. */
  readonly wait?: boolean;
  /** How long to wait, in milliseconds. The default is five minutes. */
  readonly timeoutMs?: number;
  /** Is called about twice a second for each rollout that is followed. */
  onRollout?(progress: RolloutProgress): void;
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

/** Plans the heal of scanned releases, and with `prune` the deletion of their strays. Only `apply` writes. */
export async function planHeal(
  cluster: Cluster,
  scan: Scan<Strays>,
  { recreate = false, prune: prunes = false, wait: waits, timeoutMs = DEFAULT_TIMEOUT_MS, onRollout }: HealSteps,
): Promise<HealPlan> {
  const wait = waits ? { timeoutMs, onRollout } : undefined;
  const plan = await planHealing(scan, recreate);
  const toPrune = prunes ? await planPruning(cluster, scan) : undefined;
  const cautions = [...cautionsFor(scan, plan), ...(toPrune ? pruningCautions(scan, toPrune) : [])];
  const report = buildReport(scan, cluster.now(), withPrunings(toPrune), plan, cautions);
  return {
    report,
    writes: [...plan.values(), ...(toPrune?.values() ?? [])].filter(({ result }) => result === 'planned').length,
    async apply({ stop, changes } = {}) {
      // The user may have taken long to confirm, and the CRD of a policy may have been installed meanwhile.
      cluster.discovery.invalidate();
      scan.forgetOtherReleases();
      const narrowed = scan.releases.map((one) => (changes && one.state === 'checked' ? narrowTo(one, changes) : one));
      const chosen = { ...scan, releases: await Promise.all(narrowed) };
      const planned = changes ? await planHealing(chosen, recreate) : plan;
      const { resolutions, warnings } = await heal(cluster, chosen, planned, { recreate, wait, stop });
      // After the heal, so that the release's own objects are back before the strays that replaced them are deleted.
      const pruned = toPrune && (await prune(cluster, chosen, toPrune, stop));
      const allWarnings = [...cautions, ...warnings, ...(pruned?.warnings ?? [])];
      const after = await recheckAfterHeal(chosen, resolutions, pruned?.deleted);
      const reportStrays = withPrunings(pruned?.prunings);
      const result = buildReport(after.scan, cluster.now(), reportStrays, after.resolutions, allWarnings);
      return changes ? withSkipped(result, report) : result;
    },
  };
}

function withPrunings(prunings: ReadonlyMap<Stray, Healing> | undefined): StrayReporter<Strays> {
  return (found, redactor) => straySection(found, redactor, prunings);
}

/** Adds back the counts of what the user skipped, which has still been checked and is still drift. */
function withSkipped({ releases, warnings, errors }: Report, plan: Report): Report {
  const planned = new Map(plan.releases.map((release) => [releaseKey(release), release]));
  const counted = releases.map((release) => {
    const before = planned.get(releaseKey(release));
    if (!before || release.unchosen === undefined) return release;
    const skippedChanges = Math.max(0, release.unchosen - (before.unchosen ?? 0));
    return { ...release, checked: before.checked, skippedChanges };
  });
  return reportOf(counted, warnings, errors);
}

function narrowTo(release: CheckedRelease<Strays>, changes: readonly ChangeRef[]): Promise<CheckedRelease<Strays>> {
  const own = changes.filter((change) => releaseKey(change.release) === releaseKey(release.stored));
  const strays = release.found.strays.filter(({ candidate }) =>
    own.some(({ object }) => objectKey(object) === candidate.key),
  );
  return narrowRelease({ ...release, found: { ...release.found, strays } }, (inspection) => {
    const fields = own.filter(({ object }) => objectKey(object) === inspection.object.key).map(({ field }) => field);
    if (fields.length === 0 || release.context.chosen?.has(inspection.object.key) === false) return undefined;
    if (inspection.state !== 'compared') return 'all';
    return driftIn(inspection).filter(({ at }) => fields.includes(describePath(at.path)));
  });
}

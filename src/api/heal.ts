import { describePath } from '../common/field-path.js';
import { type ObjectRef, objectKey } from '../common/object.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import {
  afterHealing,
  type EvictionProgress,
  evictionCautions,
  planEvictions,
  restartErrors,
  restartPods,
  withChosenPods,
  withForeseenPods,
  withReaders,
} from '../pods/index.js';
import type { Cluster } from '../release/cluster.js';
import type { CheckedRelease, Scan } from '../release/scan.js';
import { buildReport } from '../report/build.js';
import type { Report } from '../report/report.js';
import { reportOf } from '../report/summary.js';
import { planPruning, prune, pruningCautions } from '../strays/index.js';
import type { RolloutProgress } from '../write/careful/wait.js';
import { driftIn, narrowRelease } from '../write/choose.js';
import { cautionsFor, heal, planHealing, recheckAfterHeal } from '../write/heal.js';
import { type Found, sections } from './finders.js';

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
  /** Also evicts edited, debugged, stale and stuck pods, one at a time and within their disruption budgets. */
  readonly restart?: boolean;
  /** How long to wait for a rollout, an eviction or a replacement, in milliseconds. The default is five minutes. */
  readonly timeoutMs?: number;
  /** Is called about twice a second for each rollout that is followed. */
  onRollout?(progress: RolloutProgress): void;
  /** Is called about twice a second while `restart` waits. */
  onEviction?(progress: EvictionProgress): void;
}

export interface HealPlan {
  readonly report: Report;
  /** How many objects `apply` would write, delete or evict. */
  readonly writes: number;
  /**
   * Heals all that was planned, or only `changes` of it; call it once. When `stop` aborts, it finishes the objects under
   * way, begins no other, and reports.
   */
  apply(options?: { readonly stop?: AbortSignal; readonly changes?: readonly ChangeRef[] }): Promise<Report>;
}

/** Plans the heal of scanned releases, with the strays to delete and the pods to evict if asked. Only `apply` writes. */
export async function planHeal(cluster: Cluster, scanned: Scan<Found>, steps: HealSteps): Promise<HealPlan> {
  const { recreate = false, prune: prunes, wait: waits, restart, timeoutMs = DEFAULT_TIMEOUT_MS } = steps;
  const { onRollout, onEviction } = steps;
  const wait = waits ? { timeoutMs, onRollout } : undefined;
  const plan = withReaders(scanned, await planHealing(scanned, recreate));
  const foreseen = await withForeseenPods(scanned, plan);
  const scan = restart ? { ...foreseen, errors: [...foreseen.errors, ...restartErrors(foreseen)] } : foreseen;
  const toEvict = restart ? await planEvictions(scan, plan) : undefined;
  const toPrune = prunes ? await planPruning(cluster, scan) : undefined;
  const cautions = [
    ...cautionsFor(scan, plan),
    ...(toPrune ? pruningCautions(scan, toPrune) : []),
    ...(toEvict ? evictionCautions(scan, toEvict) : []),
  ];
  const report = buildReport(scan, cluster.now(), sections(toPrune, toEvict), plan, cautions);
  const actions = [plan, toPrune, toEvict].flatMap((some) => [...(some?.values() ?? [])]);
  return {
    report,
    writes: actions.filter(({ result }) => result === 'planned').length,
    async apply({ stop, changes } = {}) {
      // The user may have taken long to confirm, and the CRD of a policy may have been installed meanwhile.
      cluster.discovery.invalidate();
      scan.forgetOtherReleases();
      const narrowed = scan.releases.map((one) => (changes && one.state === 'checked' ? narrowTo(one, changes) : one));
      const chosen = { ...scan, releases: await Promise.all(narrowed) };
      const planned = changes ? await planHealing(chosen, recreate) : plan;
      const { healings, warnings } = await heal(cluster, chosen, planned, { recreate, wait, stop });
      // After the heal, so that the release's own objects are back before the strays that replaced them are deleted.
      const pruned = toPrune && (await prune(cluster, chosen, toPrune, stop));
      const allWarnings = [...cautions, ...warnings, ...(pruned?.warnings ?? [])];
      const healed = afterHealing(chosen, healings);
      // Last, so that the new pods start on what has been restored. What the heal has left undone forbids an eviction.
      const evictions =
        toEvict &&
        (await restartPods(healed, await planEvictions(healed, healings, toEvict), { timeoutMs, stop, onEviction }));
      const after = await recheckAfterHeal(healed, healings, pruned?.deleted);
      const reportSections = sections(pruned?.prunings, evictions);
      const result = buildReport(after.scan, cluster.now(), reportSections, after.healings, allWarnings);
      return changes ? withSkipped(result, report) : result;
    },
  };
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

async function narrowTo(release: CheckedRelease<Found>, changes: readonly ChangeRef[]): Promise<CheckedRelease<Found>> {
  const own = changes.filter((change) => releaseKey(change.release) === releaseKey(release.stored));
  const strays = release.found.strays.filter(({ candidate }) =>
    own.some(({ object }) => objectKey(object) === candidate.key),
  );
  const narrowed = await narrowRelease({ ...release, found: { ...release.found, strays } }, (inspection) => {
    const fields = own.filter(({ object }) => objectKey(object) === inspection.object.key).map(({ field }) => field);
    if (fields.length === 0 || release.context.chosen?.has(inspection.object.key) === false) return undefined;
    if (inspection.state !== 'compared') return 'all';
    return driftIn(inspection).filter(({ at }) => fields.includes(describePath(at.path)));
  });
  return withChosenPods(narrowed);
}

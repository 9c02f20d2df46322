// Adds pods to the plan of a heal: who reads the configuration that it restores, which pods it leaves behind, and which
// of them `--restart` evicts.

import pLimit from 'p-limit';
import { expectedFailure } from '../common/errors.js';
import { describeRef } from '../common/object.js';
import { configUsesOf, reads } from '../drift/config-uses.js';
import { isHealable } from '../drift/finding.js';
import { isOnDelete } from '../drift/impact.js';
import { releaseKey } from '../helm/revision-ref.js';
import { PODS } from '../kube/resource.js';
import { isUnchosen } from '../release/chosen.js';
import { changeOf, findingsIn, hasDrift, type Inspection } from '../release/inspect/inspection.js';
import { type DeclaredObject, newestBodyOf } from '../release/release.js';
import { type CheckedRelease, checkedIn, type Scan } from '../release/scan.js';
import { workloadsOf } from '../release/workloads.js';
import { isSettled } from '../report/summary.js';
import type { Healing, Healings } from '../write/heal.js';
import { type HealedChange, lastingChanges } from './after-heal.js';
import { type Evictions, isReplaced, type PodFinding, type Pods, uncheckedBecause } from './find.js';
import { workloadName } from './report.js';
import type { SurveyedPods } from './survey.js';

const CONCURRENCY = 8;

/** Names, in the plan of each ConfigMap and Secret, the workloads of its release that read what will be restored. */
export function withReaders(scan: Scan, plan: Healings): Healings {
  const named: Healings = new Map(plan);
  for (const { context, inspections } of checkedIn(scan))
    for (const inspection of inspections) {
      const healing = plan.get(inspection);
      if (healing?.result !== 'planned') continue;
      const keys = inspection.state === 'compared' ? plannedChanges(inspection).map(({ key }) => key) : [undefined];
      const readBy = workloadsOf(context.release)
        .filter((one) =>
          configUsesOf(newestBodyOf(one)).some((use) => keys.some((key) => reads(use, inspection.object.key, key))),
        )
        .map(({ ref }) => workloadName(ref));
      if (readBy.length > 0) named.set(inspection, { ...healing, readBy });
    }
  return named;
}

/** Adds the pods that will be stale or stuck once the plan is applied. */
export async function withForeseenPods<Found extends SurveyedPods>(
  scan: Scan<Found>,
  plan: Healings,
): Promise<Scan<Found>> {
  const releases = await pLimit(CONCURRENCY).map(scan.releases, async (release) => {
    if (release.state !== 'checked') return release;
    const { found } = release;
    try {
      return { ...release, found: { ...found, pods: [...found.pods, ...(await foresee(release, plan))] } };
    } catch (error) {
      return { ...release, found: { ...found, uncheckedPods: uncheckedBecause(expectedFailure(error)) } };
    }
  });
  return { ...scan, releases };
}

async function foresee(
  { context, inspections, found }: CheckedRelease<SurveyedPods>,
  plan: Healings,
): Promise<PodFinding[]> {
  const changes = inspections.filter((one) => plan.get(one)?.result === 'planned').flatMap(plannedChanges);
  const foreseen: PodFinding[] = [];
  for (const workload of changes.length > 0 ? workloadsOf(context.release) : []) {
    const healing = inspections.flatMap((one) => (one.object === workload ? (plan.get(one) ?? []) : []))[0];
    const rollsOut =
      healing?.result === 'planned' && healing.impact?.includes('restart') && !isOnDelete(newestBodyOf(workload));
    // A rollout replaces the pods that would be stale.
    const lasting = rollsOut ? changes.filter(({ object }) => object === workload.key) : changes;
    foreseen.push(...((await found.judge?.foresee(workload, lasting)) ?? []));
  }
  return foreseen.filter(
    (one) => !found.pods.some(({ pod, finding }) => pod.uid === one.pod.uid && finding === one.finding),
  );
}

function plannedChanges(inspection: Inspection): HealedChange[] {
  const { object } = inspection;
  const changes = findingsIn(inspection).filter(isHealable).map(changeOf);
  return lastingChanges(object.ref, newestBodyOf(object), changes, Number.POSITIVE_INFINITY);
}

/** Keeps the findings about the workloads that were chosen, and about the readers of a chosen ConfigMap or Secret. */
export function withChosenPods<Found extends Pods>(release: CheckedRelease<Found>): CheckedRelease<Found> {
  const { chosen } = release.context;
  if (!chosen) return release;
  return keepPods(release, ({ workload, cause }) => chosen.has(workload.key) || chosen.has(cause?.object ?? ''));
}

/** Drops the foreseen findings whose heal has not happened after all. */
export function afterHealing<Found extends Pods>(scan: Scan<Found>, healings: Healings): Scan<Found> {
  const releases = scan.releases.map((release) => {
    if (release.state !== 'checked') return release;
    const healed = release.inspections.filter((one) => healings.get(one)?.result === 'healed');
    const hasHappened = ({ object, healedAt }: HealedChange): boolean =>
      Number.isFinite(healedAt) || healed.some((one) => one.object.key === object);
    return keepPods(release, ({ cause }) => !cause || hasHappened(cause));
  });
  return { ...scan, releases };
}

function keepPods<Found extends Pods>(
  release: CheckedRelease<Found>,
  keeps: (finding: PodFinding) => boolean,
): CheckedRelease<Found> {
  return { ...release, found: { ...release.found, pods: release.found.pods.filter(keeps) } };
}

/**
 * Says what `--restart` will do to each pod, given what the heal does to the release's objects. It writes nothing. What
 * an `agreed` plan has refused stays refused.
 */
export async function planEvictions(scan: Scan<Pods>, healings: Healings, agreed?: Evictions): Promise<Evictions> {
  const plan = new Map<string | undefined, Healing>(agreed);
  for (const release of checkedIn(scan)) {
    const { cluster, permit } = release.context;
    for (const finding of release.found.pods.filter(({ exemption }) => !exemption)) {
      const { pod, workload, obstacle } = finding;
      if (plan.get(pod.uid)?.result === 'refused') continue;
      const access = await cluster.writer(permit, { ref: workload.ref, resource: PODS });
      const action = isReplaced(finding) ? 'restart' : 'evict';
      const drift = action === 'restart' ? refusalForDrift(release, workload, healings) : undefined;
      const reason = 'refusal' in access ? access.refusal : (obstacle ?? drift);
      plan.set(pod.uid, reason ? { result: 'refused', reason } : { result: 'planned', action });
    }
  }
  return plan;
}

/** Says why a new pod would not run the release either, if it would not. */
function refusalForDrift(
  { inspections }: CheckedRelease,
  workload: DeclaredObject,
  healings: Healings,
): string | undefined {
  const inputs = [workload.key, ...configUsesOf(newestBodyOf(workload)).map(({ object }) => object)];
  const isLeft = (one: Inspection): boolean => {
    if (one.state === 'error' || findingsIn(one).some(isUnchosen) || ('verdict' in one && isUnchosen(one))) return true;
    const heal = healings.get(one);
    return hasDrift(one) && heal?.result !== 'planned' && !isSettled({ heal });
  };
  const left = inspections.find((one) => inputs.includes(one.object.key) && isLeft(one));
  return left && `A new pod would start on the ${describeRef(left.object.ref)}, which is not healed. Heal that first.`;
}

/** Warns of each eviction that takes a workload's only pod away. */
export function evictionCautions(scan: Scan<Pods>, plan: Evictions): string[] {
  const cautions = checkedIn(scan).flatMap(({ found }) =>
    found.pods
      .filter((one) => plan.get(one.pod.uid)?.result === 'planned' && one.isAlone)
      .map(({ workload }) => `${describeRef(workload.ref)} has one pod, so it is down until the replacement is ready.`),
  );
  return [...new Set(cautions)];
}

/** Returns one error if the pods of any release could not all be read, since `--restart` may then miss some. */
export function restartErrors(scan: Scan<Pods>): string[] {
  const unseen = checkedIn(scan).filter(({ found }) => found.uncheckedPods);
  const [first] = unseen;
  const more = unseen.length > 1 ? ` and ${unseen.length - 1} more` : '';
  return first ? [`--restart may miss pods of ${releaseKey(first.stored)}${more}. ${first.found.uncheckedPods}`] : [];
}

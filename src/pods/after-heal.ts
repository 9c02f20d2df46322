// Judges which pods a heal leaves behind: stale ones, which started on the configuration that it reverted, and stuck
// ones, which run the template that it reverted. This file is pure.

import { type FieldPath, getAt, livePositions, parsePointer, setAt } from '../common/field-path.js';
import { dig, equal, type JsonObject, listAt, numberAt, stringAt } from '../common/json.js';
import { describeRef, groupKind, type ObjectRef, objectKey } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { compare } from '../drift/compare.js';
import { type ConfigUse, reads } from '../drift/config-uses.js';
import { isUpToDate } from '../drift/health/pod.js';
import { countsAt, type Failure, rolloutRevisionOf, type WorkloadStatus } from '../drift/health/workload.js';
import { isInPodTemplate, isOnDelete } from '../drift/impact.js';
import { type Risk, riskOf } from '../drift/risk/risk.js';
import { UNKNOWN_SCHEMA } from '../drift/schema.js';
import type { Change, NumberedEntry } from '../release/state/journal-format.js';
import { pathOf } from '../report/masking/credential-places.js';
import { hasRisk, riskyFirst } from '../report/summary.js';
import type { Verdict } from './edits.js';
import type { PodFacts } from './facts.js';

/** A change to a pod template, or to the data of a ConfigMap or Secret, that has been healed or is about to be. */
export interface HealedChange {
  readonly ref: ObjectRef;
  /** The `objectKey` of `ref`. */
  readonly object: string;
  readonly field: string;
  /** The key of the data, unless the change is to all of it or to a template. */
  readonly key?: string;
  readonly by?: string;
  /** When it was made at the latest. That is not known of a removal. */
  readonly madeAt?: number;
  /** It is infinite for a heal that is only planned. */
  readonly healedAt: number;
  readonly risk?: Risk;
  /** For a change to a template, checks whether a ReplicaSet has it. It is absent where the value is not known. */
  isIn?(replicaSet: JsonObject): boolean;
}

/** A verdict, with the change that it goes back to. */
export type AfterHeal = Verdict & { readonly cause: HealedChange };

/** Picks the changes that pods can outlast. One whose value the release has adopted since is left out. */
export function lastingChanges(
  ref: ObjectRef,
  declared: JsonObject,
  changes: readonly Change[],
  healedAt: number,
): HealedChange[] {
  const isConfig = ['ConfigMap', 'Secret'].includes(groupKind(ref));
  return changes.flatMap((change) => {
    const { path, field, by, at, actual, abridged } = change;
    const steps = parsePointer(path);
    const [top = '', key] = steps;
    if (isConfig ? !['data', 'binaryData'].includes(top) : !isInPodTemplate(steps)) return [];
    if (isConfig && !abridged && equal(actual, dig(declared, ...steps))) return [];
    const madeAt = Date.parse(at ?? '') || undefined;
    const positions = isConfig ? [] : livePositions(pathOf(change, declared));
    const isKnown = actual !== undefined && !equal(actual, getAt(declared, positions));
    const isIn = isKnown ? (replicaSet: JsonObject): boolean => equal(getAt(replicaSet, positions), actual) : undefined;
    const particulars = isConfig ? { key } : { risk: riskOfChange(declared, positions, change), isIn };
    return { ref, object: objectKey(ref), field, by, madeAt, healedAt, ...particulars };
  });
}

/** The journal has no risks, so a change to a template is judged again. */
function riskOfChange(declared: JsonObject, path: FieldPath<number>, change: Change): Risk | undefined {
  if (change.abridged) return undefined;
  const [parent, last] = [path.slice(0, -1), path.at(-1)];
  const changed =
    change.type === 'added' && typeof last === 'number'
      ? setAt(declared, parent, listAt(getAt(declared, parent)).toSpliced(last, 0, change.actual ?? null))
      : setAt(declared, path, change.actual);
  const differences = compare(declared, changed, UNKNOWN_SCHEMA, () => false);
  return differences.flatMap((one) => riskOf(one, declared, changed) ?? [])[0];
}

/**
 * Picks the heals of a journal that are in effect. One that was undone counts only once its object is healed again, apart
 * from the risks that a take-back has left healed.
 */
export function healsInEffect(entries: readonly NumberedEntry[]): NumberedEntry[] {
  // A wiped change is recorded after its upgrade, when new pods may have started already.
  const heals = entries.filter(
    ({ confirmed, wiped, action }) => confirmed && !wiped && ['update', 'recreate'].includes(action),
  );
  const lastHeal = new Map<string, number>();
  for (const { id, object, undoneAt } of heals)
    if (!undoneAt) lastHeal.set(objectKey(object), Math.max(id, lastHeal.get(objectKey(object)) ?? 0));
  return heals.flatMap((entry) => {
    const { id, object, changes, stillHealed } = entry;
    if (id <= (lastHeal.get(objectKey(object)) ?? 0)) return entry;
    return stillHealed ? { ...entry, changes: changes.filter(({ field }) => stillHealed.includes(field)) } : [];
  });
}

/** Judges whether a container started on a change. Times are in seconds, and one of the same second proves nothing. */
export function judgeStale(
  { starts = {} }: PodFacts,
  uses: readonly ConfigUse[],
  changes: readonly HealedChange[],
): AfterHeal | undefined {
  const cause = changes.find(({ object, key, madeAt = Number.POSITIVE_INFINITY, healedAt }) =>
    uses.some((use) => {
      const startedAt = starts[use.container] ?? 0;
      return reads(use, object, key) && madeAt < startedAt && startedAt < healedAt;
    }),
  );
  if (!cause) return undefined;
  const config = describeRef({ ...cause.ref, namespace: undefined });
  return afterHeal('stale', `it started while the ${config} held a change to ${cause.field}`, cause);
}

/** What is known of a StatefulSet or DaemonSet whose pods may be stuck. */
export interface WorkloadFacts {
  readonly declared: JsonObject;
  readonly status: WorkloadStatus;
  /** When the release's present revision was deployed. */
  readonly deployedAt: number;
  readonly now: number;
}

/** Checks whether the controller of a workload ever leaves an outdated pod as it is. */
export function mayLeavePods(declared: JsonObject): boolean {
  if (isOnDelete(declared)) return true;
  // Below a partition, an outdated pod is what the chart asks for.
  const partition = numberAt(declared, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0;
  const isOrdered = stringAt(declared, 'spec', 'podManagementPolicy') !== 'Parallel';
  return declared.kind === 'StatefulSet' && isOrdered && partition === 0;
}

/** Judges whether a pod runs a template that was healed away, and waits in vain for its controller. */
export function judgeStuck(
  pod: PodFacts,
  workload: WorkloadFacts,
  changes: readonly HealedChange[],
): AfterHeal | undefined {
  const { declared, status, deployedAt, now } = workload;
  const onDelete = isOnDelete(declared);
  const isBroken = !pod.ready && pod.failure !== undefined && countsAt(pod.failure, now);
  if (!mayLeavePods(declared) || !status.observed || status.template === undefined || !(onDelete || isBroken))
    return undefined;
  const cause = riskyFirst(changes, hasRisk).find(({ madeAt = deployedAt, healedAt }) => {
    // Until the heal, the template with the change is the present one.
    if (healedAt === Number.POSITIVE_INFINITY) return isUpToDate(pod, status);
    // A broken pod can be older than the last attempt to fix it, since that did not replace it either.
    const from = onDelete ? madeAt : Math.min(madeAt, deployedAt);
    return !isUpToDate(pod, status) && from <= pod.createdAt && pod.createdAt <= healedAt;
  });
  const why = onDelete ? 'OnDelete replaces no pod' : 'a StatefulSet replaces no pod while one is not ready';
  return cause && afterHeal('stuck', `it runs a template with a change to ${cause.field}, and ${why}`, cause);
}

/** Returns the failure of a pod with another template, behind which a ready pod waits to be replaced. */
export function failureAhead(pod: PodFacts, siblings: readonly PodFacts[], now: number): Failure | undefined {
  const others = pod.ready ? siblings.filter(({ template }) => template !== pod.template) : [];
  return others.flatMap((one) => one.failure ?? []).find((one) => countsAt(one, now));
}

/**
 * Judges whether a ready pod runs a template that was healed away, and stays because the pods that replace it fail. Its
 * `replicaSet` shows that template. A pod that has none is judged by when the first pod of its template was made.
 */
export function judgeBehindFailure(
  pod: PodFacts,
  siblings: readonly PodFacts[],
  { status, now }: WorkloadFacts,
  changes: readonly HealedChange[],
  replicaSet?: JsonObject,
): AfterHeal | undefined {
  const failure = failureAhead(pod, siblings, now);
  // The present ReplicaSet has the change if someone has made it again, and that is drift.
  const isPresent = replicaSet ? rolloutRevisionOf(replicaSet) === status.revision : isUpToDate(pod, status);
  if (!failure || !status.observed || isPresent) return undefined;
  const firstAt = Math.min(
    ...siblings.filter((one) => one.template === pod.template).map(({ createdAt }) => createdAt),
  );
  const hasChange = ({ madeAt = Number.POSITIVE_INFINITY, healedAt, isIn }: HealedChange): boolean =>
    healedAt <= now && (replicaSet ? isIn?.(replicaSet) === true : madeAt <= firstAt && firstAt <= healedAt);
  const cause = riskyFirst(changes, hasRisk).find(hasChange);
  if (!cause) return undefined;
  const why = `the rollout that would replace it is stalled, since ${failure.reason}`;
  const verdict = afterHeal('stuck', `it runs a template with a change to ${cause.field}, and ${why}`, cause);
  return { ...verdict, obstacle: 'The workload cannot spare it while its new pods fail. Mend those first.' };
}

function afterHeal(finding: Verdict['finding'], reason: string, cause: HealedChange): AfterHeal {
  const at = Number.isFinite(cause.healedAt) ? formatTime(cause.healedAt) : undefined;
  return { finding, reason, by: cause.by, at, risk: cause.risk, cause };
}

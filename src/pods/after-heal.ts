// Judges which pods a heal leaves behind: stale ones, which started on the configuration that it reverted, and stuck
// ones, which run the template that it reverted. This file is pure.

import { parsePointer } from '../common/field-path.js';
import { dig, equal, type JsonObject, numberAt, stringAt } from '../common/json.js';
import { describeRef, groupKind, type ObjectRef, objectKey } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { type ConfigUse, reads } from '../drift/config-uses.js';
import { isUpToDate } from '../drift/health/pod.js';
import { countsAt, type WorkloadStatus } from '../drift/health/workload.js';
import { isInPodTemplate, isOnDelete } from '../drift/impact.js';
import type { Change, NumberedEntry } from '../release/state/journal-format.js';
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
  return changes.flatMap(({ path, field, by, at, actual, abridged }) => {
    const steps = parsePointer(path);
    const [top = '', key] = steps;
    if (isConfig ? !['data', 'binaryData'].includes(top) : !isInPodTemplate(steps)) return [];
    if (isConfig && !abridged && equal(actual, dig(declared, ...steps))) return [];
    const madeAt = Date.parse(at ?? '') || undefined;
    return { ref, object: objectKey(ref), field, key: isConfig ? key : undefined, by, madeAt, healedAt };
  });
}

/** Picks the heals of a journal that are in effect. One that was undone counts only once its object is healed again. */
export function healsInEffect(entries: readonly NumberedEntry[]): NumberedEntry[] {
  // A wiped change is recorded after its upgrade, when new pods may have started already.
  const heals = entries.filter(
    ({ confirmed, wiped, action }) => confirmed && !wiped && ['update', 'recreate'].includes(action),
  );
  const lastHeal = new Map<string, number>();
  for (const { id, object, undoneAt } of heals)
    if (!undoneAt) lastHeal.set(objectKey(object), Math.max(id, lastHeal.get(objectKey(object)) ?? 0));
  return heals.filter(({ id, object }) => id <= (lastHeal.get(objectKey(object)) ?? 0));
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
  if (!status.observed || status.template === undefined || !(onDelete || isBroken)) return undefined;
  const cause = changes.find(({ madeAt = deployedAt, healedAt }) => {
    // Until the heal, the template with the change is the present one.
    if (healedAt === Number.POSITIVE_INFINITY) return isUpToDate(pod, status);
    // A broken pod can be older than the last attempt to fix it, since that did not replace it either.
    const from = onDelete ? madeAt : Math.min(madeAt, deployedAt);
    return !isUpToDate(pod, status) && from <= pod.createdAt && pod.createdAt <= healedAt;
  });
  const why = onDelete ? 'OnDelete replaces no pod' : 'a StatefulSet replaces no pod while one is not ready';
  return cause && afterHeal('stuck', `it runs a template with a change to ${cause.field}, and ${why}`, cause);
}

function afterHeal(finding: Verdict['finding'], reason: string, cause: HealedChange): AfterHeal {
  const at = Number.isFinite(cause.healedAt) ? formatTime(cause.healedAt) : undefined;
  return { finding, reason, by: cause.by, at, cause };
}

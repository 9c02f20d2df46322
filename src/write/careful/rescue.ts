import { fieldsOverlap } from '../../common/field-path.js';
import { describeRef } from '../../common/object.js';
import type { Finding } from '../../drift/finding.js';
import { isUpToDate, type PodHealth } from '../../drift/health/pod.js';
import { type Failure, precedes, type SeenWorkload, type WorkloadStatus } from '../../drift/health/workload.js';
import { isInPodTemplate } from '../../drift/impact.js';
import type { ReleaseContext } from '../../release/context.js';
import type { Inspection } from '../../release/inspect/inspection.js';
import type { DeclaredObject } from '../../release/release.js';
import { holdCovering } from '../../release/state/held-changes.js';
import { seenWorkload, templateTest, workloadsOf } from '../../release/workloads.js';

/** A failure that begins this soon after an edit is put down to it. That covers the default progress deadline. */
const SHOWS_WITHIN_MS = 15 * 60_000;
/** Both times are in whole seconds, and the edit's is that of its event. */
const WHOLE_SECONDS_MS = 2000;

/** A failure of one of the release's workloads. */
interface Evidence {
  readonly failure: Failure;
  /** Set for a pod of the edited workload, if it is known whether the pod has the edited template. */
  readonly hasEditedTemplate?: boolean;
}

/**
 * Returns the changes that were made while a workload of the release was already failing, each with the evidence.
 * `madeAt` stands in where `managedFields` has no time.
 */
export async function findRescues<Edit extends { readonly finding?: Finding }>(
  context: ReleaseContext,
  inspection: Inspection,
  edits: readonly Edit[],
  madeAt: number | undefined,
): Promise<{ edit: Edit; evidence: string }[]> {
  // The evidence names pods, and a forged release can declare any workload.
  const own = context.ownObjectKeys;
  const considered = own.has(inspection.object.key)
    ? workloadsOf(context.release).filter(({ key }) => own.has(key))
    : [];
  const all = (await Promise.all(considered.map((one) => evidenceOf(context, one, inspection)))).flat();
  if (all.length === 0) return [];
  const timeOf = ({ finding }: Edit): number => Date.parse(finding?.writtenAt ?? '') || 0;
  // A removal has no time of its own, and mostly comes with the object's other changes.
  const fallbackTime = madeAt ?? edits.reduce((time, one) => Math.max(time, timeOf(one)), 0);
  return edits.flatMap((edit) => {
    const changesTemplate = isInPodTemplate(edit.finding?.at.path ?? []);
    const found = all.find((one) => showsRescue(one, timeOf(edit) || fallbackTime, changesTemplate));
    return found ? { edit, evidence: found.failure.reason } : [];
  });
}

/** Returns the evidence that a workload of the release is failing, if one is. A run of Helm is then a rescue. */
export async function presentFailureOf(context: ReleaseContext): Promise<string | undefined> {
  const own = workloadsOf(context.release).filter(({ key }) => context.ownObjectKeys.has(key));
  const all = (await Promise.all(own.map((one) => evidenceOf(context, one)))).flat();
  return all.find(({ failure }) => precedes(failure, context.cluster.now()))?.failure.reason;
}

/** A failure that the change itself has caused is no evidence. `editedAt` is zero where the time is not known. */
function showsRescue({ failure, hasEditedTemplate }: Evidence, editedAt: number, changesTemplate: boolean): boolean {
  if (changesTemplate && hasEditedTemplate) return false;
  if (editedAt > 0) return precedes(failure, editedAt);
  return changesTemplate && hasEditedTemplate === false && failure.from === undefined;
}

async function evidenceOf(context: ReleaseContext, workload: DeclaredObject, edited?: Inspection): Promise<Evidence[]> {
  const isEdited = workload.key === edited?.object.key;
  const live = isEdited && edited.state === 'compared' ? edited.live : undefined;
  const [seen, found] = await Promise.all([seenWorkload(context, workload, live), context.podsOf(workload)]);
  const counts = (failure: Failure, pod?: PodHealth): boolean =>
    !isCausedByDrift(context, workload, isEdited ? seen?.earlier : seen?.status, failure, pod);
  const ofStatus = seen?.failure && counts(seen.failure) ? [{ failure: seen.failure }] : [];
  if (!found) return isEdited && seen ? [...ofStatus, ...unreadyBeforeEdit(workload, seen)] : ofStatus;
  const isPresent = live && seen && templateTest(context.cluster.client, workload.ref, seen.status);
  const evidenceIn = async (pod: PodHealth): Promise<Evidence[]> => {
    // A pod that is only starting gives no evidence yet, and must not cost a request.
    if (!pod.failure || (pod.failure.from ?? 0) > context.cluster.now() || !counts(pod.failure, pod)) return [];
    return [{ failure: pod.failure, hasEditedTemplate: await isPresent?.(pod) }];
  };
  const ofPods = await Promise.all([...found.pods, found.ended ?? []].flat().map(evidenceIn));
  return [...ofPods.flat(), ...ofStatus];
}

/**
 * Checks whether an earlier edit of the pod template, which was no rescue, has caused a failure. The release is then not at
 * fault, and the heal of that edit is the fix. `status` is the workload's before the change that is being judged.
 */
function isCausedByDrift(
  { seen, held, release }: ReleaseContext,
  { key, ref }: DeclaredObject,
  status: WorkloadStatus | undefined,
  { since }: Failure,
  pod: PodHealth | undefined,
): boolean {
  const known = seen.changes.get(key);
  const inTemplate = [...(known ?? [])].filter(([field]) => fieldsOverlap(field, 'spec.template'));
  // A StatefulSet keeps the broken pod of an edit that has been healed. An older pod is one that the upgrade has left.
  if (known && inTemplate.length === 0 && ref.kind === 'StatefulSet' && pod && status?.template)
    return !isUpToDate(pod, status) && pod.createdAt >= (release.head.ref.modifiedAt ?? release.head.startedAt);
  return inTemplate.some(([field, change]) => {
    const delay = since - change.since;
    return delay > -WHOLE_SECONDS_MS && delay < SHOWS_WITHIN_MS && !holdCovering(held.on(key), field);
  });
}

/** Where pods may not be listed, unready replicas are all that shows a crash before the progress deadline. */
function unreadyBeforeEdit({ ref }: DeclaredObject, { earlier }: SeenWorkload): Evidence[] {
  if (!earlier || earlier.unready <= 0) return [];
  const subject = describeRef({ ...ref, namespace: undefined });
  return [
    { failure: { reason: `the status of the ${subject} shows ${earlier.unready} of its pods unready`, since: 0 } },
  ];
}

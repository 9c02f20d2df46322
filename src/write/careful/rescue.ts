import { describeRef } from '../../common/object.js';
import type { Finding } from '../../drift/finding.js';
import type { PodHealth } from '../../drift/health/pod.js';
import { type Failure, precedes, type SeenWorkload } from '../../drift/health/workload.js';
import { isInPodTemplate } from '../../drift/impact.js';
import type { ReleaseContext } from '../../release/context.js';
import type { Inspection } from '../../release/inspect/inspection.js';
import type { DeclaredObject } from '../../release/release.js';
import { seenWorkload, templateTest, workloadsOf } from '../../release/workloads.js';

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

/** A failure that the change itself has caused is no evidence. `editedAt` is zero where the time is not known. */
function showsRescue({ failure, hasEditedTemplate }: Evidence, editedAt: number, changesTemplate: boolean): boolean {
  if (changesTemplate && hasEditedTemplate) return false;
  if (editedAt > 0) return precedes(failure, editedAt);
  return changesTemplate && hasEditedTemplate === false && failure.from === undefined;
}

async function evidenceOf(context: ReleaseContext, workload: DeclaredObject, edited: Inspection): Promise<Evidence[]> {
  const isEdited = workload.key === edited.object.key;
  const live = isEdited && edited.state === 'compared' ? edited.live : undefined;
  const [seen, found] = await Promise.all([seenWorkload(context, workload, live), context.podsOf(workload)]);
  const ofStatus = seen?.failure ? [{ failure: seen.failure }] : [];
  if (!found) return isEdited && seen ? [...ofStatus, ...unreadyBeforeEdit(workload, seen)] : ofStatus;
  const isPresent = live && seen && templateTest(context.cluster.client, workload.ref, seen.status);
  const evidenceIn = async (pod: PodHealth): Promise<Evidence[]> => {
    // A pod that is only starting gives no evidence yet, and must not cost a request.
    if (!pod.failure || (pod.failure.from ?? 0) > context.cluster.now()) return [];
    return [{ failure: pod.failure, hasEditedTemplate: await isPresent?.(pod) }];
  };
  const ofPods = await Promise.all([...found.pods, found.ended ?? []].flat().map(evidenceIn));
  return [...ofPods.flat(), ...ofStatus];
}

/** Where pods may not be listed, unready replicas are all that shows a crash before the progress deadline. */
function unreadyBeforeEdit({ ref }: DeclaredObject, { earlier }: SeenWorkload): Evidence[] {
  if (!earlier || earlier.unready <= 0) return [];
  const subject = describeRef({ ...ref, namespace: undefined });
  return [
    { failure: { reason: `the status of the ${subject} shows ${earlier.unready} of its pods unready`, since: 0 } },
  ];
}

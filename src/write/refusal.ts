import { messageOf } from '../common/errors.js';
import { describePath } from '../common/field-path.js';
import type { ObjectRef } from '../common/object.js';
import { mayBeDeleted, riskOfCreating, riskOfFinalizing } from '../drift/special-kinds.js';
import { hasStatus } from '../kube/api-error.js';
import { IMMUTABLE_FIELD } from '../kube/resource.js';
import { isUnchosen } from '../release/chosen.js';
import type { WriteRefusal } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { findingsIn, type Inspection } from '../release/inspect/inspection.js';
import { servedResource } from '../release/release.js';
import { refusalForOtherRelease } from './other-releases.js';

/** Returns why a heal would be refused, for a plan or a warning. It leaves out the preflight's fresh reads. */
export async function predictRefusal(
  context: ReleaseContext,
  inspection: Inspection,
  recreate: boolean,
): Promise<WriteRefusal | undefined> {
  return (await refusalToHeal(context, inspection, recreate)) ?? refusalByPermit(context, inspection);
}

/** Returns why the object itself cannot be healed, and what to do about it. */
export async function refusalToHeal(
  context: ReleaseContext,
  inspection: Inspection,
  recreate: boolean,
): Promise<WriteRefusal | undefined> {
  const { permit } = context;
  if (permit.refusal) return { refusal: permit.refusal };
  if (inspection.state === 'terminating')
    return { refusal: 'It is being deleted. Wait until it is gone, or see to its finalizers, and heal again.' };
  const foreign = await refusalForOtherRelease(context, inspection);
  if (foreign) return foreign;
  const refusal = whyNotWritable(inspection, recreate);
  // Advice on how to write the object would mislead where the release may not write it at all.
  return refusal ? ((await refusalByPermit(context, inspection)) ?? { refusal }) : undefined;
}

async function refusalByPermit(
  { cluster, permit }: ReleaseContext,
  { object }: Inspection,
): Promise<WriteRefusal | undefined> {
  const access = await cluster.writer(permit, { ref: object.ref, resource: servedResource(object) });
  return 'refusal' in access ? access : undefined;
}

function whyNotWritable(inspection: Inspection, recreate: boolean): string | undefined {
  const { ref } = inspection.object;
  const risk = inspection.state === 'missing' && !recreate ? riskOfCreating(ref) : undefined;
  if (risk) return `It is not created by default: ${risk}. Run "keelson heal --recreate" to create it.`;
  if (inspection.state !== 'compared' || !(inspection.dryRun instanceof Error)) return undefined;
  if (!recreate || !needsRecreating(inspection.dryRun, ref)) return explainRejection(inspection.dryRun, inspection);
  const finalizer = riskOfFinalizing(inspection.live);
  return (
    finalizer &&
    `It cannot be updated, and is not replaced, since ${finalizer}. Put the change into the chart, or replace it by hand.`
  );
}

function isImmutable(error: unknown): boolean {
  return hasStatus(error, 422) && IMMUTABLE_FIELD.test(error.serverMessage);
}

/** Checks whether the server refused an update that deleting and creating the object would achieve. */
export function needsRecreating(error: unknown, ref: ObjectRef): boolean {
  return isImmutable(error) && mayBeDeleted(ref);
}

/** Explains the server's refusal of a correction, and says what to do. */
export function explainRejection(error: unknown, inspection: Inspection): string {
  const { ref } = inspection.object;
  if (!hasStatus(error, 400, 422)) return messageOf(error);
  const said = `The server refuses the correction: ${error.serverMessage.replace(/\.?\s*$/, '.')}`;
  const unchosen = findingsIn(inspection).filter(isUnchosen);
  if (!isImmutable(error) && unchosen.length > 0)
    return `${said} It may be valid only together with ${unchosen.map(({ at }) => describePath(at.path)).join(', ')}. Choose that too.`;
  if (!isImmutable(error)) return `${said} Put the object right by hand, or accept the change with an ignore rule.`;
  return mayBeDeleted(ref)
    ? `${said} Run "keelson heal --recreate" to delete the object and create it anew.`
    : `${said} Keelson never deletes a ${ref.kind}: put the change into the chart, or accept it with an ignore rule.`;
}

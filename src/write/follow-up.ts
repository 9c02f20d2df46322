import { retry } from '../common/async.js';
import { getAt } from '../common/field-path.js';
import { equal, type JsonObject } from '../common/json.js';
import { annotationOf, isTerminating, resourceVersionOf, uidOf } from '../common/object.js';
import { FieldSet, withoutManagedFields } from '../drift/managed-fields.js';
import { changedSince, type Overwritten, overwrittenBy, putBack } from '../drift/overwritten.js';
import { mayBeDeleted } from '../drift/special-kinds.js';
import { holdsAsWritten } from '../drift/untouched.js';
import { hasStatus, isUnanswered } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { findStored } from '../release/catalog.js';
import type { ReleaseContext } from '../release/context.js';
import { resourceFor } from '../release/inspect/dry-run.js';
import { inspectAndRemember } from '../release/inspect/inspect.js';
import { type Compared, type Inspection, untrackedRisks } from '../release/inspect/inspection.js';
import { loadRelease, servedResource } from '../release/release.js';
import type { Intent } from './journalled-write.js';

// Two writes can follow that of a heal. Its preflight covers them, and neither overwrites anything but what it wrote.

/** Gives the declared fields back to the installer, by a patch of `managedFields` alone. */
export function handBack(context: ReleaseContext, writer: KubeClient, first: Inspection): Promise<Inspection> {
  const { object } = first;
  // Controllers update the status right after a correction, so conflicts are usual here.
  return retry({ attempts: 8, on: (error) => hasStatus(error, 404, 409) || isUnanswered(error) }, async (attempt) => {
    const inspection = attempt === 1 ? first : await inspectAndRemember(context, object);
    if (inspection.state !== 'compared' || !inspection.handBack) return inspection;
    const managedFields = [...inspection.handBack.managedFields, ...ownerOfUntrackedRisks(inspection)];
    const metadata = { resourceVersion: resourceVersionOf(inspection.live), managedFields };
    const patched = await writer.patch(resourceFor(inspection), object.ref, 'merge', { metadata });
    return inspectAndRemember(context, object, async () => patched);
  });
}

/** Once `managedFields` is back, an addition that nobody owns passes for the server's. A risky one has to stay in view. */
function ownerOfUntrackedRisks(inspection: Compared): JsonObject[] {
  const fields = FieldSet.of(untrackedRisks(inspection).flatMap(({ at }) => (at.atomicRoot ? [] : [at.ownershipKeys])));
  if (fields.isEmpty) return [];
  // The server gives this name to a client that has none.
  const owner = { manager: 'unknown', operation: 'Update', apiVersion: inspection.live.apiVersion };
  return [{ ...owner, fieldsType: 'FieldsV1', fieldsV1: fields.toJson() }];
}

/**
 * Undoes the part of a write that the release no longer wants, where Helm moved it at the same time. It says whether
 * there was any, and is safe to repeat.
 */
export async function yieldToHelm(
  context: ReleaseContext,
  writer: KubeClient,
  before: Inspection,
  action: Intent['action'],
  written: JsonObject,
): Promise<boolean> {
  const { cluster } = context;
  const { object } = before;
  const stored = await findStored(cluster.client, context.release);
  const release =
    stored && !stored.head.status.startsWith('uninstall') ? await loadRelease(cluster, stored) : undefined;
  const declared = release?.objects.find(({ key }) => key === object.key)?.declarations.at(-1)?.body;
  if (declared) return before.state === 'compared' && restoreAdopted(context, writer, before, written, declared);

  // Helm would have left the object that this one replaced.
  const kept = action === 'recreate' && annotationOf(written, 'helm.sh/resource-policy') === 'keep';
  const mayBeDeclared = release !== undefined && release.problems.length > 0;
  if (action === 'update' || kept || mayBeDeclared || !mayBeDeleted(object.ref)) return false;
  const uid = uidOf(written);
  await writer
    .delete(servedResource(object), object.ref, { uid, propagation: 'Background' })
    .catch((error: unknown) => {
      // Another object has the name by now.
      if (!hasStatus(error, 409)) throw error;
    });
  return true;
}

/** An upgrade that takes an edit into the chart finds nothing to write, so no precondition stopped the correction. */
async function restoreAdopted(
  { cluster }: ReleaseContext,
  writer: KubeClient,
  inspection: Compared,
  written: JsonObject,
  declared: JsonObject,
): Promise<boolean> {
  const isAdopted = ({ path, before }: Overwritten): boolean => {
    const wanted = getAt(declared, path) ?? undefined;
    if (equal(wanted, getAt(inspection.declaration.body, path) ?? undefined)) return false;
    return wanted === undefined ? before === undefined : holdsAsWritten(wanted, before);
  };
  const adopted = overwrittenBy(inspection.live, written).filter(isAdopted);
  if (adopted.length === 0) return false;
  const resource = resourceFor(inspection);
  const live = await cluster.client.get(resource, inspection.object.ref);
  if (!live || isTerminating(live)) return false;
  const changed = changedSince(live, adopted);
  const intact = adopted.filter((one) => !changed.includes(one));
  if (intact.length === 0) return false;
  await writer.replace(resource, putBack(withoutManagedFields(live), intact));
  return true;
}

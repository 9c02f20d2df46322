import { FieldSet } from '../../drift/managed-fields.js';
import { hasStatus, isUnanswered } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import type { JsonObject } from '../../manifest/json.js';
import { resourceVersionOf } from '../../manifest/object.js';
import { retry } from '../../util/retry.js';
import type { ReleaseContext } from '../context.js';
import { resourceFor } from '../inspect/dry-run.js';
import { inspectAndRemember } from '../inspect/inspect.js';
import type { Compared, Inspection } from '../inspect/inspection.js';
import { untrackedRisks } from '../inspect/untracked-risks.js';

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

import { hasStatus, isUnanswered } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import { resourceVersionOf } from '../../manifest/object.js';
import { retry } from '../../util/retry.js';
import type { ReleaseContext } from '../context.js';
import { resourceFor } from '../inspect/dry-run.js';
import { inspectAndRemember } from '../inspect/inspect.js';
import type { Inspection } from '../inspect/inspection.js';

/** Gives the declared fields back to the installer, by a patch of `managedFields` alone. */
export function handBack(context: ReleaseContext, writer: KubeClient, first: Inspection): Promise<Inspection> {
  const { object } = first;
  // Controllers update the status right after a correction, so conflicts are usual here.
  return retry({ attempts: 8, on: (error) => hasStatus(error, 404, 409) || isUnanswered(error) }, async (attempt) => {
    const inspection = attempt === 1 ? first : await inspectAndRemember(context, object);
    if (inspection.state !== 'compared' || !inspection.handBack) return inspection;
    const { managedFields } = inspection.handBack;
    const metadata = { resourceVersion: resourceVersionOf(inspection.live), managedFields };
    const patched = await writer.patch(resourceFor(inspection), object.ref, 'merge', { metadata });
    return inspectAndRemember(context, object, async () => patched);
  });
}

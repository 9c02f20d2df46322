import { hasStatus, isUnanswered } from '../../kube/api-error.js';
import { resourceVersionOf } from '../../manifest/object.js';
import type { ReleaseContext } from '../context.js';
import { resourceFor } from '../inspect/dry-run.js';
import { inspect } from '../inspect/inspect.js';
import type { Inspection } from '../inspect/inspection.js';

const MAX_ATTEMPTS = 8;

/** Gives the declared fields back to the installer, by a patch of `managedFields` alone. */
export async function handBack(context: ReleaseContext, first: Inspection): Promise<Inspection> {
  let inspection = first;
  for (let attempt = 1; inspection.state === 'compared' && inspection.handBack; attempt++) {
    const { object, live, handBack: plan } = inspection;
    const metadata = { resourceVersion: resourceVersionOf(live), managedFields: plan.managedFields };
    try {
      const patched = await context.writer.patch(resourceFor(inspection), object.ref, 'merge', { metadata });
      return await inspect(context, object, async () => patched);
    } catch (error) {
      // Controllers update the status right after a correction, so conflicts are usual here.
      if (!(hasStatus(error, 404, 409) || isUnanswered(error)) || attempt === MAX_ATTEMPTS) throw error;
      inspection = await inspect(context, object);
    }
  }
  return inspection;
}

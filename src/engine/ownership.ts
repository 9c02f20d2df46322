import { mayBeDeleted } from '../drift/special-kinds.js';
import { hasStatus } from '../kube/api-error.js';
import { type JsonObject, stringAt } from '../manifest/json.js';
import { resourceVersionOf } from '../manifest/object.js';
import { findStored } from './catalog.js';
import type { ReleaseContext } from './context.js';
import { resourceFor } from './dry-run.js';
import { inspect } from './inspect.js';
import type { Inspection } from './inspection.js';
import { type DeclaredObject, loadRelease, servedResource } from './release.js';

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
      if (!hasStatus(error, 404, 409) || attempt === MAX_ATTEMPTS) throw error;
      inspection = await inspect(context, object);
    }
  }
  return inspection;
}

/** Deletes an object that Keelson has just created, if the release has meanwhile stopped declaring it. */
export async function takeBackCreate(
  { cluster, release, writer }: ReleaseContext,
  object: DeclaredObject,
  created: JsonObject,
): Promise<boolean> {
  const stored = await findStored(cluster.client, release);
  const remains = stored && !stored.head.status.startsWith('uninstall');
  const wanted = remains && (await loadRelease(cluster, stored)).objects.some(({ key }) => key === object.key);
  if (wanted || !mayBeDeleted(object.ref)) return false;
  await writer.delete(servedResource(object), object.ref, {
    uid: stringAt(created, 'metadata', 'uid'),
    propagation: 'Background',
  });
  return true;
}

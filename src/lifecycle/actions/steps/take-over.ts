import { FieldSet, writersOf } from '../../../drift/managed-fields.js';
import { expectedInstaller, isHelmLike } from '../../../drift/managers.js';
import { readInstaller } from '../../../engine/inspect/installer.js';
import { loadRelease, resourceOf } from '../../../engine/release/release.js';
import type { StoredRelease } from '../../../helm/revision-ref.js';
import { type Json, type JsonObject, objectAt } from '../../../manifest/json.js';
import { resourceVersionOf } from '../../../manifest/object.js';
import { groupBy } from '../../../util/collections.js';
import { KeelsonError } from '../../../util/errors.js';
import type { ReleaseClient } from '../../release-client.js';

export const HELM = 'helm';

/**
 * The field manager that helm writes as. A release that came from the real controller stays under that one's name, so
 * that it can go back at any time, whether or not Keelson is there to see it.
 */
export function managerFor({ upstream }: Pick<ReleaseClient, 'upstream'>, stored: StoredRelease | undefined): string {
  return stored?.revisions.findLast(({ storedBy }) => upstream.names.includes(storedBy))?.storedBy ?? HELM;
}

export interface Heir {
  readonly manager: string;
  /** Set if the release changes to server-side apply, which drops only fields that were applied. */
  readonly operation?: 'Apply';
}

/**
 * Gives one manager the fields of the release's other installers. The server keeps a field while any manager holds it,
 * so one that a later chart drops would otherwise stay for ever.
 */
export async function passFields({ cluster, kube }: ReleaseClient, stored: StoredRelease, heir: Heir): Promise<void> {
  const release = await loadRelease(cluster, stored);
  const former = (await readInstaller(cluster, release)) ?? expectedInstaller(stored.head.storedBy);
  for (const object of release.objects) {
    const resource = resourceOf(object);
    if (resource instanceof KeelsonError) continue;
    const live = await kube.get(resource, object.ref, { metadataOnly: true });
    const managedFields = live && renamed(live, former, heir);
    if (managedFields)
      await kube.patch(resource, object.ref, 'merge', {
        metadata: { resourceVersion: resourceVersionOf(live), managedFields },
      });
  }
}

function renamed(live: JsonObject, former: string, heir: Heir): Json[] | undefined {
  const writers = writersOf(live);
  const installers = writers.filter(
    ({ manager, subresource }) => !subresource && (manager === former || isHelmLike(manager)),
  );
  if (
    installers.every(
      ({ manager, operation }) => manager === heir.manager && operation === (heir.operation ?? operation),
    )
  )
    return undefined;
  const merged = [...groupBy(installers, ({ operation }) => heir.operation ?? operation)].map(([operation, same]) => ({
    ...objectAt(same.at(-1)?.entry),
    manager: heir.manager,
    operation,
    fieldsV1: FieldSet.of(same.flatMap(({ fields }) => [...fields.members()])).toJson(),
  }));
  return [...merged, ...writers.filter((writer) => !installers.includes(writer)).map(({ entry }) => entry)];
}

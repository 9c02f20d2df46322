import { FieldSet, writersOf } from '../drift/managed-fields.js';
import { roleOf } from '../drift/managers.js';
import { loadRelease, resourceOf } from '../engine/release.js';
import type { StoredRelease } from '../helm/revision-ref.js';
import { groupBy } from '../manifest/collections.js';
import { KeelsonError } from '../manifest/failure.js';
import { type Json, type JsonObject, objectAt } from '../manifest/json.js';
import { resourceVersionOf } from '../manifest/object.js';
import type { Site } from './site.js';

const HELM = 'helm';

/**
 * Gives helm the fields of the release's former installer, such as helm-controller. The server keeps a field while any
 * manager holds it, so one that a later chart drops would otherwise stay for ever.
 */
export async function takeOverFields({ cluster, client }: Site, stored: StoredRelease): Promise<void> {
  const { storedBy } = stored.head;
  if (storedBy.toLowerCase() === HELM) return;
  for (const object of (await loadRelease(cluster, stored)).objects) {
    const resource = resourceOf(object);
    if (resource instanceof KeelsonError) continue;
    const live = await client.get(resource, object.ref, { metadataOnly: true });
    const managedFields = live && renamed(live, storedBy);
    if (managedFields)
      await client.patch(resource, object.ref, 'merge', {
        metadata: { resourceVersion: resourceVersionOf(live), managedFields },
      });
  }
}

function renamed(live: JsonObject, former: string): Json[] | undefined {
  const writers = writersOf(live);
  const installers = writers.filter(
    (writer) =>
      !writer.subresource && roleOf(writer, { manager: former || HELM, operation: 'Update' }, []) === 'installer',
  );
  if (installers.every(({ manager }) => manager === HELM)) return undefined;
  const merged = [...groupBy(installers, ({ operation }) => operation).values()].map((same) => ({
    ...objectAt(same.at(-1)?.entry),
    manager: HELM,
    fieldsV1: FieldSet.of(same.flatMap(({ fields }) => [...fields.members()])).toJson(),
  }));
  return [...merged, ...writers.filter((writer) => !installers.includes(writer)).map(({ entry }) => entry)];
}

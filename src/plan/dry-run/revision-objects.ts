import type { JsonObject } from '../../common/json.js';
import { type ObjectRef, refOf } from '../../common/object.js';
import { parseManifest } from '../../helm/manifest.js';
import type { ParsedRecord } from '../../helm/record.js';
import type { Discovery } from '../../kube/discovery.js';
import type { Resource } from '../../kube/resource.js';

interface PlacedObject {
  readonly ref: ObjectRef;
  readonly body: JsonObject;
  /** Absent if the cluster does not serve its kind. */
  readonly resource?: Resource;
}

/** Returns the objects of a revision, each with the namespace that helm gives it. */
export async function placedObjectsOf(discovery: Discovery, record: ParsedRecord | undefined): Promise<PlacedObject[]> {
  if (!record) return [];
  const { manifest, id, targetNamespace } = record;
  return Promise.all(
    parseManifest(manifest, id.name, targetNamespace).objects.map(async (body) => {
      const ref = refOf(body);
      const resource = await discovery.resolveIfServed(ref.apiVersion, ref.kind);
      const namespace = resource?.namespaced === false ? undefined : (ref.namespace ?? targetNamespace);
      return { ref: { ...ref, namespace }, body, resource };
    }),
  );
}

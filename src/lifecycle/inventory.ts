import { parseObjects } from '../helm/manifest.js';
import { readRecord } from '../helm/storage.js';
import type { JsonObject } from '../manifest/json.js';
import { groupOf, type ObjectRef, refOf } from '../manifest/object.js';
import { KeelsonError } from '../util/errors.js';
import type { Observed } from './observe.js';
import type { ReleaseClient } from './release-client.js';

/** The objects of the newest revision in the order of its manifest, then what the chart has in `crds/`. No hooks. */
export async function inventoryOf(
  { kube, cluster }: ReleaseClient,
  { stored, targetNamespace }: Observed,
  crds: readonly JsonObject[],
): Promise<ObjectRef[]> {
  const { objects, problems } = parseObjects((await readRecord(kube, stored.head)).manifest);
  if (problems.length > 0) throw new KeelsonError(`Its manifest cannot be read: ${problems[0]}.`);
  const refs: ObjectRef[] = [];
  for (const ref of objects.map(refOf)) {
    const resource = ref.namespace ? undefined : await cluster.discovery.find(groupOf(ref.apiVersion), ref.kind);
    refs.push(resource?.namespaced ? { ...ref, namespace: targetNamespace } : ref);
  }
  return [...refs, ...crds.map(refOf)];
}

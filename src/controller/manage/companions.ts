import type { Cluster } from '../../engine/cluster.js';
import { hasStatus } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import type { ApiKind, Resource } from '../../kube/resource.js';
import { Blocked, type Inputs, type ManagedApi } from '../../lifecycle/managed-api.js';
import { refOf, uidOf } from '../../manifest/object.js';
import type { ManagedObject } from './managed-object.js';

/** Keeps the objects that go with a managed one. The release does not depend on them, so a refusal only warns. */
export async function keepCompanions(
  api: ManagedApi,
  managed: ManagedObject,
  inputs: Inputs,
  { home, client }: { readonly home: Cluster; readonly client: KubeClient },
): Promise<void> {
  const { manager } = api.upstream;
  const resourceOf = async (kind: ApiKind): Promise<Resource> => {
    const resource = await home.find(kind);
    if (resource) return resource;
    throw new Blocked(
      'CRDMissing',
      `No ${kind.kind} can be made without its CRD. Apply those of "keelson crds" again.`,
    );
  };
  try {
    await api.keepCompanions?.(managed.object, inputs, {
      manager,
      record: (fields) => managed.record(fields),
      async apply(kind, object) {
        const resource = await resourceOf(kind);
        const body = { ...object, apiVersion: resource.apiVersion, kind: resource.kind };
        await client.patch(resource, refOf(body), 'apply', body, { fieldManager: manager, force: true });
      },
      async remove(kind, object) {
        await client.delete(await resourceOf(kind), refOf(object), { uid: uidOf(object) });
      },
    });
  } catch (error) {
    if (!(error instanceof Blocked || hasStatus(error, 400, 403, 404, 422))) throw error;
    managed.warn('ReleaseWarning', error.message);
  }
}

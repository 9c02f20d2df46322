import { type Cluster, unlessForbidden } from '../engine/cluster.js';
import type { Release } from '../engine/release/release.js';
import type { ListOptions } from '../kube/client.js';
import type { ApiKind } from '../kube/resource.js';
import type { JsonObject } from '../manifest/json.js';
import type { Policy } from '../policy/policy.js';
import { ensureLoaded } from '../util/collections.js';
import { OwnerIndex } from './owner-index.js';
import { OWNER_KINDS, originOf, ownerTypeOf } from './owner-types.js';

/** What may be seen of a kind: all of it, one namespace, or nothing. */
type Listed = { readonly objects: readonly JsonObject[]; readonly namespace?: string } | undefined;

async function list(cluster: Cluster, kind: ApiKind, options: ListOptions): Promise<Listed> {
  const resource = await cluster.find(kind);
  if (!resource) return { objects: [] };
  if (options.namespace !== undefined && !resource.namespaced) return undefined;
  const objects = await unlessForbidden(cluster.client.list(resource, options));
  return objects && { objects, namespace: options.namespace };
}

async function indexOf(read: (kind: ApiKind) => Promise<Listed>): Promise<OwnerIndex> {
  const found = new Map(await Promise.all(OWNER_KINDS.map(async (kind) => [kind, await read(kind)] as const)));
  return new OwnerIndex(
    (kind) => found.get(kind)?.objects ?? [],
    (kind, namespace) => {
      const listed = found.get(kind);
      return !listed || (listed.namespace ?? namespace) !== namespace;
    },
  );
}

function ownerNamespace(release: Release): string {
  return originOf(release)?.namespace ?? release.namespace;
}

/** Reads the owners once, for one scan: across the cluster if it may, else in the namespaces that matter. */
export function readOwners(cluster: Cluster): (release: Release) => Promise<Policy[]> {
  const lists = new Map<ApiKind, Promise<Listed>>();
  const everywhere = (kind: ApiKind): Promise<Listed> => ensureLoaded(lists, kind, () => list(cluster, kind, {}));
  const seesAll = Promise.all(OWNER_KINDS.map(everywhere)).then(
    (found) => found.every(Boolean),
    () => false,
  );
  const indexes = new Map<string | undefined, Promise<OwnerIndex>>();
  return async (release) => {
    const namespace = (await seesAll) ? undefined : ownerNamespace(release);
    const index = await ensureLoaded(indexes, namespace, () =>
      indexOf(async (kind) => (await everywhere(kind)) ?? list(cluster, kind, { namespace })),
    );
    return index.policiesFor(release);
  };
}

export async function readOwnersNow(cluster: Cluster, release: Release): Promise<Policy[]> {
  return (await indexFor(cluster, release)).policiesFor(release);
}

/** Reads the owners of one release afresh. Of a type that labels its releases, only the object named there counts. */
export function indexFor(cluster: Cluster, release: Release): Promise<OwnerIndex> {
  const [origin, namespace] = [originOf(release), ownerNamespace(release)];
  return indexOf(async (kind) => {
    const type = ownerTypeOf(kind);
    if (!type?.originOf) return (await list(cluster, kind, {})) ?? list(cluster, kind, { namespace });
    if (origin?.type !== type) return { objects: [] };
    return list(cluster, kind, { namespace, fieldSelector: `metadata.name=${origin.name}` });
  });
}

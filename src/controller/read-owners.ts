import { type Cluster, unlessForbidden } from '../engine/cluster.js';
import type { OwnerPolicies } from '../engine/cluster-policies.js';
import type { ApiKind } from '../engine/owner.js';
import { HELM_RELEASES } from '../flux/owners.js';
import { originOf } from '../flux/release-identity.js';
import { ensureLoaded } from '../manifest/collections.js';
import type { JsonObject } from '../manifest/json.js';
import { OWNER_KINDS, OwnerIndex } from './owner-index.js';

export function cannotListHelmReleases(namespace: string): string {
  return `Keelson may not list the HelmReleases of the namespace ${namespace}. Grant that right.`;
}

/** Reads the owners once, for one scan: across the cluster if it may, else in the namespaces that matter. */
export function readOwners(cluster: Cluster): OwnerPolicies {
  const lists = new Map<string, Promise<JsonObject[] | undefined>>();
  const list = (kind: ApiKind, namespace?: string): Promise<JsonObject[] | undefined> =>
    ensureLoaded(lists, `${kind.group}/${kind.kind}/${namespace}`, async () => {
      const resource = await cluster.find(kind);
      return resource ? unlessForbidden(cluster.client.list(resource, { namespace })) : [];
    });
  const indexes = new Map<string | undefined, Promise<OwnerIndex>>();
  const indexFor = (namespace: string | undefined): Promise<OwnerIndex> =>
    ensureLoaded(indexes, namespace, async () => {
      const found = new Map(
        await Promise.all(
          OWNER_KINDS.map(async (kind) => [kind, (await list(kind)) ?? (await list(kind, namespace))] as const),
        ),
      );
      return new OwnerIndex(
        (kind) => found.get(kind) ?? [],
        (home) => (found.get(HELM_RELEASES) ? undefined : cannotListHelmReleases(home)),
      );
    });
  const everywhere = Promise.all(OWNER_KINDS.map((kind) => list(kind))).then(
    (found) => found.every(Boolean),
    () => false,
  );
  return async (release) =>
    (await indexFor((await everywhere) ? undefined : (originOf(release)?.namespace ?? release.namespace))).policiesFor(
      release,
    );
}

import { ensureLoaded, onFirstUse } from '../common/collections.js';
import type { JsonObject } from '../common/json.js';
import { collectGarbageIfDue } from '../common/memory.js';
import type { ListOptions } from '../kube/client.js';
import type { ApiKind, Resource } from '../kube/resource.js';
import type { Policy } from '../policy/policy.js';
import { coversRelease } from '../policy/settings.js';
import { type Cluster, unlessForbidden } from './cluster.js';
import { type PolicySource, readClusterPolicies } from './cluster-policies.js';
import { MAX_OWNER_PAGE_BYTES, type Owner } from './owners/owner.js';
import { OwnerIndex, OwnerTrust, type TrustOptions } from './owners/owner-index.js';
import { OWNER_KINDS, originOf, ownerTypeOf, withSettingsOnly } from './owners/owner-types.js';
import type { Release } from './release.js';

/** What may be seen of a kind: all of it, one namespace, or nothing. */
type Listed = { readonly objects: readonly JsonObject[]; readonly namespace?: string } | undefined;

async function listSettings(
  { client }: Cluster,
  kind: ApiKind,
  resource: Resource,
  options: ListOptions,
): Promise<JsonObject[]> {
  let objects: JsonObject[] = [];
  for await (const page of client.pages(resource, { ...options, maxPageBytes: MAX_OWNER_PAGE_BYTES })) {
    if (page.restarted) objects = [];
    for (const item of page.items) objects.push(withSettingsOnly(kind, item));
    await collectGarbageIfDue();
  }
  return objects;
}

async function list(cluster: Cluster, kind: ApiKind, options: ListOptions): Promise<Listed> {
  const resource = await cluster.find(kind);
  if (!resource) return { objects: [] };
  if (options.namespace !== undefined && !resource.namespaced) return undefined;
  const objects = await unlessForbidden(listSettings(cluster, kind, resource, options));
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

/** What a command has been told to trust. `policies` are the operator's, from files and from the cluster. */
export interface GivenTrust extends Pick<TrustOptions, 'trust'> {
  policies(): Promise<readonly Policy[]>;
}

/** Judges the owners that name a release. Most need no trust, and then nothing is read. */
export async function trustAmong(
  cluster: Cluster,
  owners: readonly Owner[],
  given: GivenTrust,
): Promise<(owner: Owner) => boolean> {
  const homes = owners.flatMap(({ needsTrust, ref }) => (needsTrust && ref.namespace) || []);
  const policies = homes.length > 0 ? await given.policies() : [];
  const admins = new Set<string>();
  for (const home of homes) if (await cluster.isAdminNamespace(home)) admins.add(home);
  return new OwnerTrust(given, {
    policiesCovering: (release) => policies.filter((policy) => coversRelease(policy, release)),
    isAdminNamespace: (namespace) => admins.has(namespace),
  }).trusts;
}

/** Reads the owners once, for one scan: across the cluster if it may, else in the namespaces that matter. */
function readOwners(cluster: Cluster, given: GivenTrust): (release: Release) => Promise<Policy[]> {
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
    return index.policiesFor(release, await trustAmong(cluster, index.naming(release), given));
  };
}

async function readOwnersNow(cluster: Cluster, release: Release, given: GivenTrust): Promise<Policy[]> {
  const index = await indexFor(cluster, release);
  return index.policiesFor(release, await trustAmong(cluster, index.naming(release), given));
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

/** The given policies, the cluster's and the owners', for a command that keeps no watches. */
export function readPolicies(cluster: Cluster, given: readonly Policy[] = [], trust?: readonly string[]): PolicySource {
  const inCluster = onFirstUse(() => readClusterPolicies(cluster));
  const trusted = { trust, policies: async (): Promise<Policy[]> => [...given, ...(await inCluster())] };
  const owners = readOwners(cluster, trusted);
  const gather = async (release: Release, ...reads: [Promise<Policy[]>, Promise<Policy[]>]): Promise<Policy[]> => {
    const [stored, owned] = await Promise.all(reads);
    return [...[...given, ...stored].filter((policy) => coversRelease(policy, release)), ...owned];
  };
  return {
    inCluster,
    covering: (release) => gather(release, inCluster(), owners(release)),
    coveringNow: (release) => gather(release, readClusterPolicies(cluster), readOwnersNow(cluster, release, trusted)),
  };
}

import { ensureLoaded, onFirstUse } from '../common/collections.js';
import type { JsonObject } from '../common/json.js';
import { collectGarbageIfDue } from '../common/memory.js';
import { hasStatus, unlessForbidden } from '../kube/api-error.js';
import type { ListOptions } from '../kube/client.js';
import type { ApiKind } from '../kube/resource.js';
import { type ParsedPolicy, type Policy, unreadablePolicy } from '../policy/policy.js';
import { coversRelease } from '../policy/settings.js';
import type { Cluster } from './cluster.js';
import { MAX_OWNER_PAGE_BYTES, type Owner } from './owners/owner.js';
import { OWNER_KINDS, OwnerIndex, OwnerTrust, originOf, ownerTypeOf, withSettingsOnly } from './owners/owner-index.js';
import type { Release } from './release.js';

/** Gives a command the policies that apply to a release. */
export interface PolicySource {
  /** Returns the cluster's DriftPolicies, which are read once for the command. */
  inCluster(): Promise<readonly Policy[]>;
  /** Returns all policies that apply to the release, from lists that the releases of one command share. */
  covering(release: Release): Promise<readonly Policy[]>;
  /** Returns the same, but reads them from the server again. */
  coveringNow(release: Release): Promise<readonly Policy[]>;
}

export const DRIFT_POLICIES: ApiKind = { group: 'keelson.dev', kind: 'DriftPolicy', versions: ['v1alpha1'] };
export const UNREADABLE_DRIFT_POLICIES: Policy = unreadablePolicy('driftpolicies.keelson.dev');

/** Reads the cluster's DriftPolicies. There are none if their CRD is not installed. */
export async function readClusterPolicies(cluster: Cluster): Promise<Policy[]> {
  const resource = await cluster.find(DRIFT_POLICIES);
  const objects = resource ? await unlessForbidden(cluster.client.list(resource)) : [];
  if (!objects) return [UNREADABLE_DRIFT_POLICIES];
  return Promise.all(objects.map(async (object) => (await readDriftPolicy(object)).policy));
}

/** Parses a DriftPolicy. The parser is loaded only here, since most commands do not need it. */
export async function readDriftPolicy(object: JsonObject): Promise<ParsedPolicy> {
  return (await import('../policy/drift-policy.js')).parseDriftPolicy(object);
}

/** The objects of a kind that may be listed: in the whole cluster, in one namespace, or nowhere. */
type Listed = { readonly objects: readonly JsonObject[]; readonly namespace?: string } | undefined;

/** Combines the given policies with the cluster's and the owners', for a command that keeps no watches. */
export function readPolicies(cluster: Cluster, given: readonly Policy[] = [], trust?: readonly string[]): PolicySource {
  const inCluster = onFirstUse(() => readClusterPolicies(cluster));
  const trusted = { trust, policies: async (): Promise<Policy[]> => [...given, ...(await inCluster())] };
  const sharedIndexFor = sharedIndexes(cluster);
  const gather = async (release: Release, read: Promise<Policy[]>, owners: Promise<OwnerIndex>): Promise<Policy[]> => {
    const fromOwners = owners.then(async (index) =>
      index.policiesFor(release, await readOwnerTrust(cluster, index.naming(release), trusted)),
    );
    const [stored, owned] = await Promise.all([read, fromOwners]);
    return [...[...given, ...stored].filter((policy) => coversRelease(policy, release)), ...owned];
  };
  return {
    inCluster,
    covering: (release) => gather(release, inCluster(), sharedIndexFor(release)),
    coveringNow: (release) => gather(release, readClusterPolicies(cluster), readOwnerIndex(cluster, release)),
  };
}

/** Returns a test of whether the operator trusts each of these owners. Most need no trust, and then nothing is read. */
export async function readOwnerTrust(
  cluster: Cluster,
  owners: readonly Owner[],
  given: { readonly trust?: readonly string[]; policies(): Promise<readonly Policy[]> },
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

/** Reads the current owners of one release. If the release's objects are labelled with an owner, only that one is read. */
export function readOwnerIndex(cluster: Cluster, release: Release): Promise<OwnerIndex> {
  const [origin, namespace] = [originOf(release), ownerNamespace(release)];
  return indexOf(async (kind) => {
    const type = ownerTypeOf(kind);
    if (!type?.originOf) return (await list(cluster, kind, {})) ?? list(cluster, kind, { namespace });
    if (origin?.type !== type) return { objects: [] };
    return list(cluster, kind, { namespace, fieldSelector: `metadata.name=${origin.name}` });
  });
}

/** Returns the policies of the owners that may be listed, unchecked. They can only give a reason to hide something. */
export async function readOwnerPolicies(cluster: Cluster, namespace: string | undefined): Promise<Policy[]> {
  const index = await indexOf(async (kind) => (await list(cluster, kind, {})) ?? list(cluster, kind, { namespace }));
  return index.all.map(({ policy }) => policy);
}

/** Reads the owners once for a whole scan: across the cluster if that is allowed, or else in each release's namespace. */
function sharedIndexes(cluster: Cluster): (release: Release) => Promise<OwnerIndex> {
  const lists = new Map<ApiKind, Promise<Listed>>();
  const everywhere = (kind: ApiKind): Promise<Listed> => ensureLoaded(lists, kind, () => list(cluster, kind, {}));
  const seesAll = Promise.all(OWNER_KINDS.map(everywhere)).then(
    (found) => found.every(Boolean),
    () => false,
  );
  const indexes = new Map<string | undefined, Promise<OwnerIndex>>();
  return async (release) => {
    const namespace = (await seesAll) ? undefined : ownerNamespace(release);
    return ensureLoaded(indexes, namespace, () =>
      indexOf(async (kind) => (await everywhere(kind)) ?? list(cluster, kind, { namespace })),
    );
  };
}

/** Lists the objects of a kind, and keeps only their settings. */
async function list(cluster: Cluster, kind: ApiKind, options: ListOptions): Promise<Listed> {
  const resource = await cluster.find(kind);
  if (!resource) return { objects: [] };
  if (options.namespace !== undefined && !resource.namespaced) return undefined;
  let objects: JsonObject[] = [];
  try {
    for await (const page of cluster.client.pages(resource, { ...options, maxPageBytes: MAX_OWNER_PAGE_BYTES })) {
      if (page.restarted) objects = [];
      for (const item of page.items) objects.push(withSettingsOnly(kind, item));
      await collectGarbageIfDue();
    }
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
  return { objects, namespace: options.namespace };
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

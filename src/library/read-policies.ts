import type { Cluster } from '../engine/cluster.js';
import { type PolicySource, readClusterPolicies } from '../engine/cluster-policies.js';
import type { Release } from '../engine/release/release.js';
import { readOwners, readOwnersNow } from '../owners/read-owners.js';
import type { Policy } from '../policy/policy.js';
import { coversRelease } from '../policy/settings.js';
import { onFirstUse } from '../util/collections.js';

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

import { type Cluster, unlessForbidden } from '../engine/cluster.js';
import type { OwnerPolicies } from '../engine/cluster-policies.js';
import { hasStatus } from '../kube/api-error.js';
import { lazy } from '../manifest/collections.js';
import { dig, type JsonObject } from '../manifest/json.js';
import { describeRef, refOf } from '../manifest/object.js';
import { policyOfHelmRelease } from './drift-settings.js';
import { FLUX_GROUP, FLUX_VERSIONS, originOf, owns } from './release-identity.js';

export function targetsAnotherCluster(helmRelease: JsonObject): boolean {
  return Boolean(dig(helmRelease, 'spec', 'kubeConfig'));
}

/** Looks up HelmReleases for one scan, and only once a release turns out to carry Flux's labels. */
export function fluxOwners({ client, discovery }: Cluster, clusterWide: boolean): OwnerPolicies {
  const served = lazy(() => discovery.find(FLUX_GROUP, 'HelmRelease', FLUX_VERSIONS));
  const all = lazy(async () => {
    const resource = await served();
    const items = resource && clusterWide ? await unlessForbidden(client.list(resource)) : undefined;
    return items && new Map(items.map((item) => [describeRef(refOf(item)), item]));
  });
  return async (release) => {
    const origin = originOf(release);
    const resource = origin && (await served());
    if (!origin || !resource) return [];
    const label = describeRef({ ...origin, kind: 'HelmRelease' });
    try {
      const listed = await all();
      const helmRelease = listed ? listed.get(label) : await client.get(resource, origin);
      const governs = helmRelease && owns(helmRelease, release) && !targetsAnotherCluster(helmRelease);
      return governs ? [policyOfHelmRelease(helmRelease).policy] : [];
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      return [{ label, digest: label, invalid: error.message }];
    }
  };
}

import { parseDriftPolicy } from '../policy/drift-policy.js';
import type { Policy } from '../policy/policy.js';
import { type Cluster, unlessForbidden } from './cluster.js';
import type { ApiKind } from './owner.js';
import type { Release } from './release.js';

/** Gives the policy of the Flux or Crossplane object that owns a release. */
export type OwnerPolicies = (release: Release) => Promise<readonly Policy[]> | readonly Policy[];

export const DRIFT_POLICIES: ApiKind = { group: 'keelson.dev', kind: 'DriftPolicy', versions: ['v1alpha1'] };

/** The cluster's DriftPolicies: none without the CRD, and undefined if they may not be read. */
export async function readClusterPolicies(cluster: Cluster): Promise<Policy[] | undefined> {
  const resource = await cluster.find(DRIFT_POLICIES);
  const objects = resource ? await unlessForbidden(cluster.client.list(resource)) : [];
  return objects?.map((object) => parseDriftPolicy(object).policy);
}

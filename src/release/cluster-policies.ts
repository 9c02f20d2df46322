import type { JsonObject } from '../common/json.js';
import type { ApiKind } from '../kube/resource.js';
import { type ParsedPolicy, type Policy, unreadablePolicy } from '../policy/policy.js';
import { type Cluster, unlessForbidden } from './cluster.js';
import type { Release } from './release.js';

/** Where a command finds what governs a release. */
export interface PolicySource {
  /** The cluster's DriftPolicies, as read once for the command. */
  inCluster(): Promise<readonly Policy[]>;
  /** All that governs the release, from lists that the releases of one command share. */
  covering(release: Release): Promise<readonly Policy[]>;
  /** The same, read again. */
  coveringNow(release: Release): Promise<readonly Policy[]>;
}

export const DRIFT_POLICIES: ApiKind = { group: 'keelson.dev', kind: 'DriftPolicy', versions: ['v1alpha1'] };
export const UNREADABLE_DRIFT_POLICIES: Policy = unreadablePolicy('driftpolicies.keelson.dev');

/** The cluster's DriftPolicies; none without the CRD. */
export async function readClusterPolicies(cluster: Cluster): Promise<Policy[]> {
  const resource = await cluster.find(DRIFT_POLICIES);
  const objects = resource ? await unlessForbidden(cluster.client.list(resource)) : [];
  if (!objects) return [UNREADABLE_DRIFT_POLICIES];
  return Promise.all(objects.map(async (object) => (await readDriftPolicy(object)).policy));
}

/** Loads the parser first, which most commands can do without. */
export async function readDriftPolicy(object: JsonObject): Promise<ParsedPolicy> {
  return (await import('../policy/drift-policy.js')).parseDriftPolicy(object);
}

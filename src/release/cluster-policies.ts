import type { JsonObject } from '../common/json.js';
import type { ApiKind } from '../kube/resource.js';
import { type ParsedPolicy, type Policy, unreadablePolicy } from '../policy/policy.js';
import { type Cluster, unlessForbidden } from './cluster.js';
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

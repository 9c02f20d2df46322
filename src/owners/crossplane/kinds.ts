import type { ApiKind } from '../../kube/resource.js';

export const CLUSTER_GROUP = 'helm.crossplane.io';
export const NAMESPACED_GROUP = 'helm.m.crossplane.io';

const kind = (group: string, name: string): ApiKind => ({ group, kind: name, versions: ['v1beta1'] });

export const RELEASES = [kind(CLUSTER_GROUP, 'Release'), kind(NAMESPACED_GROUP, 'Release')] as const;
export const PROVIDER_CONFIGS = {
  legacy: kind(CLUSTER_GROUP, 'ProviderConfig'),
  namespaced: kind(NAMESPACED_GROUP, 'ProviderConfig'),
  cluster: kind(NAMESPACED_GROUP, 'ClusterProviderConfig'),
} as const;

import { InputError } from '../util/errors.js';

/** A kind whose CRD may or may not be installed. */
export interface ApiKind {
  readonly group: string;
  readonly kind: string;
  /** In order of preference. */
  readonly versions: readonly string[];
}

export interface Resource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** What else kubectl calls it, where discovery has told. */
  readonly shortNames?: readonly string[];
}

export interface Target {
  /** Ignored for a cluster-scoped resource. */
  readonly namespace?: string;
  readonly name: string;
}

export const SECRETS: Resource = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets', namespaced: true };
export const CONFIG_MAPS: Resource = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps', namespaced: true };
export const EVENTS: Resource = { apiVersion: 'v1', kind: 'Event', plural: 'events', namespaced: true };
export const NAMESPACES: Resource = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces', namespaced: false };
export const LEASES: Resource = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  plural: 'leases',
  namespaced: true,
};
export const CLUSTER_ROLES: Resource = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRole',
  plural: 'clusterroles',
  namespaced: false,
};
export const CLUSTER_ROLE_BINDINGS: Resource = {
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'ClusterRoleBinding',
  plural: 'clusterrolebindings',
  namespaced: false,
};
export const REPLICA_SETS: Resource = {
  apiVersion: 'apps/v1',
  kind: 'ReplicaSet',
  plural: 'replicasets',
  namespaced: true,
};
export const DRIFT_REPORTS: ApiKind = { group: 'keelson.dev', kind: 'DriftReport', versions: ['v1alpha1'] };
export const CRDS: Resource = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
  namespaced: false,
};

/** Names come from manifests that anyone may have written, and must not be able to point at another path. */
export function pathSegment(value: string, what: string): string {
  if (/^\.{0,2}$|[/%]|\p{Surrogate}/u.test(value)) {
    throw new InputError(
      `${JSON.stringify(value)} is not a valid ${what}: it must not be empty, "." or "..", or contain "/" or "%".`,
    );
  }
  return encodeURIComponent(value);
}

export function groupVersionPath(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  const version = pathSegment(apiVersion.slice(slash + 1), 'API version');
  return slash < 0 ? `/api/${version}` : `/apis/${pathSegment(apiVersion.slice(0, slash), 'API group')}/${version}`;
}

/** Without a namespace, the path covers all of them. */
export function collectionPath(resource: Resource, namespace: string | undefined): string {
  const scope =
    resource.namespaced && namespace !== undefined ? `/namespaces/${pathSegment(namespace, 'namespace')}` : '';
  return `${groupVersionPath(resource.apiVersion)}${scope}/${pathSegment(resource.plural, 'resource')}`;
}

export function objectPath(resource: Resource, target: Target, subresource?: string): string {
  const path = `${collectionPath(resource, target.namespace ?? '')}/${pathSegment(target.name, `${resource.kind} name`)}`;
  return subresource === undefined ? path : `${path}/${pathSegment(subresource, 'subresource')}`;
}

export function withQuery(path: string, query: Record<string, string | number | boolean | undefined>): string {
  const pairs = Object.entries(query).flatMap(([key, value]) => (value ? `${key}=${encodeURIComponent(value)}` : []));
  return pairs.length > 0 ? `${path}?${pairs.join('&')}` : path;
}

export function describeTarget(resource: Resource, { namespace, name }: Target): string {
  return `${resource.kind} ${resource.namespaced && namespace ? `${namespace}/` : ''}${name}`;
}

export function describeCollection(resource: Resource, namespace: string | undefined): string {
  if (!resource.namespaced) return resource.plural;
  return `${resource.plural} in ${namespace === undefined ? 'all namespaces' : `namespace ${namespace}`}`;
}

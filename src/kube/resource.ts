import { InputError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';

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

const RESOURCE_PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/;
const DESCRIPTION_PATH = /^\/(version\/?|api(\/v1)?|apis(\/[^/]+){0,2}|openapi\/v[23](\/[^/]+)*)$/;
const POD_LOG_PATH = /^(\/api\/v1\/namespaces\/[^/]+\/pods\/[^/]+)\/log$/;

/** An object, or without a name its collection. */
export interface ApiPath {
  readonly apiVersion: string;
  readonly plural: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** Undefined for any other path, such as that of a subresource. */
export function parseApiPath(path: string): ApiPath | undefined {
  const [, core, group, namespace, plural, name] = RESOURCE_PATH.exec(path) ?? [];
  const apiVersion = core ?? group;
  if (!apiVersion || !plural || plural === 'proxy' || plural === 'watch') return undefined;
  return { apiVersion, plural, namespace, name: name && decodeURIComponent(name) };
}

/** The pod whose log this path leads to. */
export function podOfLog(path: string): ApiPath | undefined {
  return parseApiPath(POD_LOG_PATH.exec(path)?.[1] ?? '');
}

/** True for the server's version, discovery and OpenAPI, which every user may read. */
export function describesApi(path: string): boolean {
  return DESCRIPTION_PATH.test(path);
}

/** False if the server, or a proxy before it, could take the path for another one. */
export function isPlainPath(path: string): boolean {
  return !/[?#\\]|%2[ef]|\/\.\.?(\/|$)/i.test(path);
}

export function withoutQuery(path: string): string {
  return path.replace(/\?.*/s, '');
}

export const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
} as const;
export const JSON_TYPE = 'application/json';

/** Plain JSON is the fallback for aggregated APIs that cannot send metadata alone. */
export function accepting({ metadataOnly }: { readonly metadataOnly?: boolean }, kind: string): { accept?: string } {
  return metadataOnly ? { accept: `${JSON_TYPE};as=${kind};g=meta.k8s.io;v=v1,${JSON_TYPE}` } : {};
}

/** List items come without a type, and metadata-only ones as PartialObjectMetadata. */
export function typed(object: JsonObject, { apiVersion, kind }: Resource): JsonObject {
  object.apiVersion = apiVersion;
  object.kind = kind;
  return object;
}

/** The ways in which the API server and common webhooks say that a field cannot be changed in place. */
export const IMMUTABLE_FIELD =
  /immutable|updates to .{0,512} are forbidden|may not change|cannot change|can ?not be (changed|less)|may not be updated/is;

/** The object with which the API server answers when it has no other to send. */
export function statusObject(code: number, reason?: string, message?: string): JsonObject {
  return { apiVersion: 'v1', kind: 'Status', status: code < 300 ? 'Success' : 'Failure', code, reason, message };
}

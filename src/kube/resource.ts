import { InputError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';

export const JSON_TYPE = 'application/json';

export const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
} as const;
/** The ways in which the API server and common webhooks say that a field cannot be changed in place. */
export const IMMUTABLE_FIELD =
  /immutable|updates to .{0,512} are forbidden|may not change|cannot change|can ?not be (changed|less)|may not be updated/is;
const RESOURCE_PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/;
const DESCRIPTION_PATH = /^\/(version\/?|api(\/v1)?|apis(\/[^/]+){0,2}|openapi\/v[23](\/[^/]+)*)$/;
const POD_LOG_PATH = /^(\/api\/v1\/namespaces\/[^/]+\/pods\/[^/]+)\/log$/;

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
  /** The other names that kubectl takes. Only discovery fills them in. */
  readonly shortNames?: readonly string[];
}

export interface Target {
  /** Ignored for a cluster-scoped resource. */
  readonly namespace?: string;
  readonly name: string;
}

export const SECRETS = builtIn('v1', 'Secret');
export const CONFIG_MAPS = builtIn('v1', 'ConfigMap');
export const PODS = builtIn('v1', 'Pod');
export const EVENTS = builtIn('v1', 'Event');
export const NAMESPACES = builtIn('v1', 'Namespace', 'Cluster');
export const LEASES = builtIn('coordination.k8s.io/v1', 'Lease');
export const CLUSTER_ROLES = builtIn('rbac.authorization.k8s.io/v1', 'ClusterRole', 'Cluster');
export const CLUSTER_ROLE_BINDINGS = builtIn('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', 'Cluster');
export const REPLICA_SETS = builtIn('apps/v1', 'ReplicaSet');
export const CRDS = builtIn('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'Cluster');
export const DRIFT_REPORTS: ApiKind = { group: 'keelson.dev', kind: 'DriftReport', versions: ['v1alpha1'] };

/** Describes a kind that every cluster serves. */
export function builtIn(apiVersion: string, kind: string, scope: 'Namespaced' | 'Cluster' = 'Namespaced'): Resource {
  return { apiVersion, kind, plural: pluralOf(kind), namespaced: scope === 'Namespaced' };
}

/** Returns the name of a kind's resource, for the kinds that Keelson itself names. */
export function pluralOf(kind: string): string {
  return `${kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s`;
}

/** Returns the `Accept` header that asks for metadata alone. Plain JSON is the fallback for aggregated APIs. */
export function metadataOnlyAs(kind: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): string {
  return `${JSON_TYPE};as=${kind};g=meta.k8s.io;v=v1,${JSON_TYPE}`;
}

/** Encodes one segment of a path. Anyone may have written the manifest, so a name must not point at another path. */
export function pathSegment(value: string, what: string): string {
  if (/^\.{0,2}$|[/%]|\p{Surrogate}/u.test(value)) {
    throw new InputError(
      `${JSON.stringify(value)} is not a valid ${what}: it must not be empty, "." or "..", or contain "/" or "%".`,
    );
  }
  return encodeURIComponent(value);
}

/** Returns the path of an API version, such as `/api/v1` or `/apis/apps/v1`. */
export function groupVersionPath(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  const version = pathSegment(apiVersion.slice(slash + 1), 'API version');
  return slash < 0 ? `/api/${version}` : `/apis/${pathSegment(apiVersion.slice(0, slash), 'API group')}/${version}`;
}

/** Returns the path of a collection. Without a namespace, the path covers all of them. */
export function collectionPath(resource: Resource, namespace: string | undefined): string {
  const scope =
    resource.namespaced && namespace !== undefined ? `/namespaces/${pathSegment(namespace, 'namespace')}` : '';
  return `${groupVersionPath(resource.apiVersion)}${scope}/${pathSegment(resource.plural, 'resource')}`;
}

export function objectPath(resource: Resource, { namespace = '', name }: Target): string {
  return `${collectionPath(resource, namespace)}/${pathSegment(name, `${resource.kind} name`)}`;
}

/** Names a collection for a message, such as `secrets in namespace shop`. */
export function describeCollection(resource: Resource, namespace: string | undefined): string {
  if (!resource.namespaced) return resource.plural;
  return `${resource.plural} in ${namespace === undefined ? 'all namespaces' : `namespace ${namespace}`}`;
}

/** An object, or without a name its collection. */
export interface ApiPath {
  readonly apiVersion: string;
  readonly plural: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** Parses the path of an object or a collection. It returns undefined for any other, such as that of a subresource. */
export function parseApiPath(path: string): ApiPath | undefined {
  const [, core, group, namespace, plural, name] = RESOURCE_PATH.exec(path) ?? [];
  const apiVersion = core ?? group;
  if (!apiVersion || !plural || plural === 'proxy' || plural === 'watch') return undefined;
  return { apiVersion, plural, namespace, name: name && decodeURIComponent(name) };
}

/** Returns the pod whose log this path leads to, if it leads to one. */
export function podOfLog(path: string): ApiPath | undefined {
  return parseApiPath(POD_LOG_PATH.exec(path)?.[1] ?? '');
}

/** Checks whether a path is that of the server's version, discovery or OpenAPI, which every user may read. */
export function describesApi(path: string): boolean {
  return DESCRIPTION_PATH.test(path);
}

/** Checks that neither the server nor a proxy before it could take the path for another one. */
export function isPlainPath(path: string): boolean {
  return !/[?#\\]|%2[ef]|\/\.\.?(\/|$)/i.test(path);
}

/** Returns a path without its query string. */
export function withoutQuery(path: string): string {
  return path.replace(/\?.*/s, '');
}

/** Returns a Status, the object with which the API server answers when it has no other to send. */
export function statusObject(code: number, reason?: string, message?: string): JsonObject {
  return { apiVersion: 'v1', kind: 'Status', status: code < 300 ? 'Success' : 'Failure', code, reason, message };
}

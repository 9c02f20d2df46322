// Asks the API server which kinds it serves, and what their schemas are.
import pLimit from 'p-limit';
import { ensureLoaded } from '../common/collections.js';
import { KeelsonError, NotFoundError } from '../common/errors.js';
import { field, isObject, type Json, type JsonObject, listAt, stringAt, stringsAt } from '../common/json.js';
import { groupKind, groupOf, versionOf } from '../common/object.js';
import { hasStatus, unlessNotFound } from './api-error.js';
import type { KubeReader } from './client.js';
import { groupVersionPath, pathSegment, type Resource } from './resource.js';

/** The groups that took over the kinds of `extensions`. */
const SUCCESSORS_OF_EXTENSIONS = ['apps', 'networking.k8s.io', 'policy'];
const USUAL_API_VERSIONS = [
  'v1',
  'apps/v1',
  'rbac.authorization.k8s.io/v1',
  'networking.k8s.io/v1',
  'policy/v1',
  'autoscaling/v2',
  'batch/v1',
];
/** Callers share a load only while it is under way. */
const KEEP_NONE = (): boolean => false;
const CONCURRENCY = 8;
const WRITES = ['create', 'update', 'patch', 'delete'];

type ServedKind = { readonly resource: Resource; readonly verbs: readonly string[] };
type Kinds = ReadonlyMap<string, ServedKind>;

/** The cluster does not serve a kind in the API version that a manifest names. */
export class KindNotServedError extends NotFoundError {
  constructor(
    readonly apiVersion: string,
    readonly kind: string,
    /** The API versions that do serve the kind. */
    readonly served: readonly string[] = [],
  ) {
    super(
      served.length > 0
        ? `The cluster does not serve ${kind} in ${apiVersion}, only in ${served.join(', ')}. Upgrade the release to a chart that uses ${served[0]}; if Helm refuses, run "helm mapkubeapis" first.`
        : `The cluster does not serve ${kind} in ${apiVersion} or any other version. Install its CRD, or if Kubernetes removed the kind, drop it from the release ("helm mapkubeapis").`,
    );
  }
}

/** Maps kinds to resources. It asks only about the group-versions in use, so a broken one affects no other. */
export class Discovery {
  #kinds = new Map<string, Kinds | undefined>();
  readonly #kindLoads = new Map<string, Promise<Kinds | undefined>>();
  readonly #versionLoads = new Map<string, Promise<string[]>>();
  readonly #found = new Map<string, Promise<Resource | undefined>>();

  constructor(private readonly client: KubeReader) {}

  /** Does what `resolve` does, but returns undefined for a kind that is not served. */
  resolveIfServed(apiVersion: string, kind: string): Promise<Resource | undefined> {
    return this.resolve(apiVersion, kind).catch((error: unknown) =>
      error instanceof KindNotServedError ? undefined : Promise.reject(error),
    );
  }

  async resolve(apiVersion: string, kind: string): Promise<Resource> {
    const resource = await this.#lookUp(apiVersion, kind);
    if (resource) return resource;
    throw new KindNotServedError(apiVersion, kind, await this.#alternatives(apiVersion, kind));
  }

  /** Finds a kind in the first of `versions` that serves it, or by default in the server's order of preference. */
  find(group: string, kind: string, versions?: readonly string[]): Promise<Resource | undefined> {
    const search = async (): Promise<Resource | undefined> => {
      const served = await this.#apiVersionsOf(group);
      const candidates = versions?.flatMap((version) => served.filter((each) => versionOf(each) === version));
      for (const apiVersion of candidates ?? served) {
        const resource = await this.#lookUp(apiVersion, kind);
        if (resource) return resource;
      }
      return undefined;
    };
    return ensureLoaded(this.#found, JSON.stringify([group, kind, versions]), search, Boolean);
  }

  /** Asks ahead for what most releases need. A failure shows when it is needed. */
  prefetch(): void {
    for (const apiVersion of USUAL_API_VERSIONS)
      if (!this.#kinds.get(apiVersion)) this.#loadKinds(apiVersion).catch(() => undefined);
  }

  invalidate(): void {
    // A load that is under way may be stale. It stores its result in the old map.
    this.#kinds = new Map();
    for (const loads of [this.#kindLoads, this.#versionLoads, this.#found]) loads.clear();
  }

  /** A miss always asks the server, because a CRD may have been installed since. */
  async #lookUp(apiVersion: string, kind: string): Promise<Resource | undefined> {
    return (this.#kinds.get(apiVersion)?.get(kind) ?? (await this.#loadKinds(apiVersion))?.get(kind))?.resource;
  }

  #loadKinds(apiVersion: string): Promise<Kinds | undefined> {
    const known = this.#kinds;
    const load = async (): Promise<Kinds | undefined> => {
      const kinds = await readKinds(this.client, apiVersion);
      known.set(apiVersion, kinds);
      return kinds;
    };
    return ensureLoaded(this.#kindLoads, apiVersion, load, KEEP_NONE);
  }

  async #apiVersionsOf(group: string): Promise<string[]> {
    if (group === '') return ['v1'];
    const path = `/apis/${pathSegment(group, 'API group')}`;
    const load = async (): Promise<string[]> => apiVersionsIn(await unlessNotFound(this.client.getPath(path)));
    return ensureLoaded(this.#versionLoads, group, load, KEEP_NONE);
  }

  async #alternatives(apiVersion: string, kind: string): Promise<string[]> {
    const group = groupOf(apiVersion);
    const groups = group === 'extensions' ? SUCCESSORS_OF_EXTENSIONS : [group];
    const others = (await Promise.all(groups.map((each) => this.#apiVersionsOf(each)))).flat();
    // These only improve a message, so a version that is down is left out.
    const found = await Promise.allSettled(
      others.filter((each) => each !== apiVersion).map((each) => this.#lookUp(each, kind)),
    );
    return found.flatMap((result) => (result.status === 'fulfilled' && result.value ? result.value.apiVersion : []));
  }
}

/** Returns the API versions of an `APIGroup`, the preferred one first. */
function apiVersionsIn(group: Json | undefined): string[] {
  const entries = [field(group, 'preferredVersion'), ...listAt(group, 'versions')];
  return [...new Set(entries.flatMap((entry) => stringAt(entry, 'groupVersion') ?? []))];
}

/** Reads the kinds of an API version, without subresources. It returns undefined if the version is not served. */
async function readKinds(client: KubeReader, apiVersion: string): Promise<Kinds | undefined> {
  const list = await unlessNotFound(client.getPath(groupVersionPath(apiVersion))).catch((error: unknown) => {
    // Only a group with a dot in its name can be aggregated.
    if (!hasStatus(error, 502, 503, 504) || !groupOf(apiVersion).includes('.')) throw error;
    const service = `${versionOf(apiVersion)}.${groupOf(apiVersion)}`;
    throw new KeelsonError(
      `The API ${apiVersion} is unavailable (HTTP ${error.status}: ${error.serverMessage}). See why with "kubectl describe apiservice ${service}", then repair the service behind it or delete the APIService.`,
      { cause: error, code: 'API' },
    );
  });
  if (list === undefined) return undefined;
  const kinds = new Map<string, ServedKind>();
  for (const item of listAt(list, 'resources')) {
    const [plural, kind] = [stringAt(item, 'name'), stringAt(item, 'kind')];
    if (!plural || !kind || plural.includes('/') || kinds.has(kind)) continue;
    const namespaced = field(item, 'namespaced') === true;
    const resource = { apiVersion, kind, plural, namespaced, shortNames: stringsAt(item, 'shortNames') };
    kinds.set(kind, { resource, verbs: stringsAt(item, 'verbs') });
  }
  return kinds;
}

/** Loads the server's OpenAPI v3 documents, each when it is first needed. */
export class OpenApi {
  readonly #documents = new Map<string, Promise<JsonObject | undefined>>();

  constructor(private readonly client: KubeReader) {}

  /** Returns a document, unless the server publishes none, as for a moment after a CRD is created. */
  document(apiVersion: string): Promise<JsonObject | undefined> {
    const load = async (): Promise<JsonObject | undefined> => {
      const document = await unlessNotFound(this.client.getPath(`/openapi/v3${groupVersionPath(apiVersion)}`));
      return isObject(document) ? document : undefined;
    };
    return ensureLoaded(this.#documents, apiVersion, load, Boolean);
  }

  invalidate(apiVersion?: string): void {
    if (apiVersion === undefined) this.#documents.clear();
    else this.#documents.delete(apiVersion);
  }
}

/**
 * Returns each kind of which the server stores objects, in one version. Read-only kinds, such as metrics, are
 * computed from those. It fails if any API does not answer, since that may hide kinds.
 */
export async function storedKinds(client: KubeReader): Promise<Resource[]> {
  // A kind can be missing from the preferred version of its group, so all versions are asked.
  const apiVersions = listAt(await client.getPath('/apis'), 'groups').flatMap(apiVersionsIn);
  const found = await pLimit(CONCURRENCY).map(['v1', ...apiVersions], (one) => readKinds(client, one));
  const kinds = new Map<string, Resource>();
  for (const { resource, verbs } of found.flatMap((served) => [...(served?.values() ?? [])])) {
    const isStored = verbs.includes('list') && verbs.some((verb) => WRITES.includes(verb));
    if (isStored && !kinds.has(groupKind(resource))) kinds.set(groupKind(resource), resource);
  }
  return [...kinds.values()];
}

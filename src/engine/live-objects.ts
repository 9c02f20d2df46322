import { HELM_SELECTOR } from '../helm/manifest.js';
import type { KubeClient } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';
import { ensure } from '../manifest/collections.js';
import { KeelsonError } from '../manifest/failure.js';
import type { JsonObject } from '../manifest/json.js';
import { objectKey, refOf } from '../manifest/object.js';
import { unlessForbidden } from './cluster.js';
import { type DeclaredObject, resourceOf, servedResource } from './release.js';

/** From this many objects of a kind on, one list is cheaper than reading each. */
const WORTH_A_LIST = 8;

type Listed = Map<string, JsonObject> | undefined;

/** Reads the live objects of a scan in few requests. */
export class LiveObjects {
  readonly #wanted = new Map<string, string[]>();
  readonly #plans = new Map<string, Promise<Listed[]>>();

  constructor(
    private readonly client: KubeClient,
    objects: readonly DeclaredObject[],
  ) {
    const resources = new Map<string, Resource>();
    for (const object of objects) {
      const resource = resourceOf(object);
      if (resource instanceof KeelsonError) continue;
      resources.set(keyOf(resource), resource);
      ensure(this.#wanted, keyOf(resource), () => []).push(object.ref.namespace ?? '');
    }
    for (const [key, resource] of resources) this.#plans.set(key, this.#listAll(resource));
  }

  /** An object that no list holds may only have lost Helm's label, so it is then read by name. */
  async read(object: DeclaredObject): Promise<JsonObject | undefined> {
    const resource = servedResource(object);
    for (const listed of (await this.#plans.get(keyOf(resource))) ?? []) {
      const found = listed?.get(object.key);
      if (found) return found;
    }
    return this.client.get(resource, object.ref);
  }

  async #listAll(resource: Resource): Promise<Listed[]> {
    const namespaces = this.#wanted.get(keyOf(resource)) ?? [];
    if (namespaces.length < WORTH_A_LIST) return [];
    const distinct = [...new Set(namespaces)];
    try {
      const everywhere = distinct.length > 1 ? await this.#list(resource, '') : undefined;
      return everywhere
        ? [everywhere]
        : await Promise.all(distinct.map((namespace) => this.#list(resource, namespace)));
    } catch {
      // Each object then gets its own answer, or its own error.
      return [];
    }
  }

  async #list(resource: Resource, namespace: string): Promise<Listed> {
    const items = await unlessForbidden(
      this.client.list(resource, { namespace: namespace || undefined, labelSelector: HELM_SELECTOR }),
    );
    return items && new Map(items.map((item) => [objectKey(refOf(item)), item]));
  }
}

function keyOf({ apiVersion, plural }: Resource): string {
  return `${apiVersion}/${plural}`;
}

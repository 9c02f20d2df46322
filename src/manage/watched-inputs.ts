import { ensure } from '../common/collections.js';
import type { JsonObject } from '../common/json.js';
import { resourceVersionOf } from '../common/object.js';
import type { ApiKind, Resource, Target } from '../kube/resource.js';
import { cacheKey, Informer } from '../kube/runtime/informer.js';
import type { Watches } from '../kube/runtime/watches.js';
import type { Cluster } from '../release/cluster.js';

interface Collection {
  /** Keeps each object's resource version. */
  readonly informer: Informer<string>;
  /** Maps each object to its readers, and each reader to the resource version that it saw. */
  readonly readers: Map<string, Map<string, string>>;
}

/** Reads the objects that managed releases refer to, and wakes each reader when one of them changes. */
export class WatchedInputs {
  readonly #collections = new Map<string, Collection>();
  readonly #read = new Map<string, Set<string>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly watches: Watches,
    private readonly wake: (reader: string) => void,
  ) {}

  /** Reads an object. With `follow`, its next change wakes the reader. */
  async read(reader: string, kind: ApiKind, place: Target, follow: boolean): Promise<JsonObject | undefined> {
    const resource = await this.cluster.find(kind);
    if (!resource) return undefined;
    const namespace = resource.namespaced ? place.namespace : undefined;
    if (!follow) return this.cluster.client.get(resource, { namespace, name: place.name });
    const name = `${resource.apiVersion}/${resource.plural}/${namespace}`;
    const key = cacheKey({ namespace, name: place.name });
    const { readers, informer } = ensure(this.#collections, name, () => this.#open(resource, namespace));
    ensure(this.#read, reader, () => new Set()).add(`${name} ${key}`);
    // Registered before the read, so that no change in between is missed.
    const seen = ensure(readers, key, () => new Map());
    seen.set(reader, informer.get(key) ?? '');
    const object = await this.cluster.client.get(resource, { namespace, name: place.name });
    seen.set(reader, resourceVersionOf(object));
    return object;
  }

  /** Checks whether a change to anything that a reader follows would be seen at once. */
  isCurrentFor(reader: string): boolean {
    return [...(this.#read.get(reader) ?? [])].every(
      (entry) => this.#collections.get(entry.split(' ')[0] ?? '')?.informer.current,
    );
  }

  /** Runs one reconcile of a reader. Afterwards, only the objects that it has just read wake it. */
  async during<T>(reader: string, pass: () => Promise<T>): Promise<T> {
    const before = this.#read.get(reader) ?? [];
    this.#read.delete(reader);
    try {
      return await pass();
    } finally {
      for (const entry of before) if (!this.#read.get(reader)?.has(entry)) this.#forget(reader, entry);
    }
  }

  #forget(reader: string, entry: string): void {
    const [name = '', ...rest] = entry.split(' ');
    const key = rest.join(' ');
    const collection = this.#collections.get(name);
    collection?.readers.get(key)?.delete(reader);
    if (collection?.readers.get(key)?.size === 0) collection.readers.delete(key);
    if (collection?.readers.size !== 0) return;
    collection.informer.stop();
    this.#collections.delete(name);
  }

  #open(resource: Resource, namespace: string | undefined): Collection {
    const readers: Collection['readers'] = new Map();
    const spec = { resource, namespace, metadataOnly: true };
    const informer = new Informer(this.watches, spec, resourceVersionOf, (event) => {
      if (event.type !== 'changed') return;
      for (const [reader, seen] of readers.get(event.key) ?? []) if (seen !== (event.now ?? '')) this.wake(reader);
    });
    informer.start();
    return { informer, readers };
  }
}

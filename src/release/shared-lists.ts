import { setImmediate } from 'node:timers/promises';
import { ensure } from '../common/collections.js';
import type { JsonObject } from '../common/json.js';
import type { KubeReader, ListPage } from '../kube/client.js';
import type { Resource } from '../kube/resource.js';

const PAGE_SIZE = 2000;

interface PendingList {
  readonly readers: ((page: ListPage) => void)[];
  readonly done: Promise<void>;
}

/** Lets the finders of a scan share a list of metadata, if they ask for it in the same turn of the event loop. */
export class SharedLists {
  readonly #pending = new Map<string, PendingList>();

  constructor(private readonly client: KubeReader) {}

  /** Gathers what `keep` makes of each object's metadata. Without a namespace, all of them are listed. */
  async metadata<T>(
    resource: Resource,
    namespace: string | undefined,
    keep: (object: JsonObject) => T | undefined,
  ): Promise<T[]> {
    const key = `${resource.apiVersion}/${resource.plural} ${namespace ?? ''}`;
    const read = async (readers: PendingList['readers']): Promise<void> => {
      await setImmediate();
      this.#pending.delete(key);
      for await (const page of this.client.pages(resource, { namespace, metadataOnly: true, pageSize: PAGE_SIZE }))
        for (const reader of readers) reader(page);
    };
    const list = ensure(this.#pending, key, () => {
      const readers: PendingList['readers'] = [];
      return { readers, done: read(readers) };
    });
    let kept: T[] = [];
    list.readers.push(({ items, restarted }) => {
      if (restarted) kept = [];
      for (const one of items.map(keep)) if (one !== undefined) kept.push(one);
    });
    await list.done;
    return kept;
  }
}

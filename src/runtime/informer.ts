import { isDeepStrictEqual } from 'node:util';
import type { Watcher, WatchSpec } from '../kube/watcher.js';
import type { JsonObject } from '../manifest/json.js';
import { refOf } from '../manifest/object.js';
import { callEach } from '../util/collections.js';
import type { Watches } from './watches.js';

export interface InformerHandler<T> {
  /** Keeps what matters of an object; undefined to pass it over. */
  project(object: JsonObject): T | undefined;
  onChange(now: T | undefined, before: T | undefined): void;
  onHealth?(): void;
  onRewind?(): void;
}

export function cacheKey({ namespace, name }: { namespace?: string; name: string }): string {
  return `${namespace ?? ''}/${name}`;
}

/** A watched collection, kept as small projections. A relist replaces it in one step. */
export class Informer<T> {
  readonly watcher: Watcher;
  #items = new Map<string, T>();
  /** The keys on whose change the handler threw, each with the item that it knew before. */
  readonly #untold = new Map<string, T | undefined>();

  constructor(
    private readonly watches: Watches,
    spec: WatchSpec,
    private readonly handler: InformerHandler<T>,
  ) {
    let listed = new Map<string, T>();
    this.watcher = watches.open(spec, {
      onListStart: () => listed.clear(),
      onListItem: (object) => {
        const key = cacheKey(refOf(object));
        // If it cannot be projected, it stays as it was and is not taken as deleted.
        let item = this.#items.get(key);
        try {
          item = handler.project(object);
        } finally {
          if (item !== undefined) listed.set(key, item);
        }
      },
      onListEnd: () => {
        const items = listed;
        listed = new Map();
        this.#replace(items);
      },
      onEvent: (object, deleted) => this.note(object, deleted),
      onHealth: () => handler.onHealth?.(),
      onRewind: () => handler.onRewind?.(),
    });
  }

  get(key: string): T | undefined {
    return this.#items.get(key);
  }

  values(): T[] {
    return [...this.#items.values()];
  }

  /** Also takes the reply to a write, which the watch would bring a moment later. */
  note(object: JsonObject, deleted = false): void {
    const key = cacheKey(refOf(object));
    const [before, now] = [this.#items.get(key), deleted ? undefined : this.handler.project(object)];
    if (now === undefined) this.#items.delete(key);
    else this.#items.set(key, now);
    this.#tell(key, before);
  }

  close(): void {
    this.watches.close(this.watcher);
  }

  /** Closes it and tells the handler that every item is gone. */
  drop(): void {
    this.close();
    this.#replace(new Map());
  }

  #replace(items: Map<string, T>): void {
    const old = this.#items;
    this.#items = items;
    callEach(new Set([...old.keys(), ...items.keys(), ...this.#untold.keys()]), (key) => this.#tell(key, old.get(key)));
  }

  #tell(key: string, cached: T | undefined): void {
    const [now, known] = [this.#items.get(key), this.#untold.has(key) ? this.#untold.get(key) : cached];
    // A handler that threw may have taken in part of the change, so a change back is told too.
    const before = known !== cached && isDeepStrictEqual(now, known) ? cached : known;
    this.#untold.delete(key);
    try {
      if (!isDeepStrictEqual(now, before)) this.handler.onChange(now, before);
    } catch (error) {
      this.#untold.set(key, before);
      throw error;
    }
  }
}

import { isDeepStrictEqual } from 'node:util';
import type { Watcher, WatchSpec } from '../kube/watcher.js';
import type { JsonObject } from '../manifest/json.js';
import { refOf } from '../manifest/object.js';
import type { Watches } from './watches.js';

export interface InformerHandler<T> {
  /** Keeps what matters of an object; undefined to pass it over. */
  project(object: JsonObject): T | undefined;
  onChange(now: T | undefined, before: T | undefined): void;
  onHealth?(): void;
}

export function cacheKey({ namespace, name }: { namespace?: string; name: string }): string {
  return `${namespace ?? ''}/${name}`;
}

/** A watched collection, kept as small projections. A relist replaces it in one step. */
export class Informer<T> {
  readonly watcher: Watcher;
  #items = new Map<string, T>();

  constructor(
    private readonly watches: Watches,
    spec: WatchSpec,
    private readonly handler: InformerHandler<T>,
  ) {
    let listed = new Map<string, T>();
    this.watcher = watches.open(spec, {
      onListStart: () => listed.clear(),
      onListItem: (object) => {
        const item = handler.project(object);
        if (item !== undefined) listed.set(cacheKey(refOf(object)), item);
      },
      onListEnd: () => {
        this.#replace(listed);
        listed = new Map();
      },
      onEvent: (object, deleted) => this.note(object, deleted),
      onHealth: () => handler.onHealth?.(),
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
    if (!isDeepStrictEqual(now, before)) this.handler.onChange(now, before);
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
    for (const key of new Set([...old.keys(), ...items.keys()])) {
      if (!isDeepStrictEqual(items.get(key), old.get(key))) this.handler.onChange(items.get(key), old.get(key));
    }
  }
}

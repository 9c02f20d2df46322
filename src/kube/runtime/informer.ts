import { isDeepStrictEqual } from 'node:util';
import { callEach } from '../../common/collections.js';
import { messageOf } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import type { Logger } from '../../common/logger.js';
import { refOf } from '../../common/object.js';
import { hasStatus } from '../api-error.js';
import type { Discovery } from '../discovery.js';
import type { ApiKind, Resource } from '../resource.js';
import type { Component, EventBus } from './component.js';
import { Debounce } from './queue.js';
import { isCurrent, type WatchHealth } from './watch-recovery.js';
import type { WatchEvent, Watcher, WatchListener, WatchSpec } from './watcher.js';

/** What an informer reports. */
export type InformerEvent<T> =
  /** An item is new (it has no `before`), different, or gone (it has no `now`). `key` is its `cacheKey`. */
  | { readonly type: 'changed'; readonly key: string; readonly now: T | undefined; readonly before: T | undefined }
  /** The informer's `health` may have changed, and `ready` with it. */
  | { readonly type: 'health' }
  /** The server's resource version has gone back, as after a restore of etcd. A list follows. */
  | { readonly type: 'rewound' };

interface KindSpec extends Pick<WatchSpec, 'maxPageBytes' | 'vital'> {
  readonly kind: ApiKind;
}

/** What the informers of one cluster share. `Watches` provides it. */
export interface InformerHost {
  readonly discovery: Discovery;
  /** Emits the API group of each CRD that comes, changes or goes. `undefined` stands for every group. */
  readonly crds: EventBus<string | undefined>;
  readonly log: Logger;
  /** The namespace in which a `kind` is watched if the whole cluster may not be. */
  readonly namespace: string | undefined;
  open(spec: WatchSpec, listener: WatchListener): Watcher;
  close(watcher: Watcher): void;
  /** Is called when the health of a watch or an informer has changed. */
  onChange(): void;
}

/** Returns the key under which an informer keeps an object. */
export function cacheKey({ namespace, name }: { namespace?: string; name: string }): string {
  return `${namespace ?? ''}/${name}`;
}

/**
 * Keeps a collection in memory, and reports what changes in it.
 *
 * A `Watcher` passes on whatever the server sends. After a broken connection that is a whole new list, which does not
 * say what was deleted meanwhile. An informer compares that list with its cache, so its listener sees only changes.
 *
 * It keeps what `project` returns for an object, and nothing if that is undefined. A write that leaves the projection
 * as it was is not reported, so a small projection saves both memory and work.
 *
 * @example
 * const replicas = new Informer(
 *   watches,
 *   { resource: DEPLOYMENTS },
 *   (deployment) => numberAt(deployment, 'spec', 'replicas'),
 *   (event) => {
 *     // A status update does not get here, since it leaves the replicas as they were.
 *     if (event.type === 'changed') queue.add(event.key);
 *   },
 * );
 * replicas.start();
 * // An item that is not there is known to be absent only while the informer is ready.
 * if (replicas.ready) console.log(replicas.get('shop/web'));
 */
export class Informer<T> implements Component {
  #watcher: Watcher | undefined;
  #items = new Map<string, T>();
  /** The items of the list under way. They replace the cache in one step, once the list is complete. */
  #listed = new Map<string, T>();
  /** The keys on whose change the listener threw, each with the item that it knew before. */
  readonly #undelivered = new Map<string, T | undefined>();
  /** For a `kind`: asks discovery which resource serves it. */
  #lookup: Debounce | undefined;
  #lookedUp = false;
  #stopped = false;

  constructor(
    private readonly host: InformerHost,
    /** Names a `resource` that every cluster serves, or a `kind` whose CRD may come and go. */
    private readonly spec: WatchSpec | KindSpec,
    private readonly project: (object: JsonObject) => T | undefined,
    private readonly listener: (event: InformerEvent<T>) => void,
  ) {}

  /** The resource that is watched. It is undefined while the CRD of a `kind` is not installed. */
  get resource(): Resource | undefined {
    return this.#watcher?.spec.resource;
  }

  /** A kind without a CRD counts as `open`, since it is known to have no objects. */
  get health(): WatchHealth {
    return this.#watcher?.health ?? { state: this.#lookedUp ? 'open' : 'starting' };
  }

  /** True if the cache is up to date, or at most as old as the last poll. */
  get current(): boolean {
    return isCurrent(this.health);
  }

  /** True if the cache is current, or the server has refused the watch, so that waiting longer would not help. */
  get ready(): boolean {
    return this.current || this.health.state === 'refused';
  }

  /** Says why changes are not seen at once, if that is more than a short break. */
  get problem(): string | undefined {
    return this.#watcher?.problem;
  }

  start(): void {
    const { spec, host } = this;
    if ('resource' in spec) {
      this.#watcher = this.#open(spec);
      return;
    }
    const { kind, group } = spec.kind;
    const lookup = new Debounce(
      () => this.#lookUp(spec),
      (error) => host.log.warn({ kind }, messageOf(error)),
    );
    this.#lookup = lookup;
    // The first event comes when the CRDs have been listed.
    host.crds.subscribe((changed) => {
      if (changed === undefined || changed === group) lookup.request();
    });
  }

  stop(): void {
    this.#stopped = true;
    void this.#lookup?.stop();
    if (this.#watcher) this.host.close(this.#watcher);
  }

  get(key: string): T | undefined {
    return this.#items.get(key);
  }

  values(): T[] {
    return [...this.#items.values()];
  }

  /** Checks whether objects may exist in the namespace without being seen. */
  cannotSee(namespace: string): boolean {
    const { health } = this;
    const forbidden = health.state === 'refused' && !hasStatus(health.error, 404);
    return forbidden || (this.#watcher?.namespace ?? namespace) !== namespace;
  }

  /** Takes the reply to a write into the cache, which the watch would do only a moment later. */
  store(object: JsonObject): void {
    this.#set(object, this.project(object));
  }

  #open(spec: WatchSpec): Watcher {
    return this.host.open(spec, (event) => this.#receive(event));
  }

  /** Starts, moves or ends the watch, according to the version in which the kind is served by now. */
  async #lookUp({ kind, ...options }: KindSpec): Promise<void> {
    const resource = await this.host.discovery.find(kind.group, kind.kind, kind.versions);
    if (this.#stopped) return;
    const old = this.#watcher;
    if (resource?.apiVersion !== this.resource?.apiVersion) {
      const fallbackNamespace = resource?.namespaced ? this.host.namespace : undefined;
      this.#watcher = resource && this.#open({ ...options, resource, fallbackNamespace });
      if (old) this.host.close(old);
      this.#replace(new Map());
    } else if (old?.health.state === 'refused') old.relist();
    this.#lookedUp = true;
    this.listener({ type: 'health' });
    this.host.onChange();
  }

  #receive(event: WatchEvent): void {
    if (event.type === 'list-started') this.#listed = new Map();
    else if (event.type === 'listed') this.#addListed(event.object);
    else if (event.type === 'list-ended') this.#replace(this.#listed);
    else if (event.type === 'changed') this.store(event.object);
    else if (event.type === 'deleted') this.#set(event.object, undefined);
    else if (event.type === 'health' || event.type === 'rewound') this.listener({ type: event.type });
  }

  #addListed(object: JsonObject): void {
    const key = cacheKey(refOf(object));
    // If it cannot be projected, it stays as it was and is not taken as deleted.
    let item = this.#items.get(key);
    try {
      item = this.project(object);
    } finally {
      if (item !== undefined) this.#listed.set(key, item);
    }
  }

  #set(object: JsonObject, item: T | undefined): void {
    const key = cacheKey(refOf(object));
    const before = this.#items.get(key);
    if (item === undefined) this.#items.delete(key);
    else this.#items.set(key, item);
    this.#deliver(key, before);
  }

  #replace(items: Map<string, T>): void {
    const old = this.#items;
    this.#items = items;
    this.#listed = new Map();
    const keys = new Set([...old.keys(), ...items.keys(), ...this.#undelivered.keys()]);
    callEach(keys, (key) => this.#deliver(key, old.get(key)));
  }

  #deliver(key: string, cached: T | undefined): void {
    const now = this.#items.get(key);
    const known = this.#undelivered.has(key) ? this.#undelivered.get(key) : cached;
    // A listener that threw may have taken in part of the change, so a change back is reported too.
    const before = known !== cached && isDeepStrictEqual(now, known) ? cached : known;
    this.#undelivered.delete(key);
    try {
      if (!isDeepStrictEqual(now, before)) this.listener({ type: 'changed', key, now, before });
    } catch (error) {
      this.#undelivered.set(key, before);
      throw error;
    }
  }
}

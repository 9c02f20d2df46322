import { createHash } from 'node:crypto';
import { writersOf } from '../../drift/managed-fields.js';
import { contentOf } from '../../drift/overwritten.js';
import { HELM_SELECTOR } from '../../helm/manifest.js';
import type { Resource } from '../../kube/resource.js';
import { isDown, type Watcher } from '../../kube/watcher.js';
import { field, type JsonObject, stringAt } from '../../manifest/json.js';
import { stringifyJson } from '../../manifest/json-text.js';
import { isTerminating, objectKey, refOf } from '../../manifest/object.js';
import type { Watches } from '../../runtime/watches.js';
import { ensure } from '../../util/collections.js';
import { messageOf } from '../../util/errors.js';
import type { ObjectGuard } from './object-guard.js';

export interface Subscriber {
  readonly guard: ObjectGuard;
  wake(urgent: boolean): void;
}

interface KindWatch {
  readonly resource: Resource;
  readonly namespace: string | undefined;
  readonly subscribers: Map<string, Set<Subscriber>>;
  watcher?: Watcher;
}

export interface Subscription {
  /** Why changes to the object cannot be seen, if they cannot. */
  problem(): string | undefined;
  cancel(): void;
}

/** One watch for each kind in use, open while any release declares an object of it. */
export class KindWatches {
  readonly #kinds = new Map<string, KindWatch>();
  #started = false;

  constructor(
    private readonly watches: Watches,
    private readonly clusterWide: boolean,
    private readonly onOpen: (resource: Resource) => void,
  ) {}

  /** Until this is called watches only gather subscribers, so that one list serves every release. */
  start(): void {
    this.#started = true;
    for (const kind of this.#kinds.values()) kind.watcher ??= this.#open(kind);
  }

  subscribe(resource: Resource, subscriber: Subscriber): Subscription {
    const { key, ref } = subscriber.guard.object;
    const namespace = this.clusterWide ? undefined : ref.namespace;
    const name = `${resource.apiVersion}/${resource.plural}/${namespace}`;
    const kind = ensure(this.#kinds, name, (): KindWatch => ({ resource, namespace, subscribers: new Map() }));
    ensure(kind.subscribers, key, () => new Set()).add(subscriber);
    if (kind.watcher) askToRead(subscriber);
    else if (this.#started) kind.watcher = this.#open(kind);
    return {
      problem: () => {
        const health = kind.watcher?.health;
        return health && 'error' in health && isDown(health)
          ? `Changes to ${resource.kind} objects are not seen as they happen. ${messageOf(health.error)}`
          : undefined;
      },
      cancel: () => {
        kind.subscribers.get(key)?.delete(subscriber);
        if (kind.subscribers.get(key)?.size === 0) kind.subscribers.delete(key);
        if (kind.subscribers.size > 0) return;
        this.#kinds.delete(name);
        if (kind.watcher) this.watches.close(kind.watcher);
      },
    };
  }

  #open({ resource, namespace, subscribers }: KindWatch): Watcher {
    this.onOpen(resource);
    const listed = new Set<string>();
    const everyone = (): Subscriber[] => [...subscribers.values()].flatMap((set) => [...set]);
    let wasDown = false;
    return this.watches.open(
      { resource, namespace, labelSelector: HELM_SELECTOR },
      {
        onListStart: () => listed.clear(),
        onListItem: (live) => {
          const key = objectKey(refOf(live));
          listed.add(key);
          for (const subscriber of subscribers.get(key) ?? []) show(subscriber, live, false);
        },
        onListEnd: () => {
          for (const subscriber of everyone()) if (!listed.has(subscriber.guard.object.key)) askToRead(subscriber);
          listed.clear();
        },
        onEvent: (live, deleted) => {
          for (const subscriber of subscribers.get(objectKey(refOf(live))) ?? []) {
            // The object may only have lost the label that the watch selects by.
            if (deleted) askToRead(subscriber, true);
            else if (!subscriber.guard.isStale(live)) show(subscriber, live, true);
          }
        },
        onHealth: (health) => {
          for (const subscriber of everyone()) {
            if ('error' in health && !subscriber.guard.checked) askToRead(subscriber);
            else if (wasDown || isDown(health)) subscriber.wake(false);
          }
          wasDown = isDown(health);
        },
      },
    );
  }
}

export function askToRead({ guard, wake }: Subscriber, urgent = false): void {
  guard.digest = undefined;
  guard.pending = { at: guard.pending?.at ?? performance.now() };
  wake(urgent);
}

function show({ guard, wake }: Subscriber, live: JsonObject, isEvent: boolean): void {
  const digest = digestWithoutStatus(live);
  if (digest === guard.digest && !guard.pending) return;
  // The event may yet prove stale, and must not take a request to read with it.
  if (isEvent && guard.pending && !guard.pending.fromEvent) {
    askToRead({ guard, wake }, true);
    return;
  }
  guard.digest = digest;
  guard.pending = { live, fromEvent: isEvent, at: guard.pending?.at ?? performance.now() };
  wake(isEvent);
}

function digestWithoutStatus(live: JsonObject): string {
  const owners = writersOf(live)
    .filter(({ subresource }) => subresource !== 'status')
    .map(({ manager, operation, entry }) => [manager, operation, field(entry, 'fieldsV1')]);
  const text = stringifyJson([contentOf(live), owners, isTerminating(live), stringAt(live, 'metadata', 'uid')]);
  return createHash('sha256').update(text).digest('base64');
}

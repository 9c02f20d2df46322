import { ensure } from '../../common/collections.js';
import type { JsonObject } from '../../common/json.js';
import { groupOf, type ObjectRef, objectKey, refOf } from '../../common/object.js';
import { HELM_SELECTOR } from '../../helm/manifest.js';
import type { Resource, Target } from '../../kube/resource.js';
import { isDown } from '../../kube/runtime/watch-recovery.js';
import type { Watcher } from '../../kube/runtime/watcher.js';
import type { Watches } from '../../kube/runtime/watches.js';
import type { ObjectGuard } from './object-guard.js';

interface KindWatch {
  readonly name: string;
  readonly resource: Resource;
  readonly namespace: string | undefined;
  readonly subscribers: Map<string, readonly ObjectGuard[]>;
  watcher?: Watcher;
}

export interface Subscription {
  readonly kind: KindWatch;
  readonly guard: ObjectGuard;
}

/** Keeps one watch for each kind that a release declares, and passes each event to the object's guards. */
export class KindWatches {
  readonly #kinds = new Map<string, KindWatch>();
  #started = false;

  constructor(
    private readonly watches: Watches,
    private readonly onOpen: (resource: Resource) => void,
  ) {}

  /** Until this is called watches only gather subscribers, so that one list serves every release. */
  start(): void {
    this.#started = true;
    for (const kind of this.#kinds.values()) kind.watcher ??= this.#open(kind);
  }

  /** Returns the kinds in use. */
  get resources(): Resource[] {
    return [...this.#kinds.values()].map(({ resource }) => resource);
  }

  /** Returns the guards of one object. It takes the plural, since a request to a subresource names no kind. */
  guardsOf(group: string, plural: string, place: Target): ObjectGuard[] {
    return [...this.#kinds.values()].flatMap(({ resource, subscribers }) => {
      if (resource.plural !== plural || groupOf(resource.apiVersion) !== group) return [];
      return subscribers.get(objectKey({ ...place, apiVersion: resource.apiVersion, kind: resource.kind })) ?? [];
    });
  }

  /** Returns the guards of the object with this `objectKey`. */
  guardsByKey(key: string): ObjectGuard[] {
    return [...this.#kinds.values()].flatMap(({ subscribers }) => subscribers.get(key) ?? []);
  }

  /** Returns the guards of the objects that match. It goes through every object, so it is for rare events. */
  guardsWhere(wanted: (resource: Resource, ref: ObjectRef) => boolean): ObjectGuard[] {
    return [...this.#kinds.values()].flatMap(({ resource, subscribers }) =>
      [...subscribers.values()].flat().filter(({ object }) => wanted(resource, object.ref)),
    );
  }

  subscribe(resource: Resource, guard: ObjectGuard): Subscription {
    const { key, ref } = guard.object;
    const namespace = this.watches.namespace === undefined ? undefined : ref.namespace;
    const name = `${resource.apiVersion}/${resource.plural}/${namespace}`;
    const kind = ensure(this.#kinds, name, (): KindWatch => ({ name, resource, namespace, subscribers: new Map() }));
    kind.subscribers.set(key, kind.subscribers.get(key)?.concat(guard) ?? [guard]);
    if (kind.watcher) guard.requestRead();
    else if (this.#started) kind.watcher = this.#open(kind);
    return { kind, guard };
  }

  cancel({ kind, guard }: Subscription): void {
    const { key } = guard.object;
    guard.dropWaitingObject();
    const others = kind.subscribers.get(key)?.filter((one) => one !== guard) ?? [];
    if (others.length > 0) kind.subscribers.set(key, others);
    else kind.subscribers.delete(key);
    if (kind.subscribers.size > 0) return;
    this.#kinds.delete(kind.name);
    if (kind.watcher) this.watches.close(kind.watcher);
  }

  #open({ resource, namespace, subscribers }: KindWatch): Watcher {
    this.onOpen(resource);
    const listed = new Set<string>();
    const everyone = (): ObjectGuard[] => [...subscribers.values()].flat();
    const guardsOf = (live: JsonObject): readonly ObjectGuard[] => subscribers.get(objectKey(refOf(live))) ?? [];
    const deliver = (live: JsonObject, fromEvent: boolean): void => {
      for (const guard of guardsOf(live)) guard.send({ type: 'watched', live, fromEvent, at: performance.now() });
    };
    let wasDown = false;
    return this.watches.open({ resource, namespace, labelSelector: HELM_SELECTOR }, (event) => {
      switch (event.type) {
        case 'list-started':
          return listed.clear();
        case 'listed':
          deliver(event.object, false);
          // Last, so that an object on which a guard throws is read by name instead.
          listed.add(objectKey(refOf(event.object)));
          return;
        case 'list-ended':
          for (const guard of everyone()) if (!listed.has(guard.object.key)) guard.requestRead();
          return listed.clear();
        case 'changed':
          return deliver(event.object, true);
        case 'deleted':
          for (const guard of guardsOf(event.object)) guard.noteDeletion(event.object);
          return;
        case 'health':
          for (const guard of everyone()) {
            if ('error' in event.health && !guard.state.checked) guard.requestRead();
            else if (wasDown || isDown(event.health)) guard.scope.wake(false);
          }
          wasDown = isDown(event.health);
      }
    });
  }
}

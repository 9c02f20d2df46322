import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../common/errors.js';
import { type JsonObject, objectAt } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import { collectGarbageIfDue, roughWeight } from '../../common/memory.js';
import { describeRef, type ObjectRef, refOf, resourceVersionOf } from '../../common/object.js';
import { type ApiKind, CLUSTER_ROLE_BINDINGS, type Resource } from '../../kube/resource.js';
import { type Component, Components } from '../../kube/runtime/component.js';
import { cacheKey, Informer, type InformerEvent } from '../../kube/runtime/informer.js';
import { Debounce } from '../../kube/runtime/queue.js';
import type { Watches } from '../../kube/runtime/watches.js';
import { MAX_OWNER_PAGE_BYTES } from '../../release/owners/owner.js';
import { OWNER_KINDS, OwnerIndex, ownerTypeOf, withSettingsOnly } from '../../release/owners/owner-index.js';
import { FLUX_NAMESPACE, isAdminUnder, namespacesBoundBy } from '../../release/permit.js';
import type { ControllerEvent, ControllerEventBus } from '../../report/events.js';
import { writtenMetadata } from './policy-watch.js';

/** The cached part of an owner. Its values are left out, since `--manage` reads it again for each reconcile. */
interface CachedOwner {
  readonly settings: JsonObject;
  /** Changes with whatever the author writes, and not with the status. */
  readonly written: string;
  readonly specBytes: number;
  /** The resource version. A change to it alone is not reported. */
  readonly version: string | undefined;
}

function cachedOwnerOf(kind: ApiKind, object: JsonObject): CachedOwner {
  // The objects before this one are garbage by now, and each can be tens of megabytes.
  void collectGarbageIfDue();
  return {
    settings: withSettingsOnly(kind, object),
    written: digestOf(writtenMetadata(object)),
    specBytes: roughWeight(objectAt(object, 'spec')),
    version: resourceVersionOf(object),
  };
}

/** Watches Flux HelmReleases and Crossplane Releases, wherever their CRDs are installed. */
export class OwnerWatch extends Components {
  readonly #informers: ReadonlyMap<ApiKind, Informer<CachedOwner>>;
  readonly #footprints = new Map<string, { namespace: string; bytes: number }>();
  #index: OwnerIndex | undefined;

  constructor(
    watches: Watches,
    private readonly events: ControllerEventBus,
    private readonly defaultServiceAccount: string | undefined,
  ) {
    const informerOf = (kind: ApiKind): Informer<CachedOwner> =>
      new Informer(
        watches,
        { kind, maxPageBytes: MAX_OWNER_PAGE_BYTES, vital: true },
        (object) => cachedOwnerOf(kind, object),
        (event) => this.#receive(kind, event),
      );
    const informers = new Map(OWNER_KINDS.map((kind) => [kind, informerOf(kind)]));
    super([...informers.values()]);
    this.#informers = informers;
  }

  get index(): OwnerIndex {
    this.#index ??= new OwnerIndex(
      this.objectsOf,
      (kind, namespace) => this.#informers.get(kind)?.cannotSee(namespace) ?? false,
      this.defaultServiceAccount,
    );
    return this.#index;
  }

  readonly objectsOf = (kind: ApiKind): JsonObject[] =>
    (this.#informers.get(kind)?.values() ?? []).map(({ settings }) => settings);

  /** Returns the bytes that reading an object takes, and the namespace to charge. `described` is its `describeRef`. */
  footprintOf(described: string): { readonly namespace: string; readonly bytes: number } {
    return this.#footprints.get(described) ?? { namespace: '', bytes: 0 };
  }

  /** Gives the resource that serves a kind, or undefined if its CRD is not installed. */
  resourceOf(kind: ApiKind): Resource | undefined {
    return this.#informers.get(kind)?.resource;
  }

  /** Gives the last resource version of an object that the watch has seen. */
  versionOf(kind: ApiKind, ref: ObjectRef): string | undefined {
    return this.#informers.get(kind)?.get(cacheKey(ref))?.version;
  }

  #receive(apiKind: ApiKind, event: InformerEvent<CachedOwner>): void {
    if (event.type === 'health') this.events.emit({ kind: 'policies-changed' });
    if (event.type !== 'changed') return;
    if (event.before && isDeepStrictEqual({ ...event.before, version: event.now?.version }, event.now)) return;
    if (event.before) this.#footprints.delete(describeRef(refOf(event.before.settings)));
    if (event.now) {
      const ref = refOf(event.now.settings);
      this.#footprints.set(describeRef(ref), { namespace: ref.namespace ?? '', bytes: event.now.specBytes });
    }
    for (const owner of [event.before, event.now]) {
      if (!owner) continue;
      this.#index = undefined;
      this.events.emit({ kind: 'policies-changed', release: ownerTypeOf(apiKind)?.releaseOf(owner.settings) });
      this.events.emit({ kind: 'owner-changed', apiKind, object: owner.settings });
    }
  }
}

/** Follows the ClusterRoleBindings, which show the rights that a namespace's accounts already have. */
export class BindingWatch implements Component {
  #informer: Informer<JsonObject> | undefined;
  /** A list delivers all bindings at once, and this reviews them only once for it. */
  readonly #review = new Debounce(
    () => this.#announce(),
    (error) => this.watches.log.warn({}, messageOf(error)),
  );
  #announced = '';

  /** Most controllers never need the bindings. Without `always`, they are watched once Flux's namespace has an owner. */
  constructor(
    private readonly watches: Watches,
    private readonly events: ControllerEventBus,
    private readonly always: boolean,
  ) {}

  start(): void {
    if (this.always) this.#watch();
  }

  async stop(): Promise<void> {
    this.#informer?.stop();
    await this.#review.stop();
  }

  get ready(): boolean {
    return this.#informer?.ready ?? true;
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'owner-changed' && refOf(event.object).namespace === FLUX_NAMESPACE) this.#watch();
  };

  isAdminNamespace(namespace: string): boolean {
    return isAdminUnder(namespace === FLUX_NAMESPACE ? this.#bindings : [], namespace);
  }

  /** Returns false only if it is known that no account in the namespace has a ClusterRoleBinding. */
  mayHaveClusterRights(namespace: string): boolean {
    const bindings = this.#bindings;
    // Every cluster has some, so none means that they cannot be listed.
    return bindings.length === 0 || bindings.some((binding) => namespacesBoundBy(binding).includes(namespace));
  }

  get #bindings(): JsonObject[] {
    return this.#informer?.values() ?? [];
  }

  #watch(): void {
    if (this.#informer) return;
    this.#informer = new Informer<JsonObject>(
      this.watches,
      { resource: CLUSTER_ROLE_BINDINGS, vital: true },
      ({ roleRef, subjects }) => ({ roleRef, subjects }),
      () => this.#review.request(),
    );
    this.#informer.start();
  }

  #announce(): void {
    const bound = [...new Set(this.#bindings.flatMap(namespacesBoundBy))].sort();
    const state = JSON.stringify([this.ready, this.isAdminNamespace(FLUX_NAMESPACE), bound]);
    if (state === this.#announced) return;
    this.#announced = state;
    this.events.emit({ kind: 'policies-changed' });
  }
}

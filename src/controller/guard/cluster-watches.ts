import { ensure } from '../../common/collections.js';
import type { JsonObject } from '../../common/json.js';
import { refOf } from '../../common/object.js';
import { type Autoscaler, autoscalerOf } from '../../drift/autoscaling.js';
import { type Driver, releaseKey, type StoredRelease, storedReleases } from '../../helm/revision-ref.js';
import { STORAGE } from '../../helm/storage.js';
import type { KubeReader } from '../../kube/client.js';
import { type Component, Components } from '../../kube/runtime/component.js';
import { Informer, type InformerEvent } from '../../kube/runtime/informer.js';
import type { Watches } from '../../kube/runtime/watches.js';
import { STORAGE_SELECTOR, type StorageItem, storageItemOf } from '../../release/catalog.js';
import type { AutoscalerSource } from '../../release/context.js';
import { AUTOSCALERS, freshAutoscalers } from '../../release/inspect/autoscalers.js';
import type { StateSummary } from '../../release/state/state-format.js';

/** Follows the metadata of Helm's storage and of Keelson's state, by release. */
export class StorageWatch extends Components {
  readonly #secrets: Informer<StorageItem>;
  /** By release, and then by the driver and the name of the Secret or ConfigMap. */
  readonly #items = new Map<string, Map<string, StorageItem>>();
  /** By release, the `resourceVersion` of the head of a ConfigMap history that Secrets have overruled. */
  readonly #overruled = new Map<string, string>();

  constructor(
    watches: Watches,
    private readonly onChange: (item: StorageItem) => void,
    private readonly onRewind: () => void,
  ) {
    const spec = { namespace: watches.namespace, labelSelector: STORAGE_SELECTOR, metadataOnly: true, vital: true };
    const informerOf = (driver: Driver): Informer<StorageItem> =>
      new Informer<StorageItem>(
        watches,
        { ...spec, resource: STORAGE[driver] },
        (object) => storageItemOf(object, driver),
        (event) => this.#receive(driver, event),
      );
    const secrets = informerOf('secret');
    super([secrets, informerOf('configmap')]);
    this.#secrets = secrets;
  }

  /** Without its Secrets a cluster would look free of releases, so that refusal does not count as an answer. */
  override get ready(): boolean {
    return this.#secrets.current && super.ready;
  }

  get error(): unknown {
    const { current, health } = this.#secrets;
    return !current && 'error' in health ? health.error : undefined;
  }

  /** Returns the server's refusal, while Helm's Secrets may not be listed. */
  get refusal(): string | undefined {
    return this.#secrets.health.state === 'refused' ? this.#secrets.problem : undefined;
  }

  get keys(): string[] {
    return [...this.#items.keys()];
  }

  /** Returns every release in storage, the uninstalled ones included. */
  get releases(): StoredRelease[] {
    return this.keys.flatMap((key) => this.find(key).stored ?? []);
  }

  find(key: string): { stored?: StoredRelease; state?: StateSummary } {
    const items = [...(this.#items.get(key)?.values() ?? [])];
    const [stored] = storedReleases(items.filter((item) => 'revision' in item));
    // Uninstalling the release in Secrets must not make the old one in ConfigMaps count again.
    const isOverruled = stored?.head.driver === 'configmap' && stored.head.resourceVersion === this.#overruled.get(key);
    return {
      stored: isOverruled ? undefined : stored,
      state: items.find((item): item is StateSummary => !('revision' in item)),
    };
  }

  #receive(driver: Driver, event: InformerEvent<StorageItem>): void {
    if (event.type === 'rewound') this.onRewind();
    if (event.type !== 'changed') return;
    const item = event.now ?? event.before;
    if (!item) return;
    const items = ensure(this.#items, releaseKey(item), () => new Map());
    items.delete(`${driver}/${event.key}`);
    if (event.now) items.set(`${driver}/${event.key}`, event.now);
    this.#noteOverruled(releaseKey(item), items);
    if (items.size === 0) this.#items.delete(releaseKey(item));
    this.onChange(item);
  }

  #noteOverruled(key: string, items: ReadonlyMap<string, StorageItem>): void {
    const revisions = [...items.values()].filter((item) => 'revision' in item);
    if (!revisions.some(({ driver }) => driver === 'configmap')) return void this.#overruled.delete(key);
    const ignored = storedReleases(revisions)[0]?.ignoredHead;
    if (ignored?.driver === 'configmap') this.#overruled.set(key, ignored.resourceVersion);
  }
}

type NamespacedAutoscaler = Autoscaler & { readonly namespace?: string };

/** Follows every autoscaler, whoever made it: in the whole cluster, or in each namespace that is asked about. */
export class AutoscalerWatch implements Component {
  /** Nothing waits for it, since autoscalers are listed afresh while their watch is not open. */
  readonly ready = true;
  readonly #informers = new Map<string | undefined, Informer<NamespacedAutoscaler>>();

  /** `onChange` is given the `scaleKey` of each workload whose autoscaler has changed. */
  constructor(
    private readonly client: KubeReader,
    private readonly watches: Watches,
    private readonly onChange: (target: string) => void,
  ) {}

  start(): void {
    this.#informerOf(this.watches.namespace);
  }

  stop(): void {
    for (const informer of this.#informers.values()) informer.stop();
  }

  readonly inNamespace: AutoscalerSource = async (namespace) => {
    const informer = this.#informerOf(this.watches.namespace === undefined ? undefined : namespace);
    if (informer.health.state !== 'open') return freshAutoscalers(this.client)(namespace);
    return informer.values().filter((autoscaler) => autoscaler.namespace === namespace);
  };

  #informerOf(namespace: string | undefined): Informer<NamespacedAutoscaler> {
    return ensure(this.#informers, namespace, () => {
      const project = (hpa: JsonObject): NamespacedAutoscaler => ({
        ...autoscalerOf(hpa),
        namespace: refOf(hpa).namespace,
      });
      const informer = new Informer(this.watches, { resource: AUTOSCALERS, namespace }, project, this.#receive);
      informer.start();
      return informer;
    });
  }

  readonly #receive = (event: InformerEvent<NamespacedAutoscaler>): void => {
    if (event.type !== 'changed') return;
    for (const target of new Set([event.now?.target, event.before?.target])) if (target) this.onChange(target);
  };
}

import { hasStatus } from '../kube/api-error.js';
import type { Discovery } from '../kube/discovery.js';
import type { ApiKind, Resource } from '../kube/resource.js';
import type { WatchSpec } from '../kube/watcher.js';
import { messageOf } from '../util/errors.js';
import type { Logger } from '../util/logger.js';
import type { CrdWatch } from './crd-watch.js';
import { Informer, type InformerHandler } from './informer.js';
import { WorkQueue } from './queue.js';
import type { Watches } from './watches.js';

/** What the informers of one cluster share. */
export interface InformerHost {
  readonly discovery: Discovery;
  readonly watches: Watches;
  readonly crds: CrdWatch;
  readonly log: Logger;
  /** The namespace to fall back on where the whole cluster may not be watched. */
  readonly namespace: string | undefined;
}

/** An informer of a kind whose CRD may be absent, and may come or go at any time. */
export class OptionalInformer<T> {
  resource: Resource | undefined;
  informer: Informer<T> | undefined;
  #looked = false;
  readonly #queue: WorkQueue;

  constructor(
    private readonly host: InformerHost,
    readonly kind: ApiKind,
    private readonly handler: InformerHandler<T>,
    private readonly options: Pick<WatchSpec, 'maxPageBytes' | 'vital'> = {},
  ) {
    this.#queue = new WorkQueue(
      1,
      () => this.#look(),
      (_, error) => host.log.warn({ kind: kind.kind }, messageOf(error)),
    );
    host.crds.subscribe((group) => {
      if (group === undefined || group === kind.group) this.#queue.add('');
    });
  }

  get settled(): boolean {
    return this.#looked && (this.informer?.watcher.settled ?? true);
  }

  /** True once it has listed, or has failed to. */
  get tried(): boolean {
    return this.#looked && this.informer?.watcher.health.state !== 'starting';
  }

  values(): T[] {
    return this.informer?.values() ?? [];
  }

  /** True if objects of this kind may exist in the namespace without being seen. */
  isBlindTo(namespace: string): boolean {
    const watcher = this.informer?.watcher;
    if (!watcher) return false;
    const forbidden = watcher.health.state === 'refused' && !hasStatus(watcher.health.error, 404);
    return forbidden || (watcher.namespace ?? namespace) !== namespace;
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  async #look(): Promise<void> {
    const { discovery, watches, namespace } = this.host;
    const resource = await discovery.find(this.kind.group, this.kind.kind, this.kind.versions);
    if (resource?.apiVersion !== this.resource?.apiVersion) {
      const old = this.informer;
      this.resource = resource;
      const spec = resource && {
        ...this.options,
        resource,
        fallbackNamespace: resource.namespaced ? namespace : undefined,
      };
      this.informer = spec && new Informer(watches, spec, this.handler);
      old?.drop();
    } else if (this.informer?.watcher.health.state === 'refused') this.informer.watcher.relist();
    this.#looked = true;
    this.handler.onHealth?.();
    watches.onChange();
  }
}

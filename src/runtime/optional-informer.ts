import type { ClusterGuard } from '../controller/guard/cluster-guard.js';
import type { Cluster } from '../engine/cluster.js';
import { hasStatus } from '../kube/api-error.js';
import type { ApiKind, Resource } from '../kube/resource.js';
import { messageOf } from '../util/errors.js';
import type { Logger } from '../util/logger.js';
import { Informer, type InformerHandler } from './informer.js';
import { WorkQueue } from './queue.js';

export interface Home {
  readonly cluster: Cluster;
  readonly guard: ClusterGuard;
  readonly log: Logger;
  /** The namespace that the controller is limited to. */
  readonly namespace: string | undefined;
  /** Takes what it may not list as absent. */
  readonly ignoresUnreadable: boolean;
}

/** An informer of a kind whose CRD may be absent, and may come or go at any time. */
export class OptionalInformer<T> {
  resource: Resource | undefined;
  informer: Informer<T> | undefined;
  #looked = false;
  readonly #queue: WorkQueue;

  constructor(
    private readonly home: Home,
    readonly kind: ApiKind,
    private readonly handler: InformerHandler<T>,
  ) {
    this.#queue = new WorkQueue(
      1,
      () => this.#look(),
      (_, error) => home.log.warn({ kind: kind.kind }, messageOf(error)),
    );
    home.guard.crds.listen((group) => {
      if (group === undefined || group === kind.group) this.#queue.add('');
    });
  }

  get settled(): boolean {
    return this.#looked && (this.informer?.watcher.settled ?? true);
  }

  values(): T[] {
    return this.informer?.values() ?? [];
  }

  /** True if objects of this kind may exist in the namespace without being seen. */
  isBlindTo(namespace: string): boolean {
    const watcher = this.informer?.watcher;
    if (!watcher || this.home.ignoresUnreadable) return false;
    const forbidden = watcher.health.state === 'refused' && !hasStatus(watcher.health.error, 404);
    return forbidden || (watcher.namespace ?? namespace) !== namespace;
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  async #look(): Promise<void> {
    const { cluster, guard, namespace } = this.home;
    const resource = await cluster.find(this.kind);
    if (resource?.apiVersion !== this.resource?.apiVersion) {
      const old = this.informer;
      this.resource = resource;
      this.informer =
        resource &&
        new Informer(
          guard.watches,
          { resource, fallbackNamespace: resource.namespaced ? namespace : undefined },
          this.handler,
        );
      old?.drop();
    } else if (this.informer?.watcher.health.state === 'refused') this.informer.watcher.relist();
    this.#looked = true;
    this.handler.onHealth?.();
    guard.resume();
  }
}

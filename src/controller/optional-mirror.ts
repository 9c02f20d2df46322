import type { Cluster } from '../engine/cluster.js';
import type { ApiKind } from '../engine/owner.js';
import { hasStatus } from '../kube/api-error.js';
import type { Resource } from '../kube/resource.js';
import { messageOf } from '../manifest/failure.js';
import type { ClusterGuard } from './cluster-guard.js';
import type { Logger } from './logger.js';
import { Mirror, type MirrorHandler } from './mirror.js';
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

/** A mirror of a kind whose CRD may be absent, and may come or go at any time. */
export class OptionalMirror<T> {
  resource: Resource | undefined;
  mirror: Mirror<T> | undefined;
  #looked = false;
  readonly #queue: WorkQueue;

  constructor(
    private readonly home: Home,
    readonly kind: ApiKind,
    private readonly handler: MirrorHandler<T>,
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
    return this.#looked && (this.mirror?.watcher.settled ?? true);
  }

  values(): T[] {
    return this.mirror?.values() ?? [];
  }

  /** True if objects of this kind may exist in the namespace without being seen. */
  isBlindTo(namespace: string): boolean {
    const watcher = this.mirror?.watcher;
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
      const old = this.mirror;
      this.resource = resource;
      this.mirror =
        resource &&
        new Mirror(
          guard.watches,
          { resource, fallbackNamespace: resource.namespaced ? namespace : undefined },
          this.handler,
        );
      old?.drop();
    } else if (this.mirror?.watcher.health.state === 'refused') this.mirror.watcher.relist();
    this.#looked = true;
    this.handler.onHealth?.();
    guard.resume();
  }
}

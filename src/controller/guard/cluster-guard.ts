import { scaleKey } from '../../drift/autoscaling.js';
import type { Cluster } from '../../engine/cluster.js';
import { prefetchRecords } from '../../engine/release/catalog.js';
import type { RecordSource, Release } from '../../engine/release/release.js';
import { removeOrphanedState } from '../../engine/state/state-store.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../../helm/storage.js';
import { groupOf } from '../../manifest/object.js';
import type { Policy } from '../../policy/policy.js';
import { CrdWatch } from '../../runtime/crd-watch.js';
import { WorkQueue } from '../../runtime/queue.js';
import { Watches } from '../../runtime/watches.js';
import { ensure } from '../../util/collections.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import type { Observer, Subject } from '../events.js';
import { watchAutoscalers } from './autoscaler-watch.js';
import { KindWatches } from './kind-watches.js';
import { type GuardRules, ReleaseGuard, type Surroundings } from './release-guard.js';
import { StorageWatch } from './storage-watch.js';

const CONCURRENCY = 16;

export interface ClusterGuardOptions {
  readonly cluster: Cluster;
  readonly namespace: string | undefined;
  readonly rules: GuardRules;
  readonly observer: Observer;
  readonly log: Logger;
  /** Undefined for a release that is not this guard's business. */
  subjectOf(release: ReleaseId): Subject | undefined;
  policiesFor(release: Release): readonly Policy[];
  /** False while policies may be out of date. Nothing is judged then; call `resume` when it changes. */
  policiesKnown(): boolean;
  /** Called when a watch opens or fails. */
  onHealth(): void;
  /** Called when Helm stores, changes or removes a revision. */
  onRevision(release: ReleaseId): void;
  /** Called when everything has been checked for the first time. */
  onChecked?(): void;
}

/** Guards the releases of one cluster. It sends nothing while nothing changes. */
export class ClusterGuard {
  readonly watches: Watches;
  readonly crds: CrdWatch;
  readonly storage: StorageWatch;
  readonly #around: Surroundings;
  readonly #queue: WorkQueue;
  readonly #releases = new Map<string, ReleaseGuard>();
  readonly #deferred = new Set<string>();
  #prefetched: RecordSource | undefined;
  #phase: 'waiting' | 'loading' | 'checking' | 'guarding' = 'waiting';

  constructor(private readonly options: ClusterGuardOptions) {
    const { cluster, namespace, log } = options;
    const onError = (release: string, error: unknown): void =>
      log[error instanceof ReleaseMovedError ? 'debug' : 'warn']({ release }, messageOf(error));
    this.#queue = new WorkQueue(
      CONCURRENCY,
      (key) => this.#reconcile(key),
      onError,
      () => this.#advance(),
    );
    this.watches = new Watches(cluster.client, log, () => this.resume());
    this.storage = new StorageWatch(this.watches, namespace, (item) => {
      this.touch(item);
      if ('revision' in item) options.onRevision(item);
    });
    this.crds = new CrdWatch(this.watches);
    this.crds.listen((group) => group !== undefined && this.#crdsChanged(group));
    this.#around = {
      ...options,
      // A schema that is loaded now does not delay the first heal.
      kinds: new KindWatches(
        this.watches,
        namespace === undefined,
        (resource) => void cluster.shapeOf(resource).catch(() => undefined),
      ),
      autoscalers: watchAutoscalers(cluster.client, this.watches, namespace, (target) =>
        this.#autoscalerChanged(target),
      ),
      records: (ref) => this.#prefetched?.(ref) ?? readRecord(cluster.client, ref),
    };
    void prefetchRecords(cluster.client, { namespace, names: [] }, (ref) => options.subjectOf(ref) !== undefined).then(
      (records) => {
        this.#prefetched = records;
        this.resume();
      },
    );
  }

  get checked(): boolean {
    return this.#phase === 'guarding';
  }

  get ready(): boolean {
    return this.checked && this.#informed && this.watches.tried;
  }

  /** For when the release, or what governs it, has changed. */
  touch(release: ReleaseId): void {
    this.#queue.add(releaseKey(release));
  }

  touchAll(): void {
    for (const key of this.storage.keys) this.#queue.add(key);
  }

  resume(): void {
    this.options.onHealth();
    if (!this.#informed) return;
    if (this.#phase === 'waiting') this.#phase = 'loading';
    for (const key of this.#deferred) this.#queue.add(key);
    this.#deferred.clear();
    if (this.#queue.idle) this.#advance();
  }

  /** The safety net: everything is listed and judged again. */
  resync(): void {
    this.options.cluster.forget();
    for (const release of this.#releases.values()) {
      if (release.guards.some(({ report }) => report?.state === 'error')) release.reload();
      for (const guard of release.guards) guard.digest = undefined;
    }
    this.watches.relist();
    this.crds.announceAll();
  }

  async stop(): Promise<void> {
    this.watches.closeAll();
    this.crds.stop();
    await this.#queue.stop();
    for (const { subject } of this.#releases.values()) this.options.observer.releaseGone(subject);
  }

  get #informed(): boolean {
    return (
      this.storage.settled &&
      this.options.policiesKnown() &&
      (this.#phase !== 'waiting' || this.#prefetched !== undefined)
    );
  }

  #advance(): void {
    if (!this.#informed || this.#deferred.size > 0) return;
    if (this.#phase === 'loading') {
      this.#phase = 'checking';
      this.#prefetched = undefined;
      this.#around.kinds.start();
    }
    if (this.#phase === 'checking' && this.watches.tried) {
      this.#phase = 'guarding';
      this.options.onChecked?.();
    }
  }

  async #reconcile(key: string): Promise<void> {
    if (!this.#informed) return void this.#deferred.add(key);
    const { cluster, observer, rules, subjectOf } = this.options;
    const { stored, state } = this.storage.find(key);
    const subject = stored && stored.head.status !== 'uninstalled' ? subjectOf(stored) : undefined;
    if (!stored || !subject) {
      const gone = this.#releases.get(key);
      const mayWrite = rules.mode === 'heal' || gone?.mode === 'heal';
      gone?.close();
      this.#releases.delete(key);
      if (gone) observer.releaseGone(gone.subject);
      if (state && mayWrite && (gone || subjectOf(state))) await removeOrphanedState(cluster.client, state);
      return;
    }
    const release = ensure(
      this.#releases,
      key,
      () => new ReleaseGuard(this.#around, subject, (urgent) => this.#queue.add(key, urgent)),
    );
    try {
      await release.reconcile(stored, state);
    } finally {
      const { dueAt } = release;
      if (dueAt !== undefined) this.#queue.addAfter(key, Math.max(50, dueAt - cluster.now()));
    }
  }

  #crdsChanged(group: string): void {
    const apiVersions = new Set<string>();
    for (const release of this.#releases.values()) {
      const affected = release.guards
        .map(({ object }) => object.ref.apiVersion)
        .filter((apiVersion) => groupOf(apiVersion) === group);
      for (const apiVersion of affected) apiVersions.add(apiVersion);
      if (affected.length > 0) release.reload();
    }
    this.options.cluster.forget([...apiVersions]);
  }

  #autoscalerChanged(target: string): void {
    for (const release of this.#releases.values()) {
      release.recheck(
        release.guards.filter(
          ({ object, checked }) => checked && target.endsWith(object.ref.name) && scaleKey(object.ref) === target,
        ),
      );
    }
  }
}

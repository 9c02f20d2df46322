// This folder finds and heals drift for `watch`. A `ClusterGuard` watches one cluster and queues its releases, a
// `ReleaseGuard` checks one release, and an `ObjectGuard` checks one object by the state machine in
// `object-machine.ts`. Read them in that order.

import type { HelmTarget } from '../../admission/index.js';
import { ensure, onFirstUse } from '../../common/collections.js';
import { messageOf } from '../../common/errors.js';
import { groupOf } from '../../common/object.js';
import { scaleKey } from '../../drift/autoscaling.js';
import { type ReleaseId, releaseKey, type StoredRelease } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../../helm/storage.js';
import { type Component, Components } from '../../kube/runtime/component.js';
import type { ClusterHealth } from '../../kube/runtime/connectivity.js';
import { WorkQueue } from '../../kube/runtime/queue.js';
import { Watches } from '../../kube/runtime/watches.js';
import { PodWatch } from '../../pods/index.js';
import { combine } from '../../policy/settings.js';
import { ReleaseBudget } from '../../release/budget.js';
import { Declarers } from '../../release/declarers.js';
import { prefetchRecords } from '../../release/prefetch.js';
import type { RecordSource } from '../../release/release.js';
import { mergeAuthors, type RevisionAuthor } from '../../release/state/revision-authors.js';
import type { StateSummary } from '../../release/state/state-format.js';
import { removeOrphanedState } from '../../release/state/state-store.js';
import type { ControllerEvent, GuardedReleaseId, JournalAccess } from '../../report/events.js';
import { BeyondManifest } from './beyond-manifest.js';
import { AutoscalerWatch, StorageWatch } from './cluster-watches.js';
import { KindWatches } from './kind-watches.js';
import { ReleaseGuard } from './release-guard.js';
import { announceUninstall, recordAccess } from './release-publisher.js';
import type { ClusterGuardOptions, ClusterScope } from './scope.js';

const CONCURRENCY = 16;
/** A namespace with a backlog of slow releases leaves places for the others. */
const FAIRNESS = { most: 12, groupOf: (key: string): string => key.slice(0, key.indexOf('/')) };
/** The objects are listed once all releases are loaded. One namespace must not be able to put that off for long. */
const LOADING_MS = { least: 5000, eachRelease: 5 } as const;
/** A release whose objects never stop changing must still get its pass. */
const CATCH_UP_ROUNDS = 3;

/** The guards of all clusters share one memory budget. */
const processBudget = onFirstUse(() => new ReleaseBudget());

/** Guards the releases of one cluster. It sends nothing while nothing changes. */
export class ClusterGuard implements Component {
  readonly watches: Watches;
  readonly storage: StorageWatch;
  readonly kinds: KindWatches;
  /** Its own watches, and those of the controller's cluster if it guards another. */
  readonly #allWatches: readonly Watches[];
  readonly #components: Components;
  readonly #scope: ClusterScope;
  readonly #queue: WorkQueue;
  readonly #releases = new Map<string, ReleaseGuard>();
  readonly #deferred = new Set<string>();
  /** When each uninstalled release that still has a state was first deployed. */
  readonly #uninstalled = new Map<string, number>();
  /** By `performance.now()`, when an object of each queued release was last seen to change. */
  readonly #changedAt = new Map<string, number>();
  /** The releases whose guards hold state from before a restore of etcd. */
  readonly #rewound = new Set<string>();
  /** By release, who made its revisions. An install has no guard yet when the webhook sees it. */
  readonly #releasedBy = new Map<string, RevisionAuthor[]>();
  #problems: readonly string[] = [];
  #startedAt = 0;
  #stopped = false;
  readonly #unsubscribe: () => void;
  /** It is dropped when Helm's storage changes or the work is done, so it is never stale and takes no memory when idle. */
  #declarers: Declarers | undefined;
  #prefetched: RecordSource | undefined;
  #loadingDeadline: NodeJS.Timeout | undefined;
  #phase: 'waiting' | 'loading' | 'checking' | 'guarding' = 'waiting';

  constructor(private readonly options: ClusterGuardOptions) {
    const { cluster, namespace, name, events, log } = options;
    const onError = (release: string, error: unknown): void =>
      log[error instanceof ReleaseMovedError ? 'debug' : 'warn']({ release }, messageOf(error));
    this.#queue = new WorkQueue(
      CONCURRENCY,
      (key) => this.#reconcile(key),
      onError,
      () => this.#advance(),
      FAIRNESS,
    );
    const onWatchesChanged = (): void => events.emit({ kind: 'watches-changed', cluster: name });
    this.watches = new Watches(cluster.client, cluster.discovery, log, namespace, onWatchesChanged);
    this.#allWatches = [this.watches, options.homeWatches ?? []].flat();
    this.#unsubscribe = events.subscribe((event) => this.#receive(event));
    this.storage = new StorageWatch(
      this.watches,
      (item) => {
        if ('revision' in item) this.#declarers = undefined;
        this.#queue.add(releaseKey(item));
        if ('revision' in item) events.emit({ kind: 'revision-changed', release: item, cluster: name });
      },
      () => this.#noteRewind(),
    );
    this.watches.crds.subscribe((group) => group !== undefined && this.#crdsChanged(group));
    const autoscalers = new AutoscalerWatch(cluster.client, this.watches, (key) => this.#autoscalerChanged(key));
    const pods: PodWatch = new PodWatch({
      cluster,
      log,
      watches: this.watches,
      onFailure: (key) => this.#podFailed(key),
      onChange: (key) => beyondManifest.podsChanged(key),
    });
    const beyondManifest = new BeyondManifest({ ...options, watches: this.watches, pods });
    this.#components = new Components([this.watches, this.storage, autoscalers, pods, beyondManifest]);
    this.kinds = new KindWatches(this.watches, (resource) => {
      // A schema that is loaded now does not delay the first heal.
      void cluster.schemaOf(resource).catch(() => undefined);
      events.emit({ kind: 'kind-guarded', cluster: name });
    });
    this.#scope = {
      ...options,
      beyondManifest,
      pods,
      budget: processBudget(),
      kinds: this.kinds,
      autoscalers: autoscalers.inNamespace,
      stepAside: (release) => this.#queue.stepAside(releaseKey(release)),
      declarers: () => {
        this.#declarers ??= new Declarers(cluster);
        return this.#declarers;
      },
      releasedBy: (release) => this.#releasedBy.get(releaseKey(release)) ?? [],
      records: (ref) => this.#prefetched?.(ref) ?? readRecord(cluster.client, ref),
    };
  }

  async start(): Promise<void> {
    const { cluster, namespace, subjectOf } = this.options;
    this.#startedAt = cluster.now();
    await this.#components.start();
    const isOurs = (release: ReleaseId): boolean => subjectOf(release) !== undefined;
    void prefetchRecords(cluster.client, { namespace, names: [] }, isOurs).then((records) => {
      this.#prefetched = records;
      this.watches.onChange();
    });
  }

  /** True once every release has been checked for the first time. Unlike `ready`, it stays true through an outage. */
  get synced(): boolean {
    return this.#phase === 'guarding';
  }

  get ready(): boolean {
    return this.synced && this.#components.ready && this.options.policiesReady();
  }

  /** True if the guard is ready, and has no reason to think that its caches are out of date. */
  get current(): boolean {
    return this.ready && !this.watches.lagging && this.health.trouble === undefined;
  }

  /** Nothing is judged without Helm's storage, so the loss of that watch also counts as trouble. */
  get health(): ClusterHealth {
    const { heardAt, trouble } = this.watches.connectivity.view;
    const { error } = this.storage;
    return {
      cluster: this.options.name,
      heardAt,
      trouble: trouble ?? (error === undefined ? undefined : messageOf(error)),
      watchProblems: this.watches.problems,
      rewoundAt: this.watches.rewoundAt,
    };
  }

  get subjects(): GuardedReleaseId[] {
    return [...this.#releases.values()].map(({ subject }) => subject);
  }

  /** Returns what the webhook needs in order to judge a run of Helm, unless the release is another watcher's. */
  helmTargetOf(release: ReleaseId): HelmTarget | undefined {
    const { subjectOf, policiesNaming, events } = this.options;
    const [subject, key] = [subjectOf(release), releaseKey(release)];
    const context = this.#releases.get(key)?.context;
    const settings = context?.settings ?? combine(policiesNaming?.(release) ?? []);
    const noteAuthor = (author: RevisionAuthor): void => this.#noteAuthors(key, [author]);
    return subject && { subject, settings, context, events, noteAuthor, ...this.storage.find(key) };
  }

  #noteAuthors(key: string, authors: readonly RevisionAuthor[]): void {
    if (authors.length > 0) this.#releasedBy.set(key, mergeAuthors(this.#releasedBy.get(key) ?? [], authors));
  }

  queueAll(): void {
    for (const key of this.storage.keys) this.#queue.add(key);
  }

  #receive(event: ControllerEvent): void {
    // Policies are watched in the controller's own cluster.
    if (event.kind === 'watches-changed' && (event.cluster ?? this.options.name) === this.options.name) {
      this.#showProblems();
      this.#resume();
    }
    if (event.kind !== 'policies-changed') return;
    if (event.release) this.#queue.add(releaseKey(event.release));
    else this.queueAll();
  }

  /** No pass runs while a vital watch fails, so the last findings are published again with the reason. */
  #showProblems(): void {
    const { refusal, error } = this.storage;
    // `RemoteGuards` reports a cluster that is out of reach.
    if (this.options.name !== undefined && error !== undefined) return;
    const problems = this.#allWatches.flatMap(({ vitalProblems }) => vitalProblems);
    this.#problems = problems.concat(refusal ?? []);
    for (const { publisher } of this.#releases.values()) publisher.views.setProblems(this.#problems);
  }

  #noteRewind(): void {
    for (const key of this.#releases.keys()) {
      this.#rewound.add(key);
      this.#queue.add(key);
    }
  }

  #resume(): void {
    if (!this.#inputsReady) return;
    if (this.#phase === 'waiting') {
      this.#phase = 'loading';
      const ms = LOADING_MS.least + LOADING_MS.eachRelease * this.storage.keys.length;
      this.#loadingDeadline = setTimeout(() => this.#startChecking(), ms);
    }
    for (const key of this.#deferred) this.#queue.add(key);
    this.#deferred.clear();
    if (this.#queue.idle) this.#advance();
  }

  /** Lists and judges everything again, in case an event was missed. */
  resync(): void {
    this.options.cluster.forget();
    for (const release of this.#releases.values()) release.resync();
    this.watches.relist();
    this.#scope.beyondManifest.retry();
    this.#scope.pods.retry();
    this.watches.crds.emit(undefined);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#unsubscribe();
    clearTimeout(this.#loadingDeadline);
    await Promise.all([this.#components.stop(), this.#queue.stop()]);
    for (const release of this.#releases.values()) {
      release.loader.close();
      for (const guard of release.guards) guard.dropWaitingObject();
    }
  }

  /** True if all that a release is judged by has been read. */
  get #inputsReady(): boolean {
    const preparing = this.#phase === 'waiting' && !(this.#prefetched && this.options.reports().ready);
    return this.storage.ready && this.options.policiesReady() && !preparing;
  }

  /** Moves on to the next phase of the start, once the queue is empty. */
  #advance(): void {
    this.#declarers = undefined;
    if (!this.#inputsReady || this.#deferred.size > 0) return;
    if (this.#phase === 'loading') this.#startChecking();
    if (this.#phase === 'checking' && this.watches.ready) {
      this.#phase = 'guarding';
      this.#scope.beyondManifest.strays.search('synced');
      this.options.events.emit({ kind: 'cluster-synced', cluster: this.options.name });
    }
  }

  #startChecking(): void {
    clearTimeout(this.#loadingDeadline);
    this.#phase = 'checking';
    this.#prefetched = undefined;
    this.kinds.start();
    this.#scope.beyondManifest.strays.search('loaded');
  }

  async #reconcile(key: string): Promise<void> {
    if (this.#allWatches.some(({ lagging }) => lagging)) await this.#catchUp(key);
    if (this.#stopped || !this.#inputsReady) return void this.#deferred.add(key);
    this.#changedAt.delete(key);
    const { cluster, subjectOf } = this.options;
    const { stored, state } = this.storage.find(key);
    const subject = stored && stored.head.status !== 'uninstalled' ? subjectOf(stored) : undefined;
    if (!stored || !subject) return this.#stopGuarding(key, !stored || stored.head.status === 'uninstalled', state);
    if (this.#rewound.has(key)) this.#dropGuard(key);
    const wake = (urgent: boolean): void => {
      this.#changedAt.set(key, performance.now());
      this.#queue.add(key, urgent);
    };
    const release = ensure(this.#releases, key, () => this.#newGuard(stored, subject, wake));
    release.publisher.views.setProblems(this.#problems);
    try {
      await release.reconcile(stored, state);
    } finally {
      const { dueAt } = release;
      if (dueAt !== undefined) this.#queue.addAfter(key, Math.max(50, dueAt - cluster.now()));
    }
  }

  #newGuard(stored: StoredRelease, subject: GuardedReleaseId, wake: (urgent: boolean) => void): ReleaseGuard {
    // A watcher that only warns stores nothing, so the DriftReport carries the mark over its restart.
    const marked = this.options.reports().stored(subject)?.releasedByHand ?? [];
    const known = this.#releasedBy.get(releaseKey(stored)) ?? [];
    this.#noteAuthors(releaseKey(stored), [...marked.map((one) => ({ ...one, byHand: true })), ...known]);
    return new ReleaseGuard(this.#scope, subject, wake, this.#phase === 'guarding' ? this.#startedAt : undefined);
  }

  /** Stops guarding a release that is uninstalled or no longer this guard's, and removes its state where it may write. */
  async #stopGuarding(key: string, isUninstalled: boolean, state: StateSummary | undefined): Promise<void> {
    const { cluster, events, rules, subjectOf } = this.options;
    const gone = this.#releases.get(key);
    const mayWrite = rules.mode === 'heal' || gone?.mode === 'heal';
    this.#dropGuard(key);
    const orphan = state && mayWrite ? (gone?.subject ?? subjectOf(state)) : undefined;
    const recordsRead =
      isUninstalled && this.#announceUninstall(key, gone?.subject ?? orphan, gone?.publisher.access, state);
    if (gone) this.#releasedBy.delete(key);
    if (gone) events.emit({ kind: 'release-gone', subject: gone.subject });
    await recordsRead;
    if (state && orphan) await removeOrphanedState(cluster, state);
  }

  /** Someone may have set a policy to warn, or suspended an owner, just before an edit. Polls must show that first. */
  async #catchUp(key: string): Promise<void> {
    for (let round = 0; round < CATCH_UP_ROUNDS; round++) {
      const changedAt = this.#changedAt.get(key);
      await Promise.all(this.#allWatches.map((watches) => watches.catchUp(changedAt ?? 0)));
      if (this.#changedAt.get(key) === changedAt) return;
    }
  }

  #dropGuard(key: string): void {
    const release = this.#releases.get(key);
    release?.closeRevision();
    release?.loader.close();
    this.#scope.beyondManifest.forget(key);
    this.#releases.delete(key);
    this.#rewound.delete(key);
  }

  /** Emits an uninstall once for each installation, although the removal of its state may take several passes. */
  async #announceUninstall(
    key: string,
    subject: GuardedReleaseId | undefined,
    known: JournalAccess | undefined,
    state: StateSummary | undefined,
  ): Promise<void> {
    const { cluster, events } = this.options;
    const announced = state !== undefined && Object.is(this.#uninstalled.get(key), state.firstDeployedAt);
    if (!state) this.#uninstalled.delete(key);
    if (!subject || (announced && !known)) return;
    if (state) this.#uninstalled.set(key, state.firstDeployedAt);
    await announceUninstall(events, subject, known ?? recordAccess(cluster, subject, state?.firstDeployedAt ?? 0));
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

  #podFailed(workload: string): void {
    for (const guard of this.kinds.guardsByKey(workload)) guard.wakeIfFollowed();
  }

  #autoscalerChanged(target: string): void {
    for (const { guards } of this.#releases.values())
      for (const guard of guards) {
        const { ref } = guard.object;
        if (guard.state.checked && target.endsWith(ref.name) && scaleKey(ref) === target) guard.requestRead();
      }
  }
}

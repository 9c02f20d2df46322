import { backOff, limitStarts } from '../common/async.js';
import { messageOf } from '../common/errors.js';
import type { ProgramMemory } from '../common/io/program-memory.js';
import type { JsonObject } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { describeRef, groupKind, type ObjectRef, refOf } from '../common/object.js';
import { type HelmSetting, isolatedEnv } from '../helm/program.js';
import { hasStatus } from '../kube/api-error.js';
import type { ApiKind, Resource } from '../kube/resource.js';
import type { Component } from '../kube/runtime/component.js';
import { WorkQueue } from '../kube/runtime/queue.js';
import type { Watches } from '../kube/runtime/watches.js';
import type { Owner } from '../release/owners/owner.js';
import type { OwnerIndex } from '../release/owners/owner-index.js';
import type { ControllerEvent } from '../report/events.js';
import { type Inputs, type ManagedApi, NOT_TRUSTED } from './lifecycle/managed-api.js';
import { ManagedReleases } from './lifecycle/managed-releases.js';
import { RELEASE_PAUSED, type Reconciled, reconcile, returnToUpstream } from './lifecycle/reconcile.js';
import { type ReconcileOptions, Reconciliation } from './lifecycle/reconciliation.js';
import type { LoadedOwner } from './owners.js';
import { SettledOwners, type UsedChart } from './settled.js';
import { ChartStore } from './sources/chart-store.js';
import { UpstreamWatch } from './upstream-watch.js';
import { WatchedInputs } from './watched-inputs.js';

/** Reconciles mostly wait for helm, which has a limit of its own. */
const CONCURRENCY = 64;
/** One namespace cannot fill the queue's slots. A reconcile copies its object often, so a large one takes more. */
const SLOTS = { eachNamespace: 48, bytesEach: 512 << 10 } as const;
const RETRY_MS = { first: 1000, most: 120_000 } as const;

interface ManageSettings extends Pick<Inputs, 'noCrossNamespaceRefs'> {
  readonly ownerTypes: readonly LoadedOwner[];
  readonly setting: HelmSetting;
  readonly programs: ProgramMemory;
}

/** What the manager needs to know of the HelmRelease and Release objects in the cluster. */
interface Owners {
  readonly index: OwnerIndex;
  objectsOf(kind: ApiKind): JsonObject[];
  /** Gives the resource that serves a kind, or undefined if its CRD is not installed. */
  resourceOf(kind: ApiKind): Resource | undefined;
  /** Gives the last resource version of an object that the watch has seen. */
  versionOf(kind: ApiKind, ref: ObjectRef): string | undefined;
  /** Gives the size of an object's spec, and the namespace that is charged for reading it. */
  footprintOf(key: string): { readonly namespace: string; readonly bytes: number };
}

/** What one reconcile has taken from its inputs. */
interface Used {
  chart?: UsedChart;
  /** True if its outcome depends on something that no watch follows. */
  unwatched?: boolean;
}

export interface ManagerOptions extends Omit<ReconcileOptions, 'setting' | 'releases' | 'throttle'> {
  readonly watches: Watches;
  readonly owners: Owners;
  readonly bindings: { mayHaveClusterRights(namespace: string): boolean };
  readonly defaultServiceAccount: string | undefined;
  /** False while owners, policies or bindings may be out of date. */
  policiesReady(): boolean;
  /** False while a change in Keelson's own cluster could go unseen. */
  watchesAreCurrent(): boolean;
  answersFor(owner: Owner): boolean;
}

/** Reconciles the owners that `--manage` names. */
export class Manager implements Component {
  readonly releases: ManagedReleases;
  readonly #apis: readonly ManagedApi[];
  readonly #queue: WorkQueue;
  readonly #inputs: WatchedInputs;
  readonly #charts: ChartStore;
  readonly #settled: SettledOwners;
  readonly #upstream: UpstreamWatch;
  readonly #throttle = limitStarts();
  /** Objects that wait out a failure. Only a change to them or to their inputs cuts that short. */
  readonly #backingOff = new Map<string, { failures: number; until: number }>();
  readonly #changed = new Set<string>();
  /** Objects that a change of policy may let go on: those that lack trust, or wait for a no-heal window to end. */
  readonly #awaitingPolicy = new Set<string>();
  readonly #handedBack = new Set<string>();
  #refusals: readonly string[] = [];
  #begun = false;

  constructor(private readonly options: ManagerOptions & ManageSettings) {
    const { home, watches, ownerTypes, setting, owners, bindings, trust } = options;
    this.releases = new ManagedReleases(owners, trust, options.events);
    this.#apis = ownerTypes.flatMap(({ apis }) => apis);
    this.#queue = new WorkQueue(
      CONCURRENCY,
      (key) => options.programs.chargeTo(owners.footprintOf(key).namespace, () => this.#process(key)),
      (object, error) => watches.log.warn({ object }, messageOf(error)),
      undefined,
      {
        most: SLOTS.eachNamespace,
        groupOf: (key) => owners.footprintOf(key).namespace,
        weightOf: (key) => 1 + Math.floor(owners.footprintOf(key).bytes / SLOTS.bytesEach),
      },
    );
    this.#inputs = new WatchedInputs(home, watches, (key) => this.#wake(key));
    this.#charts = new ChartStore({ ...setting, env: isolatedEnv(setting.helm), now: home.now });
    this.#settled = new SettledOwners(this.#charts, home.now);
    const reachesOthers = (namespace: string): boolean =>
      bindings.mayHaveClusterRights(namespace) || matchesAnyGlob(options.writeOptions.trust ?? [], namespace);
    this.#upstream = new UpstreamWatch(watches, ownerTypes, home.now, reachesOthers, () => this.#upstreamChanged());
    watches.crds.subscribe(
      (group) => group && ownerTypes.some(({ inputGroups }) => inputGroups?.test(group)) && this.#wakeAll(),
    );
  }

  readonly receive = (event: ControllerEvent): void => {
    for (const key of this.releases.affectedBy(event)) this.#enqueue(key);
    if (event.kind === 'watches-changed') this.#begin();
    else if (event.kind === 'owner-changed' && this.#apis.some(({ kind }) => kind === event.apiKind))
      this.#wake(describeRef(refOf(event.object)));
    else if (event.kind === 'policies-changed' && !event.release) {
      // Trust may have changed. The next interval is soon enough to see that.
      this.#settled.unsettleAll(this.releases.running);
      this.#upstream.review();
      for (const key of this.#awaitingPolicy) this.#queue.add(key);
    }
  };

  get ready(): boolean {
    return this.#begun;
  }

  /** Starts to reconcile once the watches show which controllers run, and which owners and policies exist. */
  #begin(): void {
    if (this.#begun || !this.#upstream.ready || !this.options.policiesReady()) return;
    this.#begun = true;
    this.#upstreamChanged();
    const { ownerTypes, owners, watches } = this.options;
    for (const { name, apis } of ownerTypes)
      if (!apis.some(({ kind }) => owners.resourceOf(kind)))
        watches.log.warn({}, `The ${name} CRDs are not installed. Run "keelson crds --${name} | kubectl apply -f -".`);
  }

  start(): Promise<void> {
    return this.#upstream.start();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#upstream.stop(), this.#queue.stop()]);
  }

  #upstreamChanged(): void {
    if (!this.#begun) return;
    const { refusals } = this.#upstream;
    for (const refusal of refusals) if (!this.#refusals.includes(refusal)) this.options.watches.log.error({}, refusal);
    this.#refusals = refusals;
    this.#wakeAll();
  }

  #wakeAll(): void {
    for (const api of this.#apis)
      for (const object of this.options.owners.objectsOf(api.kind)) this.#wake(describeRef(refOf(object)));
  }

  #wake(key: string): void {
    this.#changed.add(key);
    this.#enqueue(key);
  }

  /** Has an object reconciled, unless it is waiting out a failure. */
  #enqueue(key: string): void {
    this.#settled.unsettle(key);
    this.#queue.add(key);
  }

  async #process(key: string): Promise<void> {
    const wait = (this.#backingOff.get(key)?.until ?? 0) - this.options.home.now();
    if (!this.#changed.delete(key) && wait > 0) return this.#queue.addAfter(key, wait);
    const isWatched = this.options.watchesAreCurrent() && this.#inputs.isCurrentFor(key);
    const nextPollMs = isWatched ? await this.#settled.poll(key) : undefined;
    if (nextPollMs !== undefined) return this.#queue.addAfter(key, nextPollMs);
    this.#settled.beginReconcile(key);
    const owner = this.options.owners.index.all.find(({ ref }) => describeRef(ref) === key);
    const result = await this.#inputs.during(key, async () => owner && this.#reconcile(key, owner));
    if (!owner) this.#handedBack.delete(key);
    if (!result) this.releases.set(key, undefined);
    this.#schedule(key, result);
  }

  /** Reconciles an owner. While its upstream controller runs, it hands the release back instead, once. */
  async #reconcile(key: string, owner: Owner): Promise<Reconciled | undefined> {
    const { owners, ownerTypes, home, answersFor } = this.options;
    const { namespace } = owner.ref;
    const api = this.#apis.find(({ kind }) => groupKind(owner.ref) === `${kind.kind}.${kind.group}`);
    const resource = api && owners.resourceOf(api.kind);
    if (!resource || !this.#begun || !answersFor(owner)) return undefined;
    const handsBack = ownerTypes.some(
      ({ name, apis }) => apis.includes(api) && this.#upstream.whyRefused(name, namespace),
    );
    if (handsBack && this.#handedBack.has(key)) return undefined;
    if (handsBack) this.releases.set(key, undefined);
    else this.#handedBack.delete(key);
    const object = await home.client.get(resource, owner.ref);
    if (!object) return undefined;

    const throttle: ReconcileOptions['throttle'] = (work) => this.#throttle(work, namespace);
    const options = { ...this.options, releases: this.releases, throttle };
    const used: Used = {};
    const pass = new Reconciliation(options, api, resource, owner, object, this.#inputsFor(key, owner, used));
    this.releases.running.add(key);
    try {
      if (handsBack) {
        if (await returnToUpstream(pass)) this.#handedBack.add(key);
        return undefined;
      }
      const result = await reconcile(pass);
      const isAllWatched = !used.unwatched && this.#watchesReleaseOf(key);
      if (result?.kind === 'ready' && used.chart && isAllWatched && pass.hasFinalizer)
        this.#settled.settle(key, { ...used.chart, isUntouched: this.#stillHas(pass.version, api.kind, owner.ref) });
      return result;
    } finally {
      this.releases.running.delete(key);
      await pass.close();
    }
  }

  /** A method of its own, so that the check does not keep the reconcile's objects in memory. */
  #stillHas(version: string | undefined, kind: ApiKind, ref: ObjectRef): () => boolean {
    return () => this.options.owners.versionOf(kind, ref) === version;
  }

  #watchesReleaseOf(key: string): boolean {
    const { kubeconfig, namespace } = this.releases.get(key)?.target ?? {};
    return !kubeconfig && (this.options.watches.namespace ?? namespace) === namespace;
  }

  #schedule(key: string, result: Reconciled | undefined): void {
    const now = this.options.home.now();
    const failures = (this.#backingOff.get(key)?.failures ?? 0) + 1;
    const retries = result?.kind === 'blocked' && !result.stalled;
    // Nothing is attempted before then, unless the object or its inputs change.
    const resumeAt = result?.kind === 'waiting' ? result.until : undefined;
    const until = retries ? now + backOff(failures, RETRY_MS) : resumeAt;
    const reason = result && 'reason' in result ? result.reason : undefined;
    const isPaused = reason === RELEASE_PAUSED;
    this.#awaitingPolicy[isPaused || reason === NOT_TRUSTED ? 'add' : 'delete'](key);
    // A pause is no failure: it can be lifted, or the release changed again, at any moment.
    if (until === undefined || isPaused) this.#backingOff.delete(key);
    // A new chart may fix the failure, so sources are still polled at their interval.
    else this.#backingOff.set(key, { failures, until: Math.min(until, now + (result?.intervalMs ?? until)) });
    if (until !== undefined) this.#queue.addAfter(key, until - now);
    if (result?.intervalMs) this.#queue.addAfter(key, result.intervalMs);
  }

  #inputsFor(key: string, owner: Owner, used: Used): Inputs {
    const { home, setting, trust, defaultServiceAccount, noCrossNamespaceRefs } = this.options;
    return {
      trust: trust.of(owner),
      defaultServiceAccount,
      noCrossNamespaceRefs,
      now: home.now,
      helmMajor: setting.helm.major,
      read: (kind, ref, { follow } = { follow: true }) => {
        used.unwatched ||= !follow;
        return this.#inputs.read(key, kind, ref, follow);
      },
      reconcileAtInterval: () => {
        used.unwatched = true;
      },
      chart: async (request) => {
        const chart = await this.#charts.get(request);
        used.chart = { request, path: chart.path };
        return chart;
      },
      setStatus: async (kind, object, status) => {
        const resource = await home.find(kind);
        if (!resource) return;
        // Another controller may have claimed it during the fetch. That change starts another reconcile.
        await this.options.client
          .replace(resource, { ...object, status }, { subresource: 'status' })
          .catch((error: unknown) => {
            if (!hasStatus(error, 404, 409)) throw error;
          });
      },
    };
  }
}

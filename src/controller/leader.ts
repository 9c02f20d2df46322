import { messageOf } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import type { KubeClient } from '../kube/client.js';
import type { KubeconfigRef } from '../kube/config/remote-cluster.js';
import { type Component, Components, EventBus, type Subscriber } from '../kube/runtime/component.js';
import type { ClusterHealth } from '../kube/runtime/connectivity.js';
import { inShard, type Shard } from '../kube/runtime/leader-election.js';
import { Debounce } from '../kube/runtime/queue.js';
import type { Manager, ManagerOptions } from '../manage/index.js';
import type { Policy } from '../policy/policy.js';
import { Cluster } from '../release/cluster.js';
import type { Owner } from '../release/owners/owner.js';
import { OwnerTrust, type TrustOptions } from '../release/owners/owner-index.js';
import type { WriteOptions } from '../release/permit.js';
import type { Release } from '../release/release.js';
import {
  type ControllerComponent,
  type ControllerEvent,
  guardedReleaseKey,
  type ReleaseView,
} from '../report/events.js';
import { count } from '../report/plain-text.js';
import { ClusterGuard } from './guard/cluster-guard.js';
import { type FightRules, fightRules } from './guard/object-state.js';
import { RemoteGuards } from './guard/remote-guards.js';
import { BindingWatch, OwnerWatch } from './policies/owner-watch.js';
import { PolicyWatch } from './policies/policy-watch.js';
import { EventRecorder } from './publish/notices.js';
import { ReportWriter, type StoredReport } from './publish/report-writer.js';

const DEFAULT_RESYNC_MS = 3_600_000;

/** The options of `watch` that say what is guarded, and how. */
export interface GuardOptions extends WriteOptions, TrustOptions {
  /** The default is `policy`, which warns except where a DriftPolicy says `heal`. */
  readonly mode?: 'warn' | 'policy' | 'heal';
  readonly policies?: readonly Policy[];
  /** The ServiceAccount, in its own namespace, to write as for a HelmRelease or a Release that names none. */
  readonly defaultServiceAccount?: string;
  /** The ClusterRole to put in each DriftReport's owner references, so that Kubernetes deletes them with it. */
  readonly reportOwner?: string;
  /** Guard only this share of the namespaces. */
  readonly shard?: Shard;
  readonly fights?: Partial<FightRules>;
  readonly resyncMs?: number;
  readonly log: Logger;
}

interface LeaderOptions extends GuardOptions {
  readonly client: KubeClient;
  readonly namespace: string | undefined;
  readonly now: () => number;
  /** The subscribers that keep running when this process stops leading. */
  readonly subscribers: readonly Subscriber<ControllerEvent>[];
  /** Makes the manager, if objects are to be managed. It is loaded only then. */
  createManager?(options: ManagerOptions): Manager;
  clientFrom(secret: JsonObject | undefined, ref: KubeconfigRef): KubeClient;
}

/** Wires up all that runs while this process leads: from its start, or from an election until the Lease is gone. */
export class Leader {
  /** Stopping them lets the corrections under way finish. */
  readonly components: Component;
  /** The guard of the controller's own cluster. */
  readonly guard: ClusterGuard;
  readonly #views = new Map<string, ReleaseView>();
  readonly #owners: OwnerWatch;
  readonly #policies: PolicyWatch;
  readonly #remotes: RemoteGuards;
  readonly #manager: Manager | undefined;

  constructor(private readonly options: LeaderOptions) {
    const { client, clientFrom, namespace, shard, defaultServiceAccount, log, now } = options;
    const { mode, ignoreUnreadablePolicies, resyncMs = DEFAULT_RESYNC_MS, policies: files = [] } = options;
    const rules = {
      mode: mode === 'policy' ? undefined : mode,
      trust: options.trust,
      ignoreUnreadablePolicies,
      fights: fightRules(options.fights),
    };
    const cluster = new Cluster(client, now);
    const events = new EventBus<ControllerEvent>();
    const policiesReady = (): boolean => this.#policies.ready && this.#owners.ready && bindings.ready;
    const trust = new OwnerTrust(options, {
      policiesCovering: (release) => this.#policies.covering(release),
      isAdminNamespace: (home) => bindings.isAdminNamespace(home),
    });
    const reports = (): ReportWriter => writer;
    const shared = { rules, log, now, events, trust, clientFrom, policiesReady, reports };
    this.guard = new ClusterGuard({
      ...shared,
      cluster,
      namespace,
      subjectOf: ({ namespace: home, name }) => (inShard(shard, home) ? { namespace: home, name } : undefined),
      policiesNaming: (release) => this.#policies.covering(release),
      policiesFor: (release) => [
        ...new Set([
          ...this.#policiesFor(release, undefined),
          ...this.#owners.index.policiesFor(release, trust.trusts),
        ]),
      ],
    });
    const { watches } = this.guard;
    const bindings: BindingWatch = new BindingWatch(watches, events, options.createManager !== undefined);
    this.#owners = new OwnerWatch(watches, events, defaultServiceAccount);
    const releases = (): ReleaseId[] => this.#knownReleases();
    this.#policies = new PolicyWatch({ watches, client, events, now, files, shard, releases });
    this.#remotes = new RemoteGuards({
      ...shared,
      homeWatches: watches,
      owners: () => this.#owners.index.all.filter((owner) => this.#isResponsibleFor(owner)),
      policiesFor: (release, other) => this.#policiesFor(release, other),
    });
    const writer = new ReportWriter(watches, client, now, (report) => this.#isOrphan(report), options.reportOwner);
    const recorder = new EventRecorder(client, log, now);
    this.#manager = options.createManager?.({
      ...shared,
      home: cluster,
      client,
      watches,
      defaultServiceAccount,
      bindings,
      owners: this.#owners,
      writeOptions: rules,
      watchesAreCurrent: () => this.guard.current && policiesReady(),
      answersFor: (owner) => this.#isResponsibleFor(owner),
      policiesFor: (release) => this.#policies.covering(release),
    });
    const resync: Debounce = new Debounce(
      () => {
        resync.request(resyncMs);
        for (const guard of this.guards) guard.resync();
      },
      (error) => log.warn({}, messageOf(error)),
    );
    const parts: (ControllerComponent | undefined)[] = [
      this.guard,
      bindings,
      this.#owners,
      this.#policies,
      this.#remotes,
      writer,
      this.#manager,
      { ready: true, start: () => resync.request(resyncMs), stop: () => resync.stop() },
    ];
    // The recorder stops last, so that the corrections under way still get their Events.
    this.components = new Components([recorder], parts);
    for (const part of [this, ...parts, recorder]) if (part?.receive) events.subscribe(part.receive);
    for (const subscriber of options.subscribers) events.subscribe(subscriber);
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'release-checked') this.#views.set(guardedReleaseKey(event.view.subject), event.view);
    if (event.kind === 'release-gone') this.#views.delete(guardedReleaseKey(event.subject));
    if (event.kind === 'cluster-synced' && !event.cluster)
      this.options.log.info({}, `Guarding ${count(this.#views.size, 'release')}.`);
  };

  get views(): ReleaseView[] {
    return [...this.#views.values()];
  }

  /** Returns the health of each cluster, the controller's own first. */
  get clusters(): ClusterHealth[] {
    return this.guards.map(({ health }) => health);
  }

  get guards(): ClusterGuard[] {
    return [this.guard, ...this.#remotes.guards];
  }

  #isOrphan({ place, status }: StoredReport): boolean {
    const { namespace = place.namespace, shard } = this.options;
    if (!this.guard.synced || !status || namespace !== place.namespace || !inShard(shard, status.releaseNamespace))
      return false;
    if (status.cluster !== undefined) return this.#remotes.synced;
    const { stored } = this.guard.storage.find(
      releaseKey({ namespace: status.releaseNamespace, name: status.release }),
    );
    return !stored || stored.head.status === 'uninstalled';
  }

  /** Returns the releases of every shard, on this cluster and on others. */
  #knownReleases(): ReleaseId[] {
    const here = this.guard.storage.releases.filter(({ head }) => head.status !== 'uninstalled');
    const remote = this.#owners.index.all.filter(({ destination }) => destination.kind === 'remote');
    return [...here, ...remote.map(({ release }) => release)];
  }

  #policiesFor(release: Release, cluster: string | undefined): Policy[] {
    return [...this.#policies.covering(release), ...(this.#manager?.releases.policiesFor(release, cluster) ?? [])];
  }

  #isResponsibleFor({ ref, release }: Owner): boolean {
    const { namespace, shard } = this.options;
    return (
      inShard(shard, release.namespace) &&
      (namespace === undefined || namespace === (ref.namespace ?? release.namespace))
    );
  }
}

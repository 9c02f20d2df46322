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
import type { Manager, ManagerOptions, ManageSettings } from '../manage/manager.js';
import type { Policy } from '../policy/policy.js';
import { Cluster } from '../release/cluster.js';
import type { Owner } from '../release/owners/owner.js';
import { OwnerTrust } from '../release/owners/owner-index.js';
import type { Release } from '../release/release.js';
import {
  type ControllerComponent,
  type ControllerEvent,
  type Events,
  type ReleaseView,
  type Subject,
  subjectKey,
} from '../report/events.js';
import { count } from '../report/plain-text.js';
import { ClusterGuard } from './guard/cluster-guard.js';
import { RemoteGuards } from './guard/remote-guards.js';
import type { GuardRules } from './guard/revision.js';
import { BindingWatch, OwnerWatch } from './policies/owner-watch.js';
import { PolicyWatch } from './policies/policy-watch.js';
import { EventRecorder } from './publish/notices.js';
import { ReportWriter, type StoredReport } from './publish/report-writer.js';

export interface LeaderOptions {
  readonly client: KubeClient;
  readonly namespace: string | undefined;
  readonly shard: Shard | undefined;
  readonly policies: readonly Policy[];
  readonly rules: GuardRules;
  readonly remoteClusters: readonly string[] | undefined;
  readonly defaultServiceAccount: string | undefined;
  readonly reportOwner: string | undefined;
  readonly resyncMs: number;
  readonly log: Logger;
  readonly now: () => number;
  /** Those that outlast a term as the leader. */
  readonly subscribers: readonly Subscriber<ControllerEvent>[];
  /** Makes the manager, if objects are to be managed. It is loaded only then. */
  manage?(options: Omit<ManagerOptions, keyof ManageSettings>): Manager;
  clientFrom(secret: JsonObject | undefined, ref: KubeconfigRef): KubeClient;
}

/** Makes a component that does some work at an interval. */
function every(intervalMs: number, log: Logger, work: () => void): Component {
  const next: Debounce = new Debounce(
    () => {
      next.request(intervalMs);
      work();
    },
    (error) => log.warn({}, messageOf(error)),
  );
  return { ready: true, start: () => next.request(intervalMs), stop: () => next.stop() };
}

/** Wires up all that runs while this process leads: from its start, or from an election until the Lease is gone. */
export class Leader implements Component {
  /** The guard of the controller's own cluster. */
  readonly guard: ClusterGuard;
  readonly #views = new Map<string, ReleaseView>();
  readonly #owners: OwnerWatch;
  readonly #policies: PolicyWatch;
  readonly #bindings: BindingWatch;
  readonly #remotes: RemoteGuards;
  readonly #reports: ReportWriter;
  readonly #manager: Manager | undefined;
  readonly #components: Components;

  constructor(private readonly options: LeaderOptions) {
    const { client, clientFrom, namespace, shard, rules, remoteClusters, defaultServiceAccount, log, now } = options;
    const cluster = new Cluster(client, now);
    const events: Events = new EventBus();
    const policiesReady = (): boolean => this.#policies.ready && this.#owners.ready && this.#bindings.ready;
    const reports = {
      ready: (): boolean => this.#reports.ready,
      stored: (subject: Subject) => this.#reports.stored(subject),
    };
    const shared = { rules, log, events, policiesReady, reports };
    const trust = new OwnerTrust(
      { trust: rules.trust, remoteClusters },
      {
        policiesCovering: (release) => this.#policies.covering(release),
        isAdminNamespace: (home) => this.#bindings.isAdminNamespace(home),
      },
    );
    this.guard = new ClusterGuard({
      ...shared,
      cluster,
      namespace,
      subjectOf: ({ namespace: home, name }) => (inShard(shard, home) ? { namespace: home, name } : undefined),
      policiesFor: (release) => [
        ...new Set([
          ...this.#policiesFor(release, undefined),
          ...this.#owners.index.policiesFor(release, trust.trusts),
        ]),
      ],
    });
    const { watches } = this.guard;
    this.#bindings = new BindingWatch(watches, events, options.manage !== undefined);
    this.#owners = new OwnerWatch(watches, events, defaultServiceAccount);
    const releases = (): ReleaseId[] => this.#knownReleases();
    this.#policies = new PolicyWatch({ watches, client, events, now, files: options.policies, shard, releases });
    this.#remotes = new RemoteGuards({
      ...shared,
      now,
      clientFrom,
      trust,
      homeWatches: watches,
      owners: () => this.#owners.index.all.filter((owner) => this.#answersFor(owner)),
      policiesFor: (release, other) => this.#policiesFor(release, other),
    });
    this.#reports = new ReportWriter(watches, client, now, (report) => this.#isOrphan(report), options.reportOwner);
    const recorder = new EventRecorder(client, log, now);
    this.#manager = options.manage?.({
      home: cluster,
      client,
      watches,
      events,
      clientFrom,
      trust,
      policiesReady,
      defaultServiceAccount,
      bindings: this.#bindings,
      owners: this.#owners,
      writeOptions: rules,
      answersFor: (owner) => this.#answersFor(owner),
      policiesFor: (release) => this.#policies.covering(release),
    });
    const resync = every(options.resyncMs, log, () => {
      for (const guard of this.#guards) guard.resync();
    });
    const parts: (ControllerComponent | undefined)[] = [
      this.guard,
      this.#bindings,
      this.#owners,
      this.#policies,
      this.#remotes,
      this.#reports,
      this.#manager,
      resync,
    ];
    // The recorder stops last, so that the corrections under way still get their Events.
    this.#components = new Components([recorder], parts);
    for (const part of [this, ...parts, recorder]) if (part?.receive) events.subscribe(part.receive);
    for (const subscriber of options.subscribers) events.subscribe(subscriber);
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'release-checked') this.#views.set(subjectKey(event.view.subject), event.view);
    if (event.kind === 'release-gone') this.#views.delete(subjectKey(event.subject));
    if (event.kind === 'cluster-synced' && !event.cluster)
      this.options.log.info({}, `Guarding ${count(this.#views.size, 'release')}.`);
  };

  get views(): ReleaseView[] {
    return [...this.#views.values()];
  }

  get watches(): number {
    return this.#guards.reduce((sum, { watches }) => sum + watches.size, 0);
  }

  /** This cluster first. */
  get clusters(): ClusterHealth[] {
    return this.#guards.map(({ health }) => health);
  }

  get ready(): boolean {
    return this.#components.ready;
  }

  start(): Promise<void> {
    return this.#components.start();
  }

  /** Lets the corrections under way finish. */
  stop(): Promise<void> {
    return this.#components.stop();
  }

  /** Takes the status of each request to this cluster. */
  answered(status: number): void {
    this.guard.watches.connectivity.answered(status);
  }

  get #guards(): ClusterGuard[] {
    return [this.guard, ...this.#remotes.guards];
  }

  #isOrphan({ place, subject }: StoredReport): boolean {
    const { namespace = place.namespace, shard } = this.options;
    if (!this.guard.synced || !subject || namespace !== place.namespace || !inShard(shard, subject.namespace))
      return false;
    if (subject.remote) return this.#remotes.synced;
    const { stored } = this.guard.storage.find(releaseKey(subject));
    return !stored || stored.head.status === 'uninstalled';
  }

  /** Those of every shard, here and on other clusters. */
  #knownReleases(): ReleaseId[] {
    const here = this.guard.storage.releases.filter(({ head }) => head.status !== 'uninstalled');
    return [
      ...here,
      ...this.#owners.index.all
        .filter(({ destination }) => destination.kind === 'remote')
        .map(({ release }) => release),
    ];
  }

  #policiesFor(release: Release, cluster: string | undefined): Policy[] {
    return [...this.#policies.covering(release), ...(this.#manager?.releases.policiesFor(release, cluster) ?? [])];
  }

  #answersFor({ ref, release }: Owner): boolean {
    const { namespace, shard } = this.options;
    return (
      inShard(shard, release.namespace) &&
      (namespace === undefined || namespace === (ref.namespace ?? release.namespace))
    );
  }
}

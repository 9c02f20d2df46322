import { Cluster } from '../engine/cluster.js';
import type { Release } from '../engine/release/release.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import type { KubeClient } from '../kube/client.js';
import { truncate } from '../kube/conditions.js';
import type { KubeconfigRef } from '../kube/config/secret-kubeconfig.js';
import type { JsonObject } from '../manifest/json.js';
import { describeRef } from '../manifest/object.js';
import type { Owner } from '../owners/owner.js';
import type { Policy } from '../policy/policy.js';
import { count } from '../report/plain-text.js';
import type { Redactor } from '../report/redact.js';
import type { ContactView } from '../runtime/connectivity.js';
import { WorkQueue } from '../runtime/queue.js';
import { inShard, type Shard } from '../runtime/shard.js';
import { formatTime } from '../util/duration.js';
import { messageOf } from '../util/errors.js';
import type { Logger } from '../util/logger.js';
import { type Happening, type Observer, type ReleaseView, type Subject, subjectKey } from './events.js';
import { ClusterGuard } from './guard/cluster-guard.js';
import type { GuardRules } from './guard/release-guard.js';
import { RemoteGuards } from './guard/remote-guards.js';
import type { Manager, ManagerOptions, ManageSettings } from './manage/manager.js';
import { OwnerWatch } from './policies/owner-watch.js';
import { PolicyWatch } from './policies/policy-watch.js';
import { EventWriter, type Notice } from './publish/event-recorder.js';
import type { Metrics } from './publish/metrics.js';
import { noticeOf } from './publish/notices.js';
import { errorsIn } from './publish/report-status.js';
import { ReportWriter } from './publish/report-writer.js';
import type { Timeline } from './publish/timeline.js';

export interface LeaderOptions {
  readonly client: KubeClient;
  readonly namespace: string | undefined;
  readonly shard: Shard | undefined;
  readonly policies: readonly Policy[];
  readonly rules: GuardRules;
  readonly resyncMs: number;
  readonly log: Logger;
  readonly metrics: Metrics;
  readonly now: () => number;
  /** Makes the manager, if objects are to be managed. It is loaded only then. */
  manage?(options: Omit<ManagerOptions, keyof ManageSettings>): Manager;
  readonly timeline: Timeline | undefined;
  clientFrom(secret: JsonObject | undefined, ref: KubeconfigRef): KubeClient;
}

/** All that runs while this process is the one that guards: from its start, or from an election until its end. */
export class Leader implements Observer {
  readonly #views = new Map<string, ReleaseView>();
  readonly #guard: ClusterGuard;
  readonly #owners: OwnerWatch;
  readonly #policies: PolicyWatch;
  readonly #remotes: RemoteGuards;
  readonly #reports: ReportWriter;
  readonly #events: EventWriter;
  readonly #manager: Manager | undefined;
  readonly #resync: WorkQueue;
  #wasReady = false;
  #stopping = false;

  constructor(private readonly options: LeaderOptions) {
    const { client, namespace, shard, rules, log, now } = options;
    const cluster = new Cluster(client, now);
    const shared = {
      rules,
      log,
      observer: this,
      policiesKnown: (): boolean => this.#policies.settled && this.#owners.settled,
    };
    this.#events = new EventWriter(client, log, now);
    this.#guard = new ClusterGuard({
      ...shared,
      cluster,
      namespace,
      subjectOf: ({ namespace: home, name }) => (inShard(shard, home) ? { namespace: home, name } : undefined),
      policiesFor: (release) => [...this.#policiesFor(release, undefined), ...this.#owners.index.policiesFor(release)],
      onHealth: () => {
        for (const guard of this.#remotes.guards) guard.resume();
        this.#manager?.resume();
      },
      onRevision: (release) => {
        this.#manager?.releaseChanged(release, undefined);
        this.#policies.reassess();
      },
      onChecked: () => this.#checked(),
    });
    const home = { cluster, guard: this.#guard, log, namespace, ignoresUnreadable: rules.ignoresUnreadable };
    this.#owners = new OwnerWatch(home);
    this.#policies = new PolicyWatch(
      home,
      client,
      {
        files: options.policies,
        releases: () => this.#knownReleases(),
        views: () => this.views,
        seesAll: (shard?.count ?? 1) === 1,
        writesStatus: (shard?.index ?? 0) === 0,
        onChange: () => {
          for (const guard of this.#guards) guard.touchAll();
        },
      },
      now,
    );
    this.#remotes = new RemoteGuards({
      ...shared,
      now,
      homeWatches: this.#guard.watches,
      clientFrom: options.clientFrom,
      onRevision: (release, other) => this.#manager?.releaseChanged(release, other),
      onStarted: () => this.#reports.sweep(),
      owners: () => this.#owners.index.all.filter((owner) => this.#answersFor(owner)),
      policiesFor: (release, other) => this.#policiesFor(release, other),
      onUnreachable: ({ ref }, reason) =>
        this.#announce({
          object: ref,
          type: 'Warning',
          reason: 'ClusterUnreachable',
          message: `The cluster that ${describeRef(ref)} targets is not guarded. ${reason}`,
        }),
    });
    this.#owners.listen(this.#remotes.refresh);
    this.#reports = new ReportWriter(home, client, now, ({ place, subject }) => {
      if (!this.#guard.checked || !subject || (namespace ?? place.namespace) !== place.namespace) return false;
      if (!inShard(shard, subject.namespace)) return false;
      if (subject.remote) return !this.#remotes.starting;
      const { stored } = this.#guard.storage.find(releaseKey(subject));
      return !stored || stored.head.status === 'uninstalled';
    });
    this.#manager = options.manage?.({
      home: cluster,
      place: home,
      owners: this.#owners,
      trust: rules.trust,
      clientFrom: options.clientFrom,
      answersFor: (owner) => this.#answersFor(owner),
      policiesFor: (release) => this.#policies.covering(release),
      announce: (notice) => this.#announce(notice),
      onClaim: (release) => {
        for (const guard of this.#guards) guard.touch(release);
      },
    });
    const resync = async (): Promise<void> => {
      this.#resync.addAfter('', options.resyncMs);
      for (const guard of this.#guards) guard.resync();
    };
    this.#resync = new WorkQueue(1, resync, (_, error) => log.warn({}, messageOf(error)));
    this.#resync.addAfter('', options.resyncMs);
  }

  get views(): ReleaseView[] {
    return [...this.#views.values()];
  }

  get watches(): number {
    return this.#guards.reduce((sum, { watches }) => sum + watches.size, 0);
  }

  /** This cluster first. Without Helm's storage nothing is judged, so the loss of that watch is trouble too. */
  get contacts(): ContactView[] {
    return [{ cluster: undefined, guard: this.#guard }, ...this.#remotes.named].map(({ cluster, guard }) => {
      const { heardAt, trouble } = guard.watches.contact.view;
      const { error } = guard.storage;
      return { cluster, heardAt, trouble: trouble ?? (error === undefined ? undefined : messageOf(error)) };
    });
  }

  /** Another cluster counts only at the start: later it may be down for reasons that are not this process's. */
  get ready(): boolean {
    this.#wasReady ||= this.#guard.ready && !this.#remotes.starting && (this.#manager?.ready ?? true);
    return this.#wasReady && this.#guard.ready;
  }

  /** Takes the status of each request to this cluster. */
  answered(status: number): void {
    this.#guard.watches.contact.answered(status);
  }

  secretsLearnt(subject: Subject, redactor: Redactor): void {
    this.options.timeline?.maskAgain(subject, redactor);
  }

  viewChanged(view: ReleaseView): void {
    const key = subjectKey(view.subject);
    const before = this.#views.get(key);
    this.#views.set(key, view);
    const known = new Set(before && errorsIn(before));
    for (const error of errorsIn(view)) if (!known.has(error)) this.options.log.warn({ release: key }, error);
    if (String(before?.usedRules) !== String(view.usedRules)) this.#policies.reassess();
    this.#reports.show(view);
    this.#manager?.viewChanged(view);
  }

  releaseGone(subject: Subject): void {
    if (this.#stopping) return;
    this.#views.delete(subjectKey(subject));
    this.options.metrics.forget(subject);
    this.#policies.reassess();
    this.#reports.remove(subject);
    this.#manager?.releases.forgetView(subject, subject.remote?.cluster);
  }

  happened(happening: Happening): void {
    const notice = noticeOf(happening);
    this.options.metrics.count(happening);
    this.options.timeline?.record(happening);
    if (happening.kind === 'corrected')
      this.#reports.corrected(happening.subject, {
        at: formatTime(this.options.now()),
        message: truncate(notice.message, 1000),
      });
    if (!(happening.kind === 'failed' && happening.repeated)) this.#announce(notice, subjectKey(happening.subject));
  }

  /** Lets the corrections under way finish. */
  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all(
      [this.#resync, this.#guard, this.#remotes, this.#owners, this.#policies, this.#reports, this.#manager].map(
        (part) => part?.stop(),
      ),
    );
    await this.#events.flush();
  }

  get #guards(): ClusterGuard[] {
    return [this.#guard, ...this.#remotes.guards];
  }

  /** Those of every shard, here and on other clusters. */
  #knownReleases(): ReleaseId[] {
    const { storage } = this.#guard;
    const here = storage.keys
      .flatMap((key) => storage.find(key).stored ?? [])
      .filter(({ head }) => head.status !== 'uninstalled');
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

  #announce(notice: Notice, release?: string): void {
    this.options.log[notice.type === 'Normal' ? 'info' : 'warn'](
      { release, object: release ? undefined : describeRef(notice.object), reason: notice.reason },
      notice.message,
    );
    this.#events.send(notice);
  }

  #checked(): void {
    this.options.log.info({}, `Guarding ${count(this.#views.size, 'release')}.`);
    this.#policies.reassess();
    this.#reports.sweep();
  }
}

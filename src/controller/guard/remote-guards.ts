import { groupBy } from '../../common/collections.js';
import { messageOf } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import { describeRef } from '../../common/object.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { KubeClient } from '../../kube/client.js';
import { clusterNameOf, type KubeconfigRef } from '../../kube/config/remote-cluster.js';
import { CONFIG_MAPS, SECRETS } from '../../kube/resource.js';
import type { Component } from '../../kube/runtime/component.js';
import { Informer } from '../../kube/runtime/informer.js';
import { Debounce } from '../../kube/runtime/queue.js';
import type { Watches } from '../../kube/runtime/watches.js';
import type { Policy } from '../../policy/policy.js';
import { Cluster } from '../../release/cluster.js';
import { governingOwners, type Owner } from '../../release/owners/owner.js';
import type { OwnerTrust } from '../../release/owners/owner-index.js';
import type { Release } from '../../release/release.js';
import { type ControllerEvent, type GuardedReleaseId, guardedReleaseKey, type Notice } from '../../report/events.js';
import { ClusterGuard } from './cluster-guard.js';
import type { SharedGuardOptions } from './scope.js';

const UNLABELLED: Policy = { label: "The lack of its owner's labels on this release", digest: 'stranger', mode: 'off' };
const UNREACHABLE = { revision: 0, status: 'unknown', state: 'error', pauses: [], checked: 0, objects: [] } as const;

interface RemoteOptions extends SharedGuardOptions {
  readonly homeWatches: Watches;
  readonly trust: OwnerTrust;
  readonly now: () => number;
  /** Returns the owners that this controller is responsible for. */
  owners(): readonly Owner[];
  policiesFor(release: Release, cluster: string): readonly Policy[];
  clientFrom(secret: JsonObject | undefined, ref: KubeconfigRef): KubeClient;
}

/** One storage namespace of another cluster. A kubeconfig there may have no wider rights. */
interface Remote {
  readonly secret: KubeconfigRef;
  readonly namespace: string;
  readonly informer: Informer<JsonObject>;
  owners: readonly Owner[];
  running?: { readonly kubeconfig: string; readonly guard: ClusterGuard; readonly client: KubeClient };
}

/** Guards the releases that Flux or Crossplane objects put on other clusters. */
export class RemoteGuards implements Component {
  readonly #remotes = new Map<string, Remote>();
  readonly #refresh = new Debounce(
    () => this.#reconcile(),
    (error) => this.options.log.warn({}, messageOf(error)),
    () => this.#afterReconcile(),
  );
  /** Another cluster counts only at the start. Later it may be down for reasons that are not this process's. */
  ready = false;
  #wasSynced = false;
  #awaitsPolicies = false;
  readonly #problems = new Map<string, { subject?: GuardedReleaseId; reason: string }>();
  readonly #gone = new Map<string, GuardedReleaseId>();

  constructor(private readonly options: RemoteOptions) {}

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'release-checked') this.#gone.delete(guardedReleaseKey(event.view.subject));
    if (event.kind === 'release-gone' && event.subject.remote && !this.synced)
      this.#gone.set(guardedReleaseKey(event.subject), event.subject);
    const isOfARemote = (event.kind === 'watches-changed' || event.kind === 'cluster-synced') && event.cluster;
    // A policy or a binding can give trust, or take it away.
    const affectsTrust = event.kind === 'policies-changed' && !event.release;
    if (isOfARemote || affectsTrust || event.kind === 'owner-changed') this.#refresh.request();
    else if (event.kind === 'watches-changed' && this.#awaitsPolicies) this.#refresh.request();
  };

  get guards(): ClusterGuard[] {
    return [...this.#remotes.values()].flatMap(({ running }) => running?.guard ?? []);
  }

  /** True if every other cluster has been checked once, or has turned out to be out of reach. */
  get synced(): boolean {
    const isSynced = ({ informer, running }: Remote): boolean =>
      informer.ready && (!running || running.guard.synced || running.guard.storage.error !== undefined);
    return this.#refresh.idle && !this.#awaitsPolicies && [...this.#remotes.values()].every(isSynced);
  }

  start(): void {
    this.#refresh.request();
  }

  async stop(): Promise<void> {
    await this.#refresh.stop();
    await Promise.all(
      [...this.#remotes.values()].map(({ running }) => running?.guard.stop().then(() => running.client.close())),
    );
  }

  #afterReconcile(): void {
    if (this.synced && !this.#wasSynced) this.options.events.emit({ kind: 'remotes-synced' });
    this.#wasSynced = this.synced;
    if (!this.synced) return;
    this.ready = true;
    // A report is kept until now, since its release may come back with the next connection.
    for (const subject of this.#gone.values()) this.options.events.emit({ kind: 'release-gone', subject });
    this.#gone.clear();
  }

  async #reconcile(): Promise<void> {
    const { owners, trust, policiesReady } = this.options;
    // No server is called before it is known who may name one.
    this.#awaitsPolicies = !policiesReady();
    if (this.#awaitsPolicies) return;
    const problems = new Map<Owner, string>();
    const named: { owner: Owner; secret: KubeconfigRef; namespace: string }[] = [];
    for (const owner of owners()) {
      const { destination, release } = owner;
      if (destination.kind === 'local') continue;
      const problem = destination.kind === 'unknown' ? destination.reason : trust.remoteRefusal(owner);
      if (problem) problems.set(owner, problem);
      else if (destination.kind === 'remote')
        named.push({ owner, secret: destination.secret, namespace: release.namespace });
    }
    const wanted = groupBy(named, ({ secret, namespace }) => JSON.stringify([secret, namespace]));
    for (const [key, remote] of this.#remotes) {
      if (wanted.has(key)) continue;
      this.#remotes.delete(key);
      remote.informer.stop();
      await this.#disconnect(remote);
    }
    for (const [key, [first, ...rest]] of wanted) {
      const remote = this.#remotes.get(key) ?? this.#watchKubeconfig(first.secret, first.namespace);
      this.#remotes.set(key, remote);
      remote.owners = [first, ...rest].map(({ owner }) => owner);
      const problem = await this.#connect(remote).catch(messageOf);
      if (problem) for (const owner of remote.owners) problems.set(owner, problem);
    }
    this.#publishProblems(problems);
    for (const guard of this.guards) guard.queueAll();
  }

  #watchKubeconfig(secret: KubeconfigRef, namespace: string): Remote {
    const resource = secret.inConfigMap ? CONFIG_MAPS : SECRETS;
    const informer = new Informer<JsonObject>(
      this.options.homeWatches,
      { resource, namespace: secret.namespace, fieldSelector: `metadata.name=${secret.name}` },
      ({ data }) => ({ data }),
      () => this.#refresh.request(),
    );
    informer.start();
    return { secret, namespace, informer, owners: [] };
  }

  /** Returns what keeps the cluster out of reach, if anything does. */
  async #connect(remote: Remote): Promise<string | undefined> {
    const { health } = remote.informer;
    if (health.state === 'refused') return messageOf(health.error);
    const [secret] = remote.informer.values();
    if (remote.informer.current && digestOf(secret) !== remote.running?.kubeconfig) {
      await this.#disconnect(remote);
      const client = this.options.clientFrom(secret, remote.secret);
      remote.running = { kubeconfig: digestOf(secret), client, guard: this.#guard(remote, client) };
      await remote.running.guard.start();
    }
    const error = remote.running?.guard.storage.error;
    return error === undefined ? undefined : messageOf(error);
  }

  #guard(remote: Remote, client: KubeClient): ClusterGuard {
    const { options } = this;
    const cluster = clusterNameOf(remote.secret);
    const ownersOf = ({ name }: ReleaseId): Owner[] => remote.owners.filter(({ release }) => release.name === name);
    return new ClusterGuard({
      ...options,
      cluster: new Cluster(client, options.now),
      namespace: remote.namespace,
      name: cluster,
      subjectOf: (release) => ownersOf(release).map(subjectOf)[0],
      policiesFor: (release) => {
        const owners = governingOwners(release, ownersOf(release));
        return owners.length > 0
          ? [...options.policiesFor(release, cluster), ...owners.map(({ policy }) => policy)]
          : [UNLABELLED];
      },
    });
  }

  async #disconnect(remote: Remote): Promise<void> {
    const { running } = remote;
    remote.running = undefined;
    await running?.guard.stop();
    await running?.client.close();
    for (const subject of running?.guard.subjects ?? []) this.options.events.emit({ kind: 'release-gone', subject });
  }

  /** A ClusterProviderConfig is shared, so an owner that may not use it must not replace the report of one that may. */
  #subjectOfProblem(owner: Owner): GuardedReleaseId | undefined {
    const { destination, ref } = owner;
    const isShared = destination.kind === 'remote' && destination.secret.namespace !== ref.namespace;
    return isShared && this.options.trust.remoteRefusal(owner) ? undefined : subjectOf(owner);
  }

  #publishProblems(problems: ReadonlyMap<Owner, string>): void {
    const { events, rules } = this.options;
    const current = new Map([...problems].map(([owner, reason]) => [describeRef(owner.ref), { owner, reason }]));
    for (const [key, { subject }] of this.#problems) {
      if (current.has(key)) continue;
      this.#problems.delete(key);
      if (subject) events.emit({ kind: 'release-gone', subject });
    }
    for (const [key, { owner, reason }] of current) {
      if (this.#problems.get(key)?.reason === reason) continue;
      const subject = this.#subjectOfProblem(owner);
      this.#problems.set(key, { subject, reason });
      const message = `The cluster that ${key} targets is not guarded. ${reason}`;
      const notice: Notice = { object: owner.ref, type: 'Warning', reason: 'ClusterUnreachable', message };
      events.emit({ kind: 'notice', notice });
      const report = { ...owner.release, ...UNREACHABLE, errors: [reason] };
      const view = subject && { subject, report, mode: rules.mode ?? 'warn', contested: [], usedRules: [] };
      if (view) events.emit({ kind: 'release-checked', view });
    }
  }
}

function subjectOf({ ref, release: { namespace, name }, destination }: Owner): GuardedReleaseId | undefined {
  if (destination.kind !== 'remote') return undefined;
  const { secret } = destination;
  const remote = { cluster: clusterNameOf(secret), owner: ref, namespace: ref.namespace ?? secret.namespace };
  return { namespace, name, remote };
}

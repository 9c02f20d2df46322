import { isDeepStrictEqual } from 'node:util';
import { ensure } from '../../common/collections.js';
import { KeelsonError } from '../../common/errors.js';
import { equal, type JsonObject, objectAt, stringsAt } from '../../common/json.js';
import { describeRef, refOf, resourceVersionOf, uidOf } from '../../common/object.js';
import type { HelmSetting } from '../../helm/program.js';
import { releaseKey } from '../../helm/revision-ref.js';
import { hasStatus } from '../../kube/api-error.js';
import type { KubeClient, KubeReader } from '../../kube/client.js';
import type { KubeconfigRef } from '../../kube/config/remote-cluster.js';
import type { Resource } from '../../kube/resource.js';
import type { Policy } from '../../policy/policy.js';
import { listCatalog } from '../../release/catalog.js';
import { Cluster } from '../../release/cluster.js';
import type { Confinement } from '../../release/confinement.js';
import { ReleaseContext } from '../../release/context.js';
import { cachedAutoscalers } from '../../release/inspect/autoscalers.js';
import type { Owner } from '../../release/owners/owner.js';
import type { OwnerTrust } from '../../release/owners/owner-index.js';
import { Permit, type WriteOptions } from '../../release/permit.js';
import { loadRelease, type Release, servedResource } from '../../release/release.js';
import type { ControllerEventBus, Notice } from '../../report/events.js';
import { Redactor } from '../../report/masking/redactor.js';
import type { ReleaseTarget } from './desired.js';
import { Blocked, holderOf, type Inputs, type ManagedApi, notTrusted, type ReleaseClient } from './managed-api.js';
import { clusterOf, type ManagedReleases, type ReleaseClaim } from './managed-releases.js';
import { type Observed, observe } from './observe.js';
import { type Phase, reasonOf, type Snapshot, type StatusUpdate } from './status.js';

export interface ReconcileOptions {
  readonly home: Cluster;
  /** Writes the managed objects themselves, in Keelson's own cluster. */
  readonly client: KubeClient;
  readonly events: ControllerEventBus;
  readonly setting: HelmSetting;
  readonly writeOptions: WriteOptions;
  readonly trust: OwnerTrust;
  readonly releases: ManagedReleases;
  readonly throttle: ReleaseClient['throttle'];
  clientFrom(secret: JsonObject | undefined, ref: KubeconfigRef): KubeClient;
  /** Returns the DriftPolicies that cover a release. */
  policiesFor(release: Release): readonly Policy[];
}

export interface OpenedRelease {
  readonly client: ReleaseClient;
  readonly observed: Observed | undefined;
  /** Names another object that manages the release, if there is one. */
  readonly otherOwner?: string;
}

/** Does the I/O of one reconcile of one owner: it writes to the owner, connects to its release, and claims that. */
export class Reconciliation {
  /** The same as `object`, with the status as last published. */
  current: JsonObject;
  #latest: JsonObject;
  #client: ReleaseClient | undefined;
  readonly #ref: ReleaseClaim['ref'];
  readonly #remotes: KubeReader[] = [];
  readonly #readable = new Map<string, Promise<boolean>>();
  readonly #redactor = Redactor.create('no-release');

  constructor(
    readonly options: ReconcileOptions,
    readonly api: ManagedApi,
    private readonly resource: Resource,
    private readonly owner: Owner,
    readonly object: JsonObject,
    readonly inputs: Inputs,
  ) {
    this.current = object;
    this.#latest = object;
    this.#ref = { ...owner.ref, uid: uidOf(object) ?? '' };
  }

  /** The owner's resource version after the last read or write. */
  get version(): string | undefined {
    return resourceVersionOf(this.#latest);
  }

  get hasFinalizer(): boolean {
    return stringsAt(this.#latest, 'metadata', 'finalizers').includes(this.api.finalizer);
  }

  async setFinalizer(present: boolean): Promise<void> {
    const { finalizer } = this.api;
    const finalizers = stringsAt(this.#latest, 'metadata', 'finalizers');
    const has = objectAt(this.#latest, 'metadata', 'annotations');
    const annotations = present ? { ...has, ...this.api.annotationsFor?.(this.#latest) } : has;
    if (this.hasFinalizer === present && equal(annotations, has)) return;
    const metadata = {
      resourceVersion: this.version,
      annotations,
      finalizers: [...finalizers.filter((other) => other !== finalizer), ...(present ? [finalizer] : [])],
    };
    this.#latest = await this.options.client.patch(this.resource, this.#ref, 'merge', { metadata });
  }

  /** Writes the status, emits the Events that go with it, and updates the claim on the release. */
  async publish(raw: StatusUpdate, observed?: Observed): Promise<void> {
    const { releases, home } = this.options;
    const update = masked({ ...raw, drift: raw.target && releases.driftAt(raw.target) }, observed, this.#redactor);
    const { attempt, warnings = [], phase, target } = update;
    const changed = await this.#setStatus(this.api.statusOf(this.current, update, home.now()));
    if (attempt) this.#emit(attempt.ok ? 'Normal' : 'Warning', reasonOf(attempt), attempt.message);
    for (const warning of warnings) this.#emit('Warning', 'ReleaseWarning', warning);
    // Waiting for a dependency is no fault, and must not set off alerts.
    if (changed && !attempt && phase.kind === 'blocked')
      this.#emit(phase.reason === 'DependencyNotReady' ? 'Normal' : 'Warning', phase.reason, phase.message);
    if (changed && phase.kind === 'exhausted') this.#emit('Warning', 'RetriesExceeded', phase.message);
    if (target) releases.set(describeRef(this.#ref), await this.#claimOn(target, phase, observed));
  }

  /** Updates the objects that belong to the owner. The release does not depend on them, so a refusal only warns. */
  async syncDependents(): Promise<void> {
    const { home, client } = this.options;
    const record = async (fields: JsonObject): Promise<void> => {
      await this.#setStatus({ ...objectAt(this.current, 'status'), ...fields });
    };
    try {
      await this.api.syncDependents?.(this.current, this.inputs, { home, client, record });
    } catch (error) {
      if (!(error instanceof Blocked || hasStatus(error, 400, 403, 404, 422))) throw error;
      this.#emit('Warning', 'ReleaseWarning', error.message);
    }
  }

  /** Connects to a release, claims it so that its changes start a reconcile, and reads its newest revision. */
  async open(target: ReleaseTarget): Promise<OpenedRelease> {
    const { releases } = this.options;
    const ref = this.#ref;
    this.#client = await this.connect(target);
    // A right that was shown for another release or account does not carry over.
    const before = releases.get(describeRef(ref));
    const isSame = before?.ref.uid === ref.uid && isDeepStrictEqual(before.target, target);
    releases.set(describeRef(ref), isSame ? before : { ref, target, governs: false, releasedDigests: [] });
    const observed = await observe(this.#client.kube, target);
    const uid = observed?.owner;
    const otherOwner = uid && uid !== ref.uid ? releases.describeOwner(uid, target) : undefined;
    return { client: this.#client, observed, otherOwner };
  }

  /** Makes the client for a release. A connection to another cluster lasts until `close`. */
  async connect(target: ReleaseTarget): Promise<ReleaseClient> {
    const { home, setting, writeOptions, throttle, trust, clientFrom, releases, policiesFor } = this.options;
    const { kubeconfig, actAs } = target;
    const refusal = kubeconfig && trust.remoteRefusal(this.owner);
    if (refusal) throw notTrusted(refusal);
    const confinement = this.#confinementFor(target);
    const cluster = kubeconfig
      ? new Cluster(clientFrom(await this.inputs.read(holderOf(kubeconfig), kubeconfig), kubeconfig), home.now)
      : home;
    if (kubeconfig) this.#remotes.push(cluster.client);
    const contextFor = async (release: Release): Promise<ReleaseContext> => {
      const { states } = await listCatalog(cluster.client, { namespace: release.namespace, names: [release.name] });
      const policiesNow = (): Policy[] => [
        ...new Set([...policiesFor(release), this.owner.policy, ...releases.policiesFor(release, clusterOf(target))]),
      ];
      return new ReleaseContext(cluster, release, {
        requester: { ...writeOptions, purpose: 'clear-obstacles', actAs },
        policies: policiesNow(),
        policiesNow,
        autoscalers: cachedAutoscalers(cluster.client, false),
        state: states.get(releaseKey(release)),
      });
    };
    const access = await cluster.writer(Permit.decide(target, [], { purpose: 'run-helm', actAs }));
    if ('refusal' in access) throw new KeelsonError(access.refusal);
    const kube = confinement ? access.writer.restrictedBy(confinement.check) : access.writer;
    const { upstreamManagers } = this.api;
    const owner = this.#ref.uid;
    return { target, owner, upstreamManagers, cluster, kube, confinement, setting, throttle, contextFor };
  }

  async close(): Promise<void> {
    await Promise.all(this.#remotes.map((client) => client.close()));
  }

  /** A kubeconfig or a service account brings its own rights. Without either, an untrusted object would get Keelson's. */
  #confinementFor({ kubeconfig, actAs, namespace, targetNamespace }: ReleaseTarget): Confinement | undefined {
    const { trust } = this.inputs;
    if (kubeconfig || actAs || trust.trusted) return undefined;
    const own = this.#ref.namespace ?? '';
    const advice = `${trust.advice}, or name a service account that has those rights.`;
    const other = [namespace, targetNamespace].find((one) => one !== own);
    if (other !== undefined)
      throw notTrusted(`Objects in the namespace ${own} may not manage a release in ${other}. ${advice}`);
    return this.options.home.confinementTo(own, advice);
  }

  async #claimOn(target: ReleaseTarget, phase: Phase, observed: Observed | undefined): Promise<ReleaseClaim> {
    const ref = this.#ref;
    const recorded = this.api.releasedDigestsOf(this.current);
    const isEntitled = this.inputs.trust.trusted || target.kubeconfig !== undefined;
    // Being able to read a release in another namespace is no right to it. Having stored one of its revisions is.
    const hasRight = isEntitled || target.namespace === ref.namespace || observed?.owner === ref.uid;
    const releasedDigests = isEntitled ? recorded : await this.#readableOf(recorded, observed);
    return { ref, target, releasedDigests, governs: hasRight && phase.kind !== 'observing' };
  }

  async #readableOf(recorded: readonly string[], observed: Observed | undefined): Promise<string[]> {
    const [client, digest = ''] = [this.#client, observed?.head.manifestDigest];
    if (!client?.target.actAs || !observed || !recorded.includes(digest)) return [];
    const check = (): Promise<boolean> => mayReadAll(client, observed, this.inputs);
    return (await ensure(this.#readable, digest, check)) ? [digest] : [];
  }

  /** Returns whether the status differed, and so was written. */
  async #setStatus(status: JsonObject): Promise<boolean> {
    if (equal(status, objectAt(this.current, 'status'))) return false;
    const sameObject = { op: 'test', path: '/metadata/uid', value: this.#ref.uid };
    const patch = [sameObject, { op: 'add', path: '/status', value: status }];
    this.#latest = await this.options.client.patch(this.resource, this.#ref, 'json', patch, { subresource: 'status' });
    this.current = { ...this.current, status: this.#latest.status };
    return true;
  }

  #emit(type: Notice['type'], reason: string, message: string): void {
    if (type === 'Warning') this.inputs.reconcileAtInterval?.();
    const object = { ...refOf(this.object), uid: this.#ref.uid };
    this.options.events.emit({ kind: 'notice', notice: { object, type, reason, message } });
  }
}

/** Masks the messages of an update, since helm's errors quote values and whole patches. */
function masked(update: StatusUpdate, observed: Observed | undefined, redactor: Redactor): StatusUpdate {
  const { phase, attempt, head, desired } = update;
  for (const secret of desired?.secrets ?? []) redactor.learnSecretText(secret);
  if (attempt?.ok === false || head?.status === 'failed') {
    for (const secret of observed?.secrets() ?? []) redactor.learnSecretData(secret.data);
    if (desired) redactor.learnFrom(undefined, desired.values);
  }
  const snapshot = (one: Snapshot): Snapshot => ({ ...one, description: redactor.message(one.description) });
  // A message of success holds only names, and a Secret value that equals one must not garble it.
  const message = attempt && (attempt.ok ? attempt.message : redactor.message(attempt.message));
  return {
    ...update,
    phase: 'message' in phase ? { ...phase, message: redactor.message(phase.message) } : phase,
    attempt: attempt && { ...attempt, message: message ?? '', made: attempt.made && snapshot(attempt.made) },
    head: head && snapshot(head),
    warnings: update.warnings?.map((warning) => redactor.message(warning)),
  };
}

/**
 * Checks whether the release's user may read all that it declares outside its namespace. Keelson reads a trusted
 * manifest's objects with its own rights and reports their values, and Flux's roles let a tenant forge the status.
 */
async function mayReadAll(
  { cluster, kube }: ReleaseClient,
  { stored, head }: Observed,
  inputs: Inputs,
): Promise<boolean> {
  try {
    const release = await loadRelease(cluster, stored);
    if (release.head.manifestDigest !== head.manifestDigest) return false;
    const outside = release.objects.filter(({ ref }) => ref.namespace !== stored.namespace);
    // No watch shows that the user has lost a right.
    if (outside.length > 0) inputs.reconcileAtInterval?.();
    for (const object of outside) await kube.get(servedResource(object), object.ref, { metadataOnly: true });
    return true;
  } catch (error) {
    inputs.reconcileAtInterval?.();
    if (error instanceof KeelsonError) return false;
    throw error;
  }
}

import { backOff, takeTurns } from '../common/async.js';
import { messageOf } from '../common/errors.js';
import type { ProgramMemory } from '../common/io/program-memory.js';
import { type JsonObject, stringAt } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { describeRef, groupKind, refOf } from '../common/object.js';
import { type HelmSetting, isolatedEnv } from '../helm/program.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { ReleaseMovedError } from '../helm/storage.js';
import { hasStatus, NotTrustedError } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { ApiKind, Resource } from '../kube/resource.js';
import type { Component } from '../kube/runtime/component.js';
import { WorkQueue } from '../kube/runtime/queue.js';
import type { Watches } from '../kube/runtime/watches.js';
import type { Policy } from '../policy/policy.js';
import type { Owner } from '../release/owners/owner.js';
import type { OwnerIndex } from '../release/owners/owner-index.js';
import type { Release } from '../release/release.js';
import type { ControllerEvent, Events } from '../report/events.js';
import { blockedPhase, type Publish, RELEASE_PAUSED } from './lifecycle/converge.js';
import type { ReleaseTarget } from './lifecycle/desired.js';
import { Blocked, type Inputs, type ManagedApi, NOT_TRUSTED, notTrusted } from './lifecycle/managed-api.js';
import { type Reconciled, reconcile, returnToUpstream } from './lifecycle/reconcile.js';
import { keepCompanions, ManagedObject } from './managed-object.js';
import { Claimant, clusterOf, ManagedReleases, type ReleaseClaim } from './managed-releases.js';
import type { LoadedOwner } from './owners.js';
import { type ReleaseClientOptions, ReleaseClients } from './release-clients.js';
import { ChartStore } from './sources/chart-store.js';
import { UpstreamWatch } from './upstream-watch.js';
import { WatchedInputs } from './watched-inputs.js';

/** Passes mostly wait for helm, which has a limit of its own. */
const CONCURRENCY = 64;
/** One namespace leaves the other places free. A pass holds its object several times over, so a large one takes more places. */
const PLACES = { eachNamespace: 48, bytesEach: 512 << 10 } as const;
const RETRY_MS = { first: 1000, most: 120_000 } as const;

export interface ManageSettings extends Pick<Inputs, 'noCrossNamespaceRefs'> {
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
  /** Gives the size of an object's spec, and the namespace that is charged for reading it. */
  footprintOf(key: string): { readonly namespace: string; readonly bytes: number };
}

export interface ManagerOptions extends ManageSettings, Omit<ReleaseClientOptions, 'inTurn' | 'upstream'> {
  readonly watches: Watches;
  readonly events: Events;
  /** For the managed objects themselves, in the controller's own cluster. */
  readonly client: KubeClient;
  readonly owners: Owners;
  readonly bindings: { mayHaveClusterRights(namespace: string): boolean };
  readonly defaultServiceAccount: string | undefined;
  /** False while owners, policies or bindings may be out of date. */
  policiesReady(): boolean;
  answersFor(owner: Owner): boolean;
  /** The DriftPolicies that cover a release. */
  policiesFor(release: Release): readonly Policy[];
}

/** Reconciles the owners that `--manage` names. */
export class Manager implements Component {
  readonly releases: ManagedReleases;
  readonly #apis: readonly ManagedApi[];
  readonly #queue: WorkQueue;
  readonly #inputs: WatchedInputs;
  readonly #charts: ChartStore;
  readonly #upstream: UpstreamWatch;
  readonly #inTurn = takeTurns();
  /** Objects that wait out a failure. Only a change to them or to their inputs cuts that short. */
  readonly #backingOff = new Map<string, { failures: number; until: number }>();
  readonly #changed = new Set<string>();
  readonly #running = new Set<string>();
  /** Objects that a change of policy may let go on: those that lack trust, or wait for a no-heal window to end. */
  readonly #awaitingPolicy = new Set<string>();
  readonly #handedBack = new Set<string>();
  #refusals: readonly string[] = [];
  #begun = false;

  constructor(private readonly options: ManagerOptions) {
    const { home, watches, ownerTypes, setting, owners, bindings, trust } = options;
    this.releases = new ManagedReleases(owners, trust);
    this.#apis = ownerTypes.flatMap(({ apis }) => apis);
    this.#queue = new WorkQueue(
      CONCURRENCY,
      (key) => options.programs.chargeTo(owners.footprintOf(key).namespace, () => this.#reconcile(key)),
      (object, error) => watches.log.warn({ object }, messageOf(error)),
      undefined,
      {
        most: PLACES.eachNamespace,
        groupOf: (key) => owners.footprintOf(key).namespace,
        weightOf: (key) => 1 + Math.floor(owners.footprintOf(key).bytes / PLACES.bytesEach),
      },
    );
    this.#inputs = new WatchedInputs(home, watches, (key) => this.#wake(key));
    this.#charts = new ChartStore({ ...setting, env: isolatedEnv(setting.helm), now: home.now });
    const reachesOthers = (namespace: string): boolean =>
      bindings.mayHaveClusterRights(namespace) || matchesAnyGlob(options.writeOptions.trust ?? [], namespace);
    this.#upstream = new UpstreamWatch(watches, ownerTypes, home.now, reachesOthers, () => this.#upstreamChanged());
    watches.crds.subscribe(
      (group) => group && ownerTypes.some(({ inputGroups }) => inputGroups?.test(group)) && this.#sweep(),
    );
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'watches-changed') this.#begin();
    else if (event.kind === 'revision-changed') this.#releaseChanged(event.release, event.cluster);
    else if (event.kind === 'release-gone') this.releases.forgetView(event.subject, event.subject.remote?.cluster);
    else if (event.kind === 'release-checked' && this.releases.noteView(event.view))
      this.#releaseChanged(event.view.subject, event.view.subject.remote?.cluster);
    else if (event.kind === 'state-seen' && this.releases.notePauses(event.subject, event.state?.pauses))
      this.#releaseChanged(event.subject, event.subject.remote?.cluster);
    else if (event.kind === 'policies-changed' && !event.release) this.#policiesChanged();
    else if (event.kind === 'owner-changed' && this.#apis.some(({ kind }) => kind === event.apiKind))
      this.#wake(keyOf(event.object));
  };

  get ready(): boolean {
    return this.#begun;
  }

  /** Nothing is acted on before it is known who else is at work, and which other objects there are. */
  #begin(): void {
    if (this.#begun || !this.#upstream.ready || !this.options.policiesReady()) return;
    this.#begun = true;
    this.#upstreamChanged();
    const { ownerTypes, owners, watches } = this.options;
    for (const { name, apis } of ownerTypes)
      if (!apis.some(({ kind }) => owners.resourceOf(kind)))
        watches.log.warn({}, `The ${name} CRDs are not installed. Run "keelson crds --${name} | kubectl apply -f -".`);
  }

  #policiesChanged(): void {
    this.#upstream.review();
    for (const key of this.#awaitingPolicy) this.#queue.add(key);
  }

  #releaseChanged(release: ReleaseId, cluster: string | undefined): void {
    for (const key of this.releases.keysAt(release, cluster)) this.#queue.add(key);
  }

  start(): void {
    this.#upstream.start();
  }

  async stop(): Promise<void> {
    this.#upstream.stop();
    await this.#queue.stop();
  }

  #upstreamChanged(): void {
    if (!this.#begun) return;
    const { refusals } = this.#upstream;
    for (const refusal of refusals) if (!this.#refusals.includes(refusal)) this.options.watches.log.error({}, refusal);
    this.#refusals = refusals;
    this.#sweep();
  }

  #sweep(): void {
    for (const api of this.#apis)
      for (const object of this.options.owners.objectsOf(api.kind)) this.#wake(keyOf(object));
  }

  #wake(key: string): void {
    this.#changed.add(key);
    this.#queue.add(key);
  }

  async #reconcile(key: string): Promise<void> {
    const { owners, ownerTypes, home, answersFor } = this.options;
    const wait = (this.#backingOff.get(key)?.until ?? 0) - home.now();
    if (!this.#changed.delete(key) && wait > 0) return this.#queue.addAfter(key, wait);
    const owner = owners.index.all.find(({ ref }) => describeRef(ref) === key);
    const api = owner && this.#apis.find(({ kind }) => groupKind(owner.ref) === `${kind.kind}.${kind.group}`);
    const resource = api && owners.resourceOf(api.kind);
    const mayAct = owner && api && resource && this.#begun && answersFor(owner);
    const result = await this.#inputs.during(key, async () => {
      if (!mayAct) return undefined;
      if (
        ownerTypes.some(({ name, apis }) => apis.includes(api) && this.#upstream.whyRefused(name, owner.ref.namespace))
      )
        return this.#handBack(key, api, owner, resource);
      this.#handedBack.delete(key);
      const object = await home.client.get(resource, owner.ref);
      return (
        object &&
        this.#pass(key, api, owner, new ManagedObject(api, resource, object, this.options.client, this.options.events))
      );
    });
    if (!owner) this.#handedBack.delete(key);
    if (!result) this.#claim(key, undefined);
    this.#schedule(key, result);
  }

  #schedule(key: string, result: Reconciled | undefined): void {
    const now = this.options.home.now();
    const failures = (this.#backingOff.get(key)?.failures ?? 0) + 1;
    const retries = result?.phase.kind === 'blocked' && !result.phase.stalled;
    const until = retries ? now + backOff(failures, RETRY_MS) : result?.resumeAt;
    const reason = result && 'reason' in result.phase ? result.phase.reason : undefined;
    const isPaused = reason === RELEASE_PAUSED;
    this.#awaitingPolicy[isPaused || reason === NOT_TRUSTED ? 'add' : 'delete'](key);
    // A pause is no failure: it can be lifted, or the release changed again, at any moment.
    if (until === undefined || isPaused) this.#backingOff.delete(key);
    // A new chart may mend it, so sources are still polled at their interval.
    else this.#backingOff.set(key, { failures, until: Math.min(until, now + (result?.intervalMs ?? until)) });
    if (until !== undefined) this.#queue.addAfter(key, until - now);
    if (result?.intervalMs) this.#queue.addAfter(key, result.intervalMs);
  }

  async #pass(key: string, api: ManagedApi, owner: Owner, managed: ManagedObject): Promise<Reconciled | undefined> {
    const { home, setting } = this.options;
    const { object } = managed;
    const uid = stringAt(object, 'metadata', 'uid') ?? '';
    const inputs = this.#inputsFor(key, owner);
    const clients = this.#clientsFor(api, owner, uid, inputs);
    const claimant = new Claimant({ ...owner.ref, uid }, inputs.trust.trusted);
    const publish: Publish = async (update, observed) => {
      const { target, phase } = update;
      await managed.publish({ ...update, drift: target && this.releases.driftAt(target) }, observed, home.now());
      if (target) this.#claim(key, await claimant.claimAfter(target, phase, observed, api.vouchedFor(managed.object)));
    };
    this.#running.add(key);
    try {
      return await reconcile({
        api,
        object,
        current: () => managed.object,
        inputs,
        publish,
        clientFor: async (target) => {
          const client = await clients.open(target);
          this.#claim(key, claimant.claimOnOpening(client, this.releases.get(key)));
          return client;
        },
        setFinalizer: (present) => managed.setFinalizer(present),
        keepCompanions: () => keepCompanions(api, managed, inputs, this.options),
        describeClaimant: (other, target) => this.#describeClaimant(other, target),
        whenReady: async ({ target, kube, cluster }) =>
          api.whenReady?.(object, target, {
            home: this.options.client,
            target: kube,
            targetDiscovery: cluster.discovery,
          }),
      });
    } catch (error) {
      if (setting.signal.aborted || hasStatus(error, 409) || error instanceof ReleaseMovedError) throw error;
      const phase = blockedPhase(asBlocked(error));
      await managed.publish({ phase, warnings: [] }, undefined, home.now());
      return { phase };
    } finally {
      this.#running.delete(key);
      await clients.close();
    }
  }

  #describeClaimant(uid: string, target: ReleaseTarget): string | undefined {
    // An object that names another release by now may still be uninstalling this one.
    const atWork = this.releases
      .claimsAt(target, clusterOf(target))
      .filter(({ ref }) => this.#running.has(describeRef(ref)));
    const claimant = [...this.options.owners.index.naming(target), ...atWork].find(({ ref }) => ref.uid === uid);
    return claimant && describeRef(claimant.ref);
  }

  /** Once for each object while the real controller is active. The queue retries a failure. */
  async #handBack(key: string, api: ManagedApi, owner: Owner, resource: Resource): Promise<undefined> {
    if (this.#handedBack.has(key)) return;
    this.#claim(key, undefined);
    const object = await this.options.home.client.get(resource, owner.ref);
    if (!object) return;
    const inputs = this.#inputsFor(key, owner);
    const clients = this.#clientsFor(api, owner, stringAt(object, 'metadata', 'uid') ?? '', inputs);
    try {
      await returnToUpstream({ api, object, inputs, clientFor: (target) => clients.open(target) });
    } catch (error) {
      // Only a change to the object or its inputs can help, and that wakes it.
      if (error instanceof Blocked || error instanceof NotTrustedError) return;
      throw error;
    } finally {
      await clients.close();
    }
    if (!api.isSuspended(object)) this.#handedBack.add(key);
  }

  #clientsFor({ upstream }: ManagedApi, owner: Owner, uid: string, inputs: Inputs): ReleaseClients {
    return new ReleaseClients(
      { ...this.options, inTurn: (work) => this.#inTurn(work, owner.ref.namespace), upstream },
      owner,
      uid,
      inputs,
      (release, target) => [
        ...new Set([
          ...this.options.policiesFor(release),
          owner.policy,
          ...this.releases.policiesFor(release, clusterOf(target)),
        ]),
      ],
    );
  }

  #claim(key: string, claim: ReleaseClaim | undefined): void {
    const before = this.releases.get(key);
    this.releases.set(key, claim);
    for (const one of [before, claim])
      if (one) this.options.events.emit({ kind: 'policies-changed', release: one.target });
  }

  #inputsFor(key: string, owner: Owner): Inputs {
    const { home, setting, trust, defaultServiceAccount, noCrossNamespaceRefs } = this.options;
    return {
      trust: trust.of(owner),
      defaultServiceAccount,
      noCrossNamespaceRefs,
      now: home.now,
      helmMajor: setting.helm.major,
      read: (kind, ref, { follow } = { follow: true }) =>
        follow ? this.#inputs.read(key, kind, ref) : this.#inputs.peek(kind, ref),
      chart: (request) => this.#charts.get(request),
      setStatus: async (kind, object, status) => {
        const resource = await home.find(kind);
        if (!resource) return;
        // Another controller may have claimed it during the fetch. Any change wakes the reader, who then looks again.
        await this.options.client
          .replace(resource, { ...object, status }, { subresource: 'status' })
          .catch((error: unknown) => {
            if (!hasStatus(error, 404, 409)) throw error;
          });
      },
    };
  }
}

function asBlocked(error: unknown): Blocked {
  if (error instanceof Blocked) return error;
  return error instanceof NotTrustedError
    ? notTrusted(error.message)
    : new Blocked('ReconciliationFailed', messageOf(error));
}

function keyOf(object: JsonObject): string {
  return describeRef(refOf(object));
}

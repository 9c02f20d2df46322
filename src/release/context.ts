import { onFirstUse } from '../common/collections.js';
import type { Autoscaler } from '../drift/autoscaling.js';
import type { Policy } from '../policy/policy.js';
import type { Settings } from '../policy/settings.js';
import type { Choices, Chosen } from './chosen.js';
import type { Cluster } from './cluster.js';
import { Declarers } from './declarers.js';
import { type RevisionHistory, readHistory, readInstaller } from './history.js';
import { Observations, type ReadonlyObservations, UserNames } from './inspect/observations.js';
import { Permit, type Requester } from './permit.js';
import type { DeclaredObject, Release } from './release.js';
import { HeldChanges } from './state/held-changes.js';
import { type ActivePause, activePauses } from './state/pauses.js';
import { mergeAuthors, type ReleasedByHand, type RevisionAuthor, releasedByHand } from './state/revision-authors.js';
import type { StateSummary } from './state/state-format.js';
import { StateStore } from './state/state-store.js';
import { freshPods, type PodSource } from './workloads.js';

export type AutoscalerSource = (namespace: string) => Promise<readonly Autoscaler[]>;

interface ContextOptions {
  readonly requester: Requester;
  readonly policies: readonly Policy[];
  /** Returns the current policies, or undefined while they cannot be known. */
  policiesNow(): Promise<readonly Policy[]> | readonly Policy[] | undefined;
  readonly autoscalers: AutoscalerSource;
  /** Without it, pods are listed each time that they are needed. */
  readonly pods?: PodSource;
  /** Lets the releases of one command, or of one burst of work, share what they read of other releases. */
  declarers?(): Declarers;
  readonly state?: StateSummary;
  /** True if `watch` reaches the release's cluster through an owner's kubeconfig. Suggested commands then ask for a context. */
  readonly isRemote?: boolean;
  /** The users behind the changes, which are kept from one revision to the next. */
  readonly users?: UserNames;
  /** Returns who made the revisions, as far as this process has seen that. */
  releasedBy?(): readonly RevisionAuthor[];
  /** The changes that a person wants to keep. */
  readonly choices?: Choices;
}

/** Holds everything needed to judge and correct the objects of one release at one revision. */
export class ReleaseContext {
  readonly seen: ReadonlyObservations = new Observations();
  readonly installer: () => Promise<string | undefined> = onFirstUse(() => readInstaller(this.cluster, this.release));
  readonly history: () => Promise<RevisionHistory> = onFirstUse(() => readHistory(this.cluster, this.release));
  readonly store: StateStore;
  readonly held: HeldChanges;
  readonly users: UserNames;
  #chosen: Chosen | undefined;
  #permit: Permit;
  #state: StateSummary | undefined;

  constructor(
    readonly cluster: Cluster,
    readonly release: Release,
    readonly options: ContextOptions,
  ) {
    this.store = new StateStore(cluster, release, release.head.firstDeployedAt);
    this.held = new HeldChanges(this.store, release.head.ref.revision);
    this.#permit = Permit.decide(release, options.policies, options.requester);
    this.#state = options.state;
    this.users = options.users ?? new UserNames();
  }

  get permit(): Permit {
    return this.#permit;
  }

  /** The changes that a person has chosen, once they have. */
  get chosen(): Chosen | undefined {
    return this.#chosen;
  }

  /** Counts only these changes as drift from now on, also when an object is read again. */
  narrowTo(chosen: Chosen | undefined): void {
    this.#chosen = chosen;
  }

  get settings(): Settings {
    return this.#permit.settings;
  }

  podsOf(workload: DeclaredObject): ReturnType<PodSource> {
    return (this.options.pods ?? freshPods(this.cluster.client))(workload);
  }

  declarers(): Declarers {
    return this.options.declarers?.() ?? new Declarers(this.cluster);
  }

  /** Switches to these policies, and returns whether that changed the settings. */
  applyPolicies(policies: readonly Policy[]): boolean {
    const permit = Permit.decide(this.release, policies, this.options.requester);
    if (permit.settings.digest === this.settings.digest) return false;
    this.#permit = permit;
    this.seen.forgetUsedRules();
    return true;
  }

  /** Checks whether the current policies still give the settings that the permit was decided by. */
  async permitHolds(): Promise<boolean> {
    const policies = await this.options.policiesNow();
    const now = policies && Permit.decide(this.release, policies, this.options.requester);
    return now?.settings.digest === this.settings.digest;
  }

  /**
   * Returns the keys of the objects that the release's state may describe. Anyone can store a release that declares
   * another namespace's Secret, and could then guess its values from their digests.
   */
  get ownObjectKeys(): Set<string> {
    const { namespace, name, objects } = this.release;
    const isOwn = ({ key, ref }: DeclaredObject): boolean =>
      this.#permit.trusted || ref.namespace === namespace || this.seen.liveClaims.get(key) === `${namespace}/${name}`;
    return new Set(objects.filter(isOwn).map(({ key }) => key));
  }

  get state(): StateSummary | undefined {
    return this.#state?.firstDeployedAt === this.release.head.firstDeployedAt ? this.#state : undefined;
  }

  /** Uses this metadata of the state Secret from now on. */
  applyState(summary: StateSummary | undefined): void {
    this.#state = summary;
  }

  /** Who made the revisions, as far as the webhook saw that. */
  get releasedBy(): RevisionAuthor[] {
    return mergeAuthors(this.state?.releasedBy ?? [], this.options.releasedBy?.() ?? []);
  }

  get byHand(): ReleasedByHand {
    return releasedByHand(this.release.stored, this.releasedBy);
  }

  get pauses(): ActivePause[] {
    return activePauses(this.state?.pauses ?? [], this.settings, this.cluster.now());
  }
}

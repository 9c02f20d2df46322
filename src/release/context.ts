import { onFirstUse } from '../common/collections.js';
import type { Autoscaler } from '../drift/autoscaling.js';
import type { Policy } from '../policy/policy.js';
import type { Settings } from '../policy/settings.js';
import type { Choices, Chosen } from './chosen.js';
import type { Cluster } from './cluster.js';
import { Declarers } from './declarers.js';
import { type RevisionHistory, readHistory, readInstaller } from './history.js';
import { Observations, type Seen, UserNames } from './inspect/observations.js';
import { Permit, type Requester } from './permit.js';
import type { DeclaredObject, Release } from './release.js';
import { type ActivePause, activePauses } from './state/pauses.js';
import type { StateSummary } from './state/state-format.js';
import { StateStore } from './state/state-store.js';

export type AutoscalerSource = (namespace: string) => Promise<readonly Autoscaler[]>;

export interface ContextOptions {
  readonly requester: Requester;
  readonly policies: readonly Policy[];
  /** The policies as they are at this moment; undefined while that cannot be known. */
  policiesNow(): Promise<readonly Policy[]> | readonly Policy[] | undefined;
  readonly autoscalers: AutoscalerSource;
  /** Lets the releases of one command, or of one burst of work, read the releases around them once. */
  declarers?(): Declarers;
  readonly state?: StateSummary;
  /** They outlast a revision. */
  readonly users?: UserNames;
  /** What a person wants kept, of all that has drifted. */
  readonly choices?: Choices;
}

/** Everything needed to judge and correct the objects of one release at one revision. */
export class ReleaseContext {
  readonly seen: Seen = new Observations();
  readonly installer: () => Promise<string | undefined> = onFirstUse(() => readInstaller(this.cluster, this.release));
  readonly history: () => Promise<RevisionHistory> = onFirstUse(() => readHistory(this.cluster, this.release));
  readonly store: StateStore;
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
    this.#permit = Permit.decide(release, options.policies, options.requester);
    this.#state = options.state;
    this.users = options.users ?? new UserNames();
  }

  get permit(): Permit {
    return this.#permit;
  }

  get settings(): Settings {
    return this.#permit.settings;
  }

  declarers(): Declarers {
    return this.options.declarers?.() ?? new Declarers(this.cluster);
  }

  /** Judges by these policies from now on, and says whether they ask for anything else. */
  applyPolicies(policies: readonly Policy[]): boolean {
    const permit = Permit.decide(this.release, policies, this.options.requester);
    if (permit.settings.digest === this.settings.digest) return false;
    this.#permit = permit;
    this.seen.forgetUsedRules();
    return true;
  }

  /** False once the policies are no longer those that the permit was decided by. */
  async permitHolds(): Promise<boolean> {
    const policies = await this.options.policiesNow();
    const now = policies && Permit.decide(this.release, policies, this.options.requester);
    return now?.settings.digest === this.settings.digest;
  }

  /**
   * The keys of the objects that the release's state may say something about. Anyone can store a release that declares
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

  /** Goes by this metadata of the state Secret from now on. */
  applyState(summary: StateSummary | undefined): void {
    this.#state = summary;
  }

  /** The changes that a person has chosen, once they have. */
  get chosen(): Chosen | undefined {
    return this.#chosen;
  }

  /** Counts only these changes as drift from now on, also when an object is read again. */
  narrowTo(chosen: Chosen | undefined): void {
    this.#chosen = chosen;
  }

  get pauses(): ActivePause[] {
    return activePauses(this.state?.pauses ?? [], this.settings, this.cluster.now());
  }
}

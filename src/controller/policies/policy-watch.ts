import { DRIFT_POLICIES, UNREADABLE_DRIFT_POLICIES } from '../../engine/cluster-policies.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { KubeClient } from '../../kube/client.js';
import { type Condition, condition, conditionsOf, type NewCondition, stamped } from '../../kube/conditions.js';
import { type JsonObject, numberAt } from '../../manifest/json.js';
import { digestOf } from '../../manifest/json-text.js';
import { refOf } from '../../manifest/object.js';
import { parseDriftPolicy } from '../../policy/drift-policy.js';
import type { Policy } from '../../policy/policy.js';
import { coversRelease } from '../../policy/settings.js';
import { count } from '../../report/plain-text.js';
import { type Home, OptionalInformer } from '../../runtime/optional-informer.js';
import { WorkQueue } from '../../runtime/queue.js';
import { messageOf } from '../../util/errors.js';
import { matchesGlob } from '../../util/glob.js';
import type { ReleaseView } from '../events.js';
import { asWritten } from './owner-watch.js';

/** Lets the releases that a change affects be judged again first. */
const STATUS_DELAY_MS = 300;

interface Stored {
  readonly object: JsonObject;
  readonly status: string;
  readonly conditions: readonly Condition[];
}

export interface PolicyScope {
  readonly files: readonly Policy[];
  /** Every release that this controller knows to exist, its own or another shard's. */
  releases(): readonly ReleaseId[];
  views(): readonly ReleaseView[];
  /** False if other controllers guard releases that this one does not check. */
  readonly seesAll: boolean;
  readonly writesStatus: boolean;
  onChange(): void;
}

/** The policies in force, from files and from the cluster. It keeps the status of the latter. */
export class PolicyWatch {
  readonly #informer: OptionalInformer<Stored>;
  readonly #queue: WorkQueue;
  readonly #warned = new Map<string, string>();
  #parsed: Map<Stored, Policy> | undefined;

  constructor(
    private readonly home: Home,
    private readonly client: KubeClient,
    private readonly scope: PolicyScope,
    private readonly now: () => number,
  ) {
    this.#queue = new WorkQueue(
      1,
      () => this.#assess(),
      (_, error) => home.log.warn({}, `The status of a DriftPolicy could not be written. ${messageOf(error)}`),
    );
    this.#informer = new OptionalInformer<Stored>(home, DRIFT_POLICIES, {
      project: (object) => ({
        object: asWritten(object),
        status: digestOf(object.status),
        conditions: conditionsOf(object),
      }),
      onChange: () => {
        this.#parsed = undefined;
        scope.onChange();
        this.reassess();
      },
      onHealth: () => scope.onChange(),
    });
  }

  get settled(): boolean {
    return this.#informer.settled;
  }

  covering(release: ReleaseId): Policy[] {
    const unseen = this.#informer.isBlindTo(release.namespace) ? [UNREADABLE_DRIFT_POLICIES] : [];
    return [...this.scope.files, ...this.#inCluster.values(), ...unseen].filter((policy) =>
      coversRelease(policy, release),
    );
  }

  reassess(): void {
    if (this.scope.files.length + this.#inCluster.size > 0) this.#queue.addAfter('', STATUS_DELAY_MS);
  }

  async stop(): Promise<void> {
    await Promise.all([this.#informer.stop(), this.#queue.stop()]);
  }

  get #inCluster(): Map<Stored, Policy> {
    this.#parsed ??= new Map(this.#informer.values().map((stored) => [stored, parseDriftPolicy(stored.object).policy]));
    return this.#parsed;
  }

  async #assess(): Promise<void> {
    if (!this.home.guard.checked) return;
    for (const policy of this.scope.files) this.#judge(policy);
    const { resource } = this.#informer;
    for (const [stored, policy] of this.#inCluster) {
      const { ready, matchedReleases } = this.#judge(policy);
      const observedGeneration = numberAt(stored.object, 'metadata', 'generation');
      // A controller for one namespace cannot speak for the cluster, except to say that a policy is broken.
      const says =
        this.scope.writesStatus && (this.home.namespace === undefined || policy.invalid || matchedReleases > 0);
      const settledByAnother =
        this.home.namespace !== undefined && stored.conditions[0]?.observedGeneration === observedGeneration;
      const status = {
        observedGeneration,
        matchedReleases,
        conditions: stamped([{ ...ready, observedGeneration }], stored.conditions, this.now()),
      };
      if (!resource || !says || settledByAnother || digestOf(status) === stored.status) continue;
      await this.client.patch(resource, refOf(stored.object), 'merge', { status }, { subresource: 'status' });
    }
  }

  #judge(policy: Policy): { ready: NewCondition; matchedReleases: number } {
    const matchedReleases = this.scope.releases().filter((release) => coversRelease(policy, release)).length;
    const used = new Set(this.scope.views().flatMap(({ usedRules }) => usedRules));
    const { namespace } = this.home;
    const homes = (policy.releases ?? ['*']).map((glob) => glob.split('/')[0] ?? '');
    // With one namespace in view, a policy that reaches further may well be of use elsewhere.
    const seesItsReach = namespace === undefined || homes.every((home) => home === namespace);
    const isFile = this.scope.files.includes(policy);
    const concernsUs = seesItsReach || (isFile && homes.some((home) => matchesGlob(home, namespace)));
    const unused =
      this.scope.seesAll && concernsUs && policy.mode !== 'off'
        ? (policy.ignore ?? []).filter(({ label }) => !used.has(label))
        : [];
    let ready = condition('Ready', true, 'Valid', `It covers ${count(matchedReleases, 'release')}.`);
    if (unused.length > 0)
      ready = condition(
        'Ready',
        false,
        'NoMatch',
        `Nothing matches ${unused.map(({ label }) => label).join(', ')}. Check the target and the paths.`,
      );
    if (matchedReleases === 0)
      ready = condition('Ready', false, 'NoMatch', 'It matches no release. Check spec.releases.');
    if (policy.invalid)
      ready = condition(
        'Ready',
        false,
        'Invalid',
        `${policy.invalid} The releases that it covers are not healed until this is fixed.`,
      );
    const isWorthAWarning = concernsUs || (policy.invalid !== undefined && matchedReleases > 0);
    const problem = ready.status === 'False' && isWorthAWarning ? (ready.message ?? '') : '';
    if (problem && this.#warned.get(policy.label) !== problem) this.home.log.warn({ policy: policy.label }, problem);
    this.#warned.set(policy.label, problem);
    return { ready, matchedReleases };
  }
}

import { messageOf } from '../../common/errors.js';
import { digestOf, type JsonObject, numberAt, objectAt } from '../../common/json.js';
import { matchesGlob } from '../../common/matching.js';
import { refOf } from '../../common/object.js';
import { LAST_APPLIED } from '../../drift/bookkeeping.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { KubeClient } from '../../kube/client.js';
import { type Condition, condition, conditionsOf, type NewCondition, stamped } from '../../kube/conditions.js';
import type { Component } from '../../kube/runtime/component.js';
import { Informer } from '../../kube/runtime/informer.js';
import type { Shard } from '../../kube/runtime/leader-election.js';
import { Debounce } from '../../kube/runtime/queue.js';
import type { Watches } from '../../kube/runtime/watches.js';
import { parseDriftPolicy } from '../../policy/drift-policy.js';
import type { Policy } from '../../policy/policy.js';
import { coversRelease } from '../../policy/settings.js';
import { DRIFT_POLICIES, UNREADABLE_DRIFT_POLICIES } from '../../release/cluster-policies.js';
import { type ControllerEvent, type Events, subjectKey } from '../../report/events.js';
import { count } from '../../report/plain-text.js';

/** Lets the releases that a change affects be judged again first. */
const STATUS_DELAY_MS = 300;

interface Stored {
  readonly object: JsonObject;
  readonly status: string;
  readonly conditions: readonly Condition[];
}

export interface PolicyWatchOptions {
  readonly watches: Watches;
  readonly client: KubeClient;
  readonly events: Events;
  readonly now: () => number;
  readonly files: readonly Policy[];
  readonly shard: Shard | undefined;
  /** Every release that this controller knows to exist, its own or another shard's. */
  releases(): readonly ReleaseId[];
}

/** The policies in force, from files and from the cluster. It keeps the status of the latter. */
export class PolicyWatch implements Component {
  readonly #informer: Informer<Stored>;
  readonly #status: Debounce;
  readonly #warned = new Map<string, string>();
  #parsed: Map<Stored, Policy> | undefined;
  /** By release, the labels of the ignore rules that match something in it. */
  readonly #usedRules = new Map<string, readonly string[]>();
  #synced = false;

  constructor(private readonly options: PolicyWatchOptions) {
    const { watches, events } = options;
    this.#status = new Debounce(
      () => this.#assess(),
      (error) => watches.log.warn({}, `The status of a DriftPolicy could not be written. ${messageOf(error)}`),
    );
    this.#informer = new Informer<Stored>(
      watches,
      { kind: DRIFT_POLICIES, vital: true },
      (object) => ({ object: asWritten(object), status: digestOf(object.status), conditions: conditionsOf(object) }),
      ({ type }) => {
        if (type === 'changed') this.#parsed = undefined;
        if (type !== 'rewound') events.emit({ kind: 'policies-changed' });
        if (type === 'changed') this.#reassess();
      },
    );
  }

  start(): void {
    this.#informer.start();
  }

  async stop(): Promise<void> {
    this.#informer.stop();
    await this.#status.stop();
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'release-checked') {
      const { subject, usedRules } = event.view;
      if (String(this.#usedRules.get(subjectKey(subject))) === String(usedRules)) return;
      this.#usedRules.set(subjectKey(subject), usedRules);
    } else if (event.kind === 'release-gone') this.#usedRules.delete(subjectKey(event.subject));
    else if (event.kind === 'cluster-synced') this.#synced ||= !event.cluster;
    else if (event.kind !== 'revision-changed') return;
    this.#reassess();
  };

  get ready(): boolean {
    return this.#informer.ready;
  }

  covering(release: ReleaseId): Policy[] {
    const unseen = this.#informer.isBlindTo(release.namespace) ? [UNREADABLE_DRIFT_POLICIES] : [];
    return [...this.options.files, ...this.#inCluster.values(), ...unseen].filter((policy) =>
      coversRelease(policy, release),
    );
  }

  #reassess(): void {
    if (this.options.files.length + this.#inCluster.size > 0) this.#status.request(STATUS_DELAY_MS);
  }

  get #inCluster(): Map<Stored, Policy> {
    this.#parsed ??= new Map(this.#informer.values().map((stored) => [stored, parseDriftPolicy(stored.object).policy]));
    return this.#parsed;
  }

  async #assess(): Promise<void> {
    if (!this.#synced) return;
    for (const policy of this.options.files) this.#judge(policy);
    const { resource } = this.#informer;
    for (const [stored, policy] of this.#inCluster) {
      const { ready, matchedReleases } = this.#judge(policy);
      const observedGeneration = numberAt(stored.object, 'metadata', 'generation');
      // A controller for one namespace cannot speak for the cluster, except to say that a policy is broken.
      const says =
        (this.options.shard?.index ?? 0) === 0 &&
        (this.options.watches.namespace === undefined || policy.invalid || matchedReleases > 0);
      const settledByAnother =
        this.options.watches.namespace !== undefined && stored.conditions[0]?.observedGeneration === observedGeneration;
      const status = {
        observedGeneration,
        matchedReleases,
        conditions: stamped([{ ...ready, observedGeneration }], stored.conditions, this.options.now()),
      };
      if (!resource || !says || settledByAnother || digestOf(status) === stored.status) continue;
      await this.options.client.patch(resource, refOf(stored.object), 'merge', { status }, { subresource: 'status' });
    }
  }

  #judge(policy: Policy): { ready: NewCondition; matchedReleases: number } {
    const matchedReleases = this.options.releases().filter((release) => coversRelease(policy, release)).length;
    const used = new Set([...this.#usedRules.values()].flat());
    const { namespace } = this.options.watches;
    const homes = (policy.releases ?? ['*']).map((glob) => glob.split('/')[0] ?? '');
    // With one namespace in view, a policy that reaches further may well be of use elsewhere.
    const seesItsReach = namespace === undefined || homes.every((home) => home === namespace);
    const isFile = this.options.files.includes(policy);
    const concernsUs = seesItsReach || (isFile && homes.some((home) => matchesGlob(home, namespace)));
    const unused =
      (this.options.shard?.count ?? 1) === 1 && concernsUs && policy.mode !== 'off'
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
    if (problem && this.#warned.get(policy.label) !== problem)
      this.options.watches.log.warn({ policy: policy.label }, problem);
    this.#warned.set(policy.label, problem);
    return { ready, matchedReleases };
  }
}

/** An object as its author wrote it, so that a status update is no change. */
function asWritten({ apiVersion, kind, metadata, spec }: JsonObject): JsonObject {
  const { name, namespace, uid, generation, deletionTimestamp, annotations } = objectAt(metadata);
  const { [LAST_APPLIED]: _copy, ...kept } = objectAt(annotations);
  return {
    apiVersion,
    kind,
    spec,
    metadata: { name, namespace, uid, generation, deletionTimestamp, annotations: kept },
  };
}

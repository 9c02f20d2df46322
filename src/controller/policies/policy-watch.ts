// This folder watches what decides how a release is guarded. This file has the DriftPolicies, and `owner-watch.ts` has
// the Flux and Crossplane owners and the ClusterRoleBindings. Each emits `policies-changed` for the guards.

import { messageOf } from '../../common/errors.js';
import { type JsonObject, objectAt } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import { matchesGlob } from '../../common/matching.js';
import { generationOf, refOf } from '../../common/object.js';
import { LAST_APPLIED } from '../../drift/bookkeeping.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { KubeClient } from '../../kube/client.js';
import {
  type Condition,
  condition,
  conditionsOf,
  type NewCondition,
  withTransitionTimes,
} from '../../kube/conditions.js';
import type { Component } from '../../kube/runtime/component.js';
import { Informer } from '../../kube/runtime/informer.js';
import type { Shard } from '../../kube/runtime/leader-election.js';
import { Debounce } from '../../kube/runtime/queue.js';
import type { Watches } from '../../kube/runtime/watches.js';
import { parseDriftPolicy } from '../../policy/drift-policy.js';
import type { Policy } from '../../policy/policy.js';
import { coversRelease } from '../../policy/settings.js';
import { DRIFT_POLICIES, UNREADABLE_DRIFT_POLICIES } from '../../release/read-policies.js';
import { type ControllerEvent, type ControllerEventBus, guardedReleaseKey } from '../../report/events.js';
import { count } from '../../report/plain-text.js';

/** Lets the releases that a change affects be judged again first. */
const STATUS_DELAY_MS = 300;

interface CachedPolicy {
  readonly object: JsonObject;
  readonly status: string;
  readonly conditions: readonly Condition[];
}

interface PolicyWatchOptions {
  readonly watches: Watches;
  readonly client: KubeClient;
  readonly events: ControllerEventBus;
  readonly now: () => number;
  readonly files: readonly Policy[];
  readonly shard: Shard | undefined;
  /** Returns every release that this controller knows of, its own or another shard's. */
  releases(): readonly ReleaseId[];
}

/** Holds the policies from files and from the cluster, and keeps the status of each DriftPolicy up to date. */
export class PolicyWatch implements Component {
  readonly #informer: Informer<CachedPolicy>;
  readonly #status: Debounce;
  readonly #warned = new Map<string, string>();
  #parsed: Map<CachedPolicy, Policy> | undefined;
  /** By release, the labels of the ignore rules that match something in it. */
  readonly #usedRules = new Map<string, readonly string[]>();
  #synced = false;

  constructor(private readonly options: PolicyWatchOptions) {
    const { watches, events } = options;
    this.#status = new Debounce(
      () => this.#writeStatuses(),
      (error) => watches.log.warn({}, `The status of a DriftPolicy could not be written. ${messageOf(error)}`),
    );
    this.#informer = new Informer(watches, { kind: DRIFT_POLICIES, vital: true }, cachedPolicyOf, ({ type }) => {
      if (type === 'changed') this.#parsed = undefined;
      if (type !== 'rewound') events.emit({ kind: 'policies-changed' });
      if (type === 'changed') this.#scheduleStatuses();
    });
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
      if (String(this.#usedRules.get(guardedReleaseKey(subject))) === String(usedRules)) return;
      this.#usedRules.set(guardedReleaseKey(subject), usedRules);
    } else if (event.kind === 'release-gone') this.#usedRules.delete(guardedReleaseKey(event.subject));
    else if (event.kind === 'cluster-synced') this.#synced ||= !event.cluster;
    else if (event.kind !== 'revision-changed') return;
    this.#scheduleStatuses();
  };

  get ready(): boolean {
    return this.#informer.ready;
  }

  /** Returns the policies that cover a release. If some may be hidden, a policy that blocks healing is added. */
  covering(release: ReleaseId): Policy[] {
    const unseen = this.#informer.cannotSee(release.namespace) ? [UNREADABLE_DRIFT_POLICIES] : [];
    return [...this.options.files, ...this.#inCluster.values(), ...unseen].filter((policy) =>
      coversRelease(policy, release),
    );
  }

  #scheduleStatuses(): void {
    if (this.options.files.length + this.#inCluster.size > 0) this.#status.request(STATUS_DELAY_MS);
  }

  get #inCluster(): Map<CachedPolicy, Policy> {
    this.#parsed ??= new Map(this.#informer.values().map((stored) => [stored, parseDriftPolicy(stored.object).policy]));
    return this.#parsed;
  }

  async #writeStatuses(): Promise<void> {
    if (!this.#synced) return;
    for (const policy of this.options.files) this.#assess(policy);
    const { resource } = this.#informer;
    const { shard, watches, client, now } = this.options;
    for (const [stored, policy] of this.#inCluster) {
      const { ready, matchedReleases } = this.#assess(policy);
      const observedGeneration = generationOf(stored.object);
      // A controller for one namespace sees too little to say that a valid policy matches nothing.
      const isClusterWide = watches.namespace === undefined;
      const maySetStatus = (shard?.index ?? 0) === 0 && (isClusterWide || policy.invalid || matchedReleases > 0);
      const settledByAnother = !isClusterWide && stored.conditions[0]?.observedGeneration === observedGeneration;
      const conditions = withTransitionTimes([{ ...ready, observedGeneration }], stored.conditions, now());
      const status = { observedGeneration, matchedReleases, conditions };
      if (!resource || !maySetStatus || settledByAnother || digestOf(status) === stored.status) continue;
      await client.patch(resource, refOf(stored.object), 'merge', { status }, { subresource: 'status' });
    }
  }

  #assess(policy: Policy): { ready: NewCondition; matchedReleases: number } {
    const matchedReleases = this.options.releases().filter((release) => coversRelease(policy, release)).length;
    const used = new Set([...this.#usedRules.values()].flat());
    const { namespace } = this.options.watches;
    const namespaces = (policy.releases ?? ['*']).map((glob) => glob.split('/')[0] ?? '');
    // With one namespace in view, a policy that reaches further may well be of use elsewhere.
    const seesAllCovered = namespace === undefined || namespaces.every((home) => home === namespace);
    const isFile = this.options.files.includes(policy);
    const isRelevant = seesAllCovered || (isFile && namespaces.some((home) => matchesGlob(home, namespace)));
    const unused =
      (this.options.shard?.count ?? 1) === 1 && isRelevant && policy.mode !== 'off'
        ? (policy.ignore ?? []).filter(({ label }) => !used.has(label))
        : [];
    const unusedLabels = unused.map(({ label }) => label);
    const ready = readyCondition(policy, matchedReleases, unusedLabels);
    const isWorthAWarning = isRelevant || (policy.invalid !== undefined && matchedReleases > 0);
    const problem = ready.status === 'False' && isWorthAWarning ? (ready.message ?? '') : '';
    if (problem && this.#warned.get(policy.label) !== problem)
      this.options.watches.log.warn({ policy: policy.label }, problem);
    this.#warned.set(policy.label, problem);
    return { ready, matchedReleases };
  }
}

function readyCondition({ invalid }: Policy, matchedReleases: number, unusedRules: readonly string[]): NewCondition {
  const notReady = (reason: string, message: string): NewCondition => condition('Ready', false, reason, message);
  if (invalid) return notReady('Invalid', `${invalid} The releases that it covers are not healed until this is fixed.`);
  if (matchedReleases === 0) return notReady('NoMatch', 'It matches no release. Check spec.releases.');
  if (unusedRules.length > 0)
    return notReady('NoMatch', `Nothing matches ${unusedRules.join(', ')}. Check the target and the paths.`);
  return condition('Ready', true, 'Valid', `It covers ${count(matchedReleases, 'release')}.`);
}

/** Returns the metadata that an object's author wrote, so that a status update is no change. */
export function writtenMetadata(object: JsonObject): JsonObject {
  const { name, namespace, uid, generation, deletionTimestamp, annotations } = objectAt(object, 'metadata');
  const { [LAST_APPLIED]: _copy, ...kept } = objectAt(annotations);
  return { name, namespace, uid, generation, deletionTimestamp, annotations: kept };
}

function cachedPolicyOf(object: JsonObject): CachedPolicy {
  const { apiVersion, kind, spec } = object;
  const written = { apiVersion, kind, spec, metadata: writtenMetadata(object) };
  return { object: written, status: digestOf(object.status), conditions: conditionsOf(object) };
}

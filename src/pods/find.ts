// Finds the pods of a release that do not run it. Commands and `watch` both use this finder, and differ only in their
// `PodView`: survey.ts lists pods once, and pod-watch.ts watches them.

import { ensureLoaded } from '../common/collections.js';
import { expectedFailure, KeelsonError, messageOf } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { objectKey } from '../common/object.js';
import { configUsesOf, reads } from '../drift/config-uses.js';
import type { Exemption } from '../drift/judge.js';
import { isPersonsTool } from '../drift/managers.js';
import { ranAt } from '../drift/timing.js';
import { claimOf } from '../helm/manifest.js';
import { hasStatus, isUnanswered } from '../kube/api-error.js';
import type { KubeReader } from '../kube/client.js';
import { PODS, REPLICA_SETS } from '../kube/resource.js';
import type { ReleaseContext } from '../release/context.js';
import { claimBy } from '../release/declarers.js';
import { Exemptions, liveOptOut } from '../release/inspect/exemptions.js';
import { type DeclaredObject, newestBodyOf, servedResource } from '../release/release.js';
import { BACKGROUND_READ_SHARE, JournalAllowance } from '../release/state/journal-listing.js';
import { listSelectedPods, seenWorkload } from '../release/workloads.js';
import type { Healing } from '../write/heal.js';
import {
  type AfterHeal,
  failureAhead,
  type HealedChange,
  healsInEffect,
  judgeBehindFailure,
  judgeStale,
  judgeStuck,
  lastingChanges,
  mayLeavePods,
} from './after-heal.js';
import { judgeDebugging, judgeEdits, judgeReplicaSet, type PodRules, type Verdict } from './edits.js';
import { type EditedReplicaSet, factsOf, hasReplicaSets, type PodFacts } from './facts.js';

export const NO_PODS: Pods = { pods: [] };
/** How soon to look again at a workload whose controller has not seen its heal yet. */
const UNOBSERVED_MS = 1000;

export interface PodFinding extends Verdict {
  readonly pod: Pick<PodFacts, 'name' | 'uid'>;
  readonly workload: DeclaredObject;
  /** True if no controller owns the pod. */
  readonly isOrphan?: boolean;
  /** True if its workload has no other pod. */
  readonly isAlone: boolean;
  /** The change that has left a stale or stuck pod behind. */
  readonly cause?: HealedChange;
  /** Set if the pod is paused or opted out, or a hook edited it. Only its risk is reported then, and it is never evicted. */
  readonly exemption?: Exemption;
}

export interface Pods {
  readonly pods: readonly PodFinding[];
  /** Says why a finding may have been missed. */
  readonly uncheckedPods?: string;
}

/** What `--restart` plans to do with each pod, or has done, by the pod's UID. */
export type Evictions = ReadonlyMap<string | undefined, Healing>;

/** What a list or a watch knows of the pods of each workload, by the workload's `objectKey`. */
export interface PodView {
  podsOf(workload: string): readonly PodFacts[];
  editedReplicaSetsOf(workload: string): readonly EditedReplicaSet[];
  /** Gives the pods with what only their status shows. */
  withStatus(workload: DeclaredObject): Promise<readonly PodFacts[]>;
}

/** Lists the pods that a workload selects and owns. */
export async function listPods(client: KubeReader, workload: DeclaredObject): Promise<PodFacts[]> {
  const all = await listSelectedPods(client, workload, factsOf);
  return all.filter((pod) => pod.workload === workload.key && !pod.marks?.isOrphan);
}

/** Checks whether a live workload is the release's own. Anyone can store a release that declares another's workload. */
export function isOwnWorkload({ release }: ReleaseContext, { ref }: DeclaredObject, live: JsonObject): boolean {
  const { name, namespace } = claimOf(live);
  return name === undefined ? ref.namespace === release.namespace : `${namespace}/${name}` === claimBy(release);
}

/** Checks whether a controller makes a new pod once this one is gone. A StatefulSet waits for an orphan's name. */
export function isReplaced({ isOrphan, workload }: PodFinding): boolean {
  return !isOrphan || workload.ref.kind === 'StatefulSet';
}

/** Says that pods could not be checked, and why. */
export function uncheckedBecause(error: unknown): string {
  return `Pods are not fully checked. ${messageOf(error)}`;
}

/** Returns an error that another attempt would meet too, and throws any other. */
export function lastingFailure(error: unknown): KeelsonError {
  if (isUnanswered(error) || hasStatus(error, 401, 429)) throw error;
  return expectedFailure(error);
}

/** Keeps the answer to a read until the version of what was read changes. */
class VersionedCache<Value> {
  readonly #byKey = new Map<string, { readonly version: string; readonly value: Value }>();

  async get(key: string, version: string, read: () => Promise<Value>): Promise<Value> {
    const known = this.#byKey.get(key);
    if (known?.version === version) return known.value;
    const value = await read();
    this.#byKey.set(key, { version, value });
    return value;
  }

  keepOnly(keys: ReadonlySet<string>): void {
    for (const key of this.#byKey.keys()) if (!keys.has(key)) this.#byKey.delete(key);
  }
}

type Judged = Omit<PodFinding, 'workload' | 'isAlone'>;

/** Judges the pods of one revision. It reads only suspects, and reads nothing again that has not changed. */
export class PodJudge {
  /** When time alone can change the last result. */
  dueAt = Number.POSITIVE_INFINITY;
  readonly #suspects = new VersionedCache<Judged[]>();
  readonly #workloads = new VersionedCache<JsonObject | undefined>();
  readonly #replicaSets = new VersionedCache<JsonObject | undefined>();
  readonly #journal = new VersionedCache<HealedChange[] | KeelsonError>();

  constructor(
    readonly context: ReleaseContext,
    private readonly view: PodView,
  ) {}

  /** Returns the findings about the pods of these workloads. */
  async find(workloads: readonly DeclaredObject[]): Promise<Pods> {
    this.dueAt = Number.POSITIVE_INFINITY;
    let uncheckedPods: string | undefined;
    const findings: PodFinding[] = [];
    const running = workloads.filter(({ key }) => this.view.podsOf(key).length > 0);
    for (const workload of running) {
      const direct = await this.#judgeSuspects(workload);
      const changes = await this.#healedChanges(workload);
      // A damaged journal must not hide a debug container.
      if (changes instanceof KeelsonError) uncheckedPods = uncheckedBecause(changes);
      const left = changes instanceof KeelsonError ? [] : await this.#judgeLeftBehind(workload, changes);
      findings.push(...(await this.#applyExemptions(workload, [...direct, ...left])));
    }
    this.#suspects.keepOnly(new Set(running.flatMap(({ key }) => this.view.podsOf(key).map(({ uid = '' }) => uid))));
    return { pods: findings, uncheckedPods };
  }

  /** Returns the pods of a workload that will be stale or stuck once these changes are healed. */
  async foresee(workload: DeclaredObject, changes: readonly HealedChange[]): Promise<PodFinding[]> {
    return this.#applyExemptions(workload, await this.#judgeLeftBehind(workload, changes));
  }

  async #judgeSuspects(workload: DeclaredObject): Promise<Judged[]> {
    const { cluster, settings } = this.context;
    const isPerson = (manager: string): boolean => isPersonsTool(manager, settings.manualManagers);
    const parents = this.view.editedReplicaSetsOf(workload.key).filter(({ editors }) => editors.some(isPerson));
    const read = new Map<string, Promise<JsonObject | undefined>>();
    const { namespace } = workload.ref;
    const judging = this.view.podsOf(workload.key).flatMap(({ name, uid = '', template, marks }) => {
      const parent = parents.find((one) => one.template === template);
      if (!parent && !marks?.isOrphan && !marks?.mayBeDebugged && !marks?.editors.some(isPerson)) return [];
      return this.#suspects.get(uid, JSON.stringify([marks?.digest, parent, settings.digest]), async () => {
        const [pod, replicaSet] = await Promise.all([
          cluster.client.get(PODS, { namespace, name }),
          parent && ensureLoaded(read, parent.name, () => cluster.client.get(REPLICA_SETS, { ...parent, namespace })),
        ]);
        const facts = pod && factsOf(pod);
        if (!pod || facts?.uid !== uid) return [];
        const [rules, isOrphan] = [this.#rulesFor(workload, isPerson), facts.marks?.isOrphan ?? false];
        const inherited = replicaSet && !isOrphan ? judgeReplicaSet(pod, replicaSet, rules) : undefined;
        const verdicts = [judgeEdits(pod, isOrphan, rules), inherited, judgeDebugging(pod, rules)];
        const about = { pod: { name, uid }, isOrphan, exemption: liveOptOut(pod, settings) };
        return verdicts.flatMap((verdict) => (verdict ? { ...verdict, ...about } : []));
      });
    });
    return (await Promise.all(judging)).flat();
  }

  #rulesFor(workload: DeclaredObject, isPerson: PodRules['isPerson']): PodRules {
    const declared = newestBodyOf(workload);
    const { covering } = new Exemptions(this.context, workload.ref, declared, undefined);
    const isIgnored: PodRules['isIgnored'] = (path, manager) =>
      covering(['spec', 'template', ...path], manager)?.cause === 'ignored';
    return { declared, inForce: workload.declarations.map(({ body }) => body), isPerson, isIgnored };
  }

  #mayHaveStuckPods(workload: DeclaredObject): boolean {
    const templates = new Set(this.view.podsOf(workload.key).map(({ template }) => template));
    return templates.size > 1 || mayLeavePods(newestBodyOf(workload));
  }

  /** Reads the journal, unless no heal in it could bear on this workload's pods. */
  async #healedChanges(workload: DeclaredObject): Promise<HealedChange[] | KeelsonError> {
    const { state, store, release } = this.context;
    if (!state) return [];
    const declared = new Map(release.objects.map((object) => [object.key, object]));
    const body = newestBodyOf(workload);
    if (!this.#mayHaveStuckPods(workload) && !configUsesOf(body).some(({ object }) => declared.has(object))) return [];
    const read = async (): Promise<HealedChange[]> => {
      const { entries } = await store.records(new JournalAllowance(BACKGROUND_READ_SHARE));
      return healsInEffect(entries).flatMap(({ object, changes, at }) => {
        const own = declared.get(objectKey(object));
        return own ? lastingChanges(object, newestBodyOf(own), changes, Date.parse(at)) : [];
      });
    };
    return this.#journal.get('', state.resourceVersion, () => read().catch(lastingFailure));
  }

  async #judgeLeftBehind(workload: DeclaredObject, changes: readonly HealedChange[]): Promise<Judged[]> {
    if (changes.length === 0) return [];
    const { cluster, release } = this.context;
    const declared = newestBodyOf(workload);
    const uses = configUsesOf(declared);
    const oldest = this.view.podsOf(workload.key).reduce((at, pod) => Math.min(at, pod.createdAt), Infinity);
    const outlasted = changes.filter(({ healedAt }) => Number.isFinite(oldest) && oldest <= healedAt);
    const ofConfig = outlasted.filter(({ object, key }) => uses.some((use) => reads(use, object, key)));
    const ofTemplate = this.#mayHaveStuckPods(workload)
      ? outlasted.filter(({ object }) => object === workload.key)
      : [];
    if (ofConfig.length + ofTemplate.length === 0) return [];

    const pods = (await this.view.withStatus(workload)).filter(({ marks }) => !marks?.isOrphan);
    const status = ofTemplate.length > 0 ? (await seenWorkload(this.context, workload))?.status : undefined;
    const [now, { modifiedAt, createdAt }] = [cluster.now(), release.stored.head];
    if (status) {
      const times = pods.flatMap(({ failure }) =>
        failure?.from !== undefined && failure.from > now ? failure.from : [],
      );
      this.dueAt = Math.min(this.dueAt, ...times, status.observed ? Infinity : now + UNOBSERVED_MS);
    }
    const facts = status && { declared, status, deployedAt: modifiedAt ?? createdAt, now };
    const waiting = status ? pods.filter((pod) => failureAhead(pod, pods, now)) : [];
    const replicaSets = await this.#replicaSetsOf(workload, waiting, status?.revision);
    const stuck = (pod: PodFacts): AfterHeal | undefined => {
      const replicaSet = replicaSets.get(pod.template);
      const isKnown = replicaSet !== undefined || !hasReplicaSets(workload);
      const behind = facts && isKnown ? judgeBehindFailure(pod, pods, facts, ofTemplate, replicaSet) : undefined;
      return (facts && judgeStuck(pod, facts, ofTemplate)) ?? behind;
    };
    return pods.flatMap((pod) =>
      [judgeStale(pod, uses, ofConfig), stuck(pod)].flatMap((verdict) =>
        verdict ? { ...verdict, pod: { name: pod.name, uid: pod.uid } } : [],
      ),
    );
  }

  /** Reads the ReplicaSets of these pods, once for each `revision` of the workload. It returns them by their templates. */
  async #replicaSetsOf(
    workload: DeclaredObject,
    pods: readonly PodFacts[],
    revision = '',
  ): Promise<Map<string, JsonObject | undefined>> {
    const { namespace, name: parent } = workload.ref;
    const templates = hasReplicaSets(workload) ? [...new Set(pods.map(({ template }) => template))] : [];
    const read = async (template: string): Promise<[string, JsonObject | undefined]> => {
      const name = `${parent}-${template}`;
      const get = (): Promise<JsonObject | undefined> =>
        this.context.cluster.client.get(REPLICA_SETS, { namespace, name });
      return [template, await this.#replicaSets.get(`${namespace}/${name}`, revision, get)];
    };
    return new Map(await Promise.all(templates.map(read)));
  }

  /** Drops the findings about a workload that is not the release's own, and marks those that are exempt. */
  async #applyExemptions(workload: DeclaredObject, judged: readonly Judged[]): Promise<PodFinding[]> {
    if (judged.length === 0) return [];
    const { context } = this;
    const { key, ref } = workload;
    const seen = context.seen.workloads.get(key);
    const version = JSON.stringify([
      seen?.status.generation,
      seen?.hasOptOut,
      seen?.pausedUntil,
      context.seen.liveClaims.get(key),
    ]);
    const live = await this.#workloads.get(key, version, () =>
      context.cluster.client.get(servedResource(workload), ref, { metadataOnly: true }),
    );
    if (!live || !isOwnWorkload(context, workload, live)) return [];
    const ofWorkload = new Exemptions(context, ref, newestBodyOf(workload), live).covering([]);
    this.dueAt = Math.min(this.dueAt, ofWorkload?.until ?? Infinity);
    const { hookRuns = [] } = judged.some(({ finding }) => finding === 'edited') ? await context.history() : {};
    const byHook = ({ finding, at = '' }: Judged): Exemption | undefined => {
      const run = finding === 'edited' ? hookRuns.find((one) => ranAt(one, Date.parse(at))) : undefined;
      return run && { kind: 'exempt', cause: 'hook', reason: `made while the hook ${run.hook} ran`, setByEditor: true };
    };
    const isAlone = this.view.podsOf(key).length === 1;
    return judged
      .map((one) => ({ ...one, workload, isAlone, exemption: ofWorkload ?? one.exemption ?? byHook(one) }))
      .filter(({ exemption, risk }) => !exemption || (exemption.setByEditor && risk))
      .sort((a, b) => a.pod.name.localeCompare(b.pod.name, 'en', { numeric: true }));
  }
}

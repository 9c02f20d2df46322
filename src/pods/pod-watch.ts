import { ensure } from '../common/collections.js';
import { messageOf } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import type { PodHealth } from '../drift/health/pod.js';
import { countsAt, endedAt } from '../drift/health/workload.js';
import { PODS, REPLICA_SETS } from '../kube/resource.js';
import type { Component } from '../kube/runtime/component.js';
import { Informer } from '../kube/runtime/informer.js';
import type { WatchHealth } from '../kube/runtime/watch-recovery.js';
import type { WatchSpec } from '../kube/runtime/watcher.js';
import type { Watches } from '../kube/runtime/watches.js';
import type { Cluster } from '../release/cluster.js';
import type { DeclaredObject, Release } from '../release/release.js';
import { freshPods, type PodSource, workloadsOf } from '../release/workloads.js';
import { type EditedReplicaSet, editedReplicaSetOf, factsOf, hasReplicaSets, type PodFacts } from './facts.js';
import type { PodView } from './find.js';

/** What is parsed in small pages is freed before it can add to the peak of memory. */
const PAGE_SIZE = 100;
/** By then every edit that was made before a failure ended has been judged. */
const ENDED_MS = 60_000;

interface PodHost {
  readonly cluster: Cluster;
  readonly watches: Watches;
  readonly log: Logger;
  /** Is given the `objectKey` of a workload when one of its pods begins to fail, or fails in another way. */
  onFailure(workload: string): void;
  /** Is given that key when anything changes that is kept of its pods, and none when the health of a watch changes. */
  onChange(workload: string | undefined): void;
}

/**
 * Keeps a summary of each workload's pods, so that neither a heal nor the webhook waits for a list of them. It opens no
 * watch before a release has a workload.
 */
export class PodWatch implements Component {
  /** Nothing waits for it, since pods are listed afresh while their watch is not open. */
  readonly ready = true;
  readonly #pods: ByWorkload<PodFacts>;
  readonly #replicaSets: ByWorkload<EditedReplicaSet>;
  readonly #ended = new Map<string, PodHealth>();
  #hasWarned = false;

  constructor(private readonly host: PodHost) {
    this.#pods = new ByWorkload(host, { resource: PODS }, factsOf, {
      onItem: (before, now) => this.#podChanged(before, now),
      onHealth: (health) => this.#warnIfRefused(health),
    });
    this.#replicaSets = new ByWorkload(host, { resource: REPLICA_SETS, metadataOnly: true }, editedReplicaSetOf);
  }

  /** It has nothing to do until a release is followed. */
  start(): void {}

  stop(): void {
    this.#pods.stop();
    this.#replicaSets.stop();
  }

  /** Watches the pods of a release's workloads from now on. */
  follow(release: Release): void {
    for (const { ref } of workloadsOf(release)) this.#pods.informerOf(ref.namespace);
  }

  /** Opens the refused watches again, since rights may have been granted. */
  retry(): void {
    this.#pods.retry();
    this.#replicaSets.retry();
  }

  readonly podsOf: PodSource = async (workload) => {
    if (this.#pods.informerOf(workload.ref.namespace).health.state !== 'open')
      return freshPods(this.host.cluster.client)(workload);
    return { pods: this.#pods.of(workload.key).filter(isOwned), ended: this.#ended.get(workload.key) };
  };

  readonly view: PodView = {
    podsOf: (workload) => this.#pods.of(workload),
    editedReplicaSetsOf: (workload) => this.#replicaSets.of(workload),
    withStatus: async ({ key }) => this.#pods.of(key),
  };

  /**
   * Says whether `view` can be asked about these workloads yet, and gives the error of a watch that was refused. It starts
   * to watch ReplicaSets once a workload that has them has pods.
   */
  coverageOf(workloads: readonly DeclaredObject[]): { readonly isListed: boolean; readonly error?: unknown } {
    const informers = workloads.flatMap((workload) => {
      const { key, ref } = workload;
      const needsParents = hasReplicaSets(workload) && this.#pods.of(key).length > 0;
      return [
        this.#pods.informerOf(ref.namespace),
        ...(needsParents ? [this.#replicaSets.informerOf(ref.namespace)] : []),
      ];
    });
    const [error] = informers.flatMap(({ health }) => (health.state === 'refused' ? [health.error] : []));
    return { isListed: informers.every(({ ready }) => ready), error };
  }

  #podChanged(before: PodFacts | undefined, now: PodFacts | undefined): void {
    if (before && isOwned(before)) this.#noteEnd(before);
    if (now?.failure && isOwned(now)) this.host.onFailure(now.workload);
  }

  #noteEnd(pod: PodHealth): void {
    const { workload, failure } = pod;
    const now = this.host.cluster.now();
    if (!failure || !countsAt(failure, now)) return;
    const ended = { ...pod, failure: endedAt(failure, now) };
    this.#ended.set(workload, ended);
    setTimeout(() => this.#ended.get(workload) === ended && this.#ended.delete(workload), ENDED_MS).unref();
  }

  #warnIfRefused(health: WatchHealth): void {
    if (health.state !== 'refused' || this.#hasWarned) return;
    this.#hasWarned = true;
    const loss =
      "Pods cannot be watched, so they are not checked, and only a workload's own status may show that it is failing.";
    this.host.log.warn({}, `${loss} ${messageOf(health.error)}`);
  }
}

function isOwned({ marks }: PodFacts): boolean {
  return !marks?.isOrphan;
}

interface Listeners<Item> {
  onItem?(before: Item | undefined, now: Item | undefined): void;
  onHealth?(health: WatchHealth): void;
}

/** Watches one kind where it is wanted, and keeps what `project` makes of each object under its workload's key. */
class ByWorkload<Item extends { readonly workload: string; readonly name: string }> {
  /** By namespace, where undefined stands for all. */
  readonly #informers = new Map<string | undefined, Informer<Item>>();
  /** By workload, and then by name. */
  readonly #items = new Map<string, Map<string, Item>>();

  constructor(
    private readonly host: PodHost,
    private readonly spec: Pick<WatchSpec, 'resource' | 'metadataOnly'>,
    private readonly project: (object: JsonObject) => Item | undefined,
    private readonly listeners: Listeners<Item> = {},
  ) {}

  of(workload: string): Item[] {
    return [...(this.#items.get(workload)?.values() ?? [])];
  }

  informerOf(wanted: string | undefined): Informer<Item> {
    const { watches } = this.host;
    const namespace = watches.namespace === undefined ? undefined : wanted;
    return ensure(this.#informers, namespace, () => {
      const spec = { ...this.spec, namespace, optional: true, pageSize: PAGE_SIZE };
      const informer: Informer<Item> = new Informer(watches, spec, this.project, (event) => {
        if (event.type === 'changed') return this.#replace(event.before, event.now);
        this.listeners.onHealth?.(informer.health);
        this.host.onChange(undefined);
      });
      informer.start();
      return informer;
    });
  }

  retry(): void {
    for (const [scope, informer] of [...this.#informers]) {
      if (informer.health.state !== 'refused') continue;
      // The next informer does not know these, and so would never report their deletion.
      for (const item of informer.values()) this.#replace(item, undefined);
      this.#informers.delete(scope);
      this.informerOf(scope);
    }
  }

  stop(): void {
    for (const informer of this.#informers.values()) informer.stop();
  }

  #replace(before: Item | undefined, now: Item | undefined): void {
    const siblings = before && this.#items.get(before.workload);
    if (before) siblings?.delete(before.name);
    if (before && siblings?.size === 0) this.#items.delete(before.workload);
    if (now) ensure(this.#items, now.workload, () => new Map()).set(now.name, now);
    this.listeners.onItem?.(before, now);
    for (const item of [before, now]) if (item) this.host.onChange(item.workload);
  }
}

import { ensure } from '../common/collections.js';
import { messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import { healthOf, type PodHealth } from '../drift/health/pod.js';
import { countsAt, endedAt } from '../drift/health/workload.js';
import { PODS } from '../kube/resource.js';
import type { Component } from '../kube/runtime/component.js';
import { Informer } from '../kube/runtime/informer.js';
import type { Watches } from '../kube/runtime/watches.js';
import type { Cluster } from '../release/cluster.js';
import type { Release } from '../release/release.js';
import { freshPods, type PodSource, workloadsOf } from '../release/workloads.js';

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
}

/**
 * Keeps a summary of each workload's pods, so that neither a heal nor the webhook waits for a list of them. It opens no
 * watch before a release has a workload.
 */
export class PodWatch implements Component {
  /** Nothing waits for it, since pods are listed afresh while their watch is not open. */
  readonly ready = true;
  /** By namespace, where undefined stands for all. */
  readonly #informers = new Map<string | undefined, Informer<PodHealth>>();
  /** By workload, and then by the pod's name. */
  readonly #pods = new Map<string, Map<string, PodHealth>>();
  readonly #ended = new Map<string, PodHealth>();
  #hasWarned = false;

  constructor(private readonly host: PodHost) {}

  /** It has nothing to do until a release is followed. */
  start(): void {}

  stop(): void {
    for (const informer of this.#informers.values()) informer.stop();
  }

  /** Watches the pods of a release's workloads from now on. */
  follow(release: Release): void {
    for (const { ref } of workloadsOf(release)) this.#informerOf(ref.namespace);
  }

  /** Opens the refused watches again, since rights may have been granted. */
  retry(): void {
    for (const [scope, { health }] of [...this.#informers]) {
      if (health.state !== 'refused') continue;
      this.#informers.delete(scope);
      this.#informerOf(scope);
    }
  }

  readonly podsOf: PodSource = async (workload) => {
    if (this.#informerOf(workload.ref.namespace).health.state === 'open')
      return { pods: [...(this.#pods.get(workload.key)?.values() ?? [])], ended: this.#ended.get(workload.key) };
    return freshPods(this.host.cluster.client)(workload);
  };

  #informerOf(wanted: string | undefined): Informer<PodHealth> {
    const { watches } = this.host;
    const namespace = watches.namespace === undefined ? undefined : wanted;
    return ensure(this.#informers, namespace, () => {
      const spec = { resource: PODS, namespace, optional: true, pageSize: PAGE_SIZE };
      const informer: Informer<PodHealth> = new Informer(watches, spec, healthOf, (event) =>
        event.type === 'changed' ? this.#podChanged(event.before, event.now) : this.#warnIfRefused(informer),
      );
      informer.start();
      return informer;
    });
  }

  #podChanged(before: PodHealth | undefined, now: PodHealth | undefined): void {
    if (before) this.#remove(before);
    if (now) ensure(this.#pods, now.workload, () => new Map()).set(now.name, now);
    if (now?.failure) this.host.onFailure(now.workload);
  }

  #remove(pod: PodHealth): void {
    const { workload, name, failure } = pod;
    const pods = this.#pods.get(workload);
    pods?.delete(name);
    if (pods?.size === 0) this.#pods.delete(workload);
    const now = this.host.cluster.now();
    if (!failure || !countsAt(failure, now)) return;
    const ended = { ...pod, failure: endedAt(failure, now) };
    this.#ended.set(workload, ended);
    setTimeout(() => this.#ended.get(workload) === ended && this.#ended.delete(workload), ENDED_MS).unref();
  }

  #warnIfRefused({ health }: Informer<PodHealth>): void {
    if (health.state !== 'refused' || this.#hasWarned) return;
    this.#hasWarned = true;
    const loss = "Pods cannot be watched, so only a workload's own status may show that it is failing.";
    this.host.log.warn({}, `${loss} ${messageOf(health.error)}`);
  }
}

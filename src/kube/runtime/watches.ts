import type { Logger } from '../../common/logger.js';
import { resourceVersionOf } from '../../common/object.js';
import { ConnectionError, hasStatus, isUnanswered, withoutRetryAdvice } from '../api-error.js';
import type { KubeReader } from '../client.js';
import type { Discovery } from '../discovery.js';
import { CRDS } from '../resource.js';
import { type Component, EventBus } from './component.js';
import { Connectivity } from './connectivity.js';
import { Informer, type InformerEvent, type InformerHost } from './informer.js';
import { isCurrent } from './watch-recovery.js';
import { type WatchEvent, Watcher, type WatchListener, type WatchSpec } from './watcher.js';

/** This is longer than a watch waits between two tries, so one that is still down by then has a problem of its own. */
const STRAGGLE_MS = 45_000;
/** Each watch notices the same restore, within this time. */
const SAME_RESTORE_MS = 60_000;
/** Discovery and OpenAPI follow a CRD a moment later, so each change is announced twice. */
const CRD_DELAYS_MS = [100, 2000];

/**
 * Holds the open watches on one cluster, and does what concerns them all: it logs an outage once and not for each,
 * makes them all list again after a restore of etcd, and announces the CRDs that come and go.
 */
export class Watches implements Component, InformerHost {
  readonly crds = new EventBus<string | undefined>();
  readonly connectivity: Connectivity;
  readonly #crdVersions: Informer<string>;
  readonly #crdTimers = new Map<string, NodeJS.Timeout>();
  #crdsListed = false;
  readonly #open = new Set<Watcher>();
  readonly #vital = new Set<Watcher>();
  readonly #outage: OutageLog<Watcher>;
  /** The watches whose trouble has had a line of its own in the log. */
  readonly #troubled = new WeakSet<Watcher>();
  /** When the server's resource versions were last seen to go back. */
  rewoundAt: number | undefined;
  #closed = false;

  constructor(
    private readonly client: KubeReader,
    readonly discovery: Discovery,
    readonly log: Logger,
    readonly namespace: string | undefined,
    readonly onChange: () => void,
  ) {
    this.#crdVersions = new Informer(this, { resource: CRDS, metadataOnly: true }, resourceVersionOf, (event) =>
      this.#receiveCrd(event),
    );
    this.connectivity = new Connectivity(client.connection);
    this.#outage = new OutageLog(log, client.connection.server, (watcher) => this.#warnOf(watcher));
  }

  get size(): number {
    return this.#open.size;
  }

  /** True once each is open, or has failed and says why. Optional ones are not waited for. */
  get ready(): boolean {
    return [...this.#open].every((watcher) => watcher.health.state !== 'starting' || watcher.spec.optional);
  }

  /** The problem of each watch that polls or keeps failing. Whoever opened a watch reports its refusal. */
  get problems(): string[] {
    return [...this.#open].flatMap((watcher) => (watcher.health.state !== 'refused' && watcher.problem) || []);
  }

  /** The problems of the watches that every release depends on. A server that is out of reach is reported by `connectivity`. */
  get vitalProblems(): string[] {
    const counts = ({ health }: Watcher): boolean =>
      'error' in health &&
      health.state !== 'refused' &&
      !(health.error instanceof ConnectionError && health.error.failure === 'unreachable');
    return [...this.#vital].filter(counts).flatMap((watcher) => watcher.problem ?? []);
  }

  /** True while a vital watch polls, so that a new revision, pause or policy may not be known yet. */
  get lagging(): boolean {
    return [...this.#vital].some(({ health }) => health.state === 'polling');
  }

  /** Waits until each vital watch that polls has listed after `since`, a time by `performance.now()`. */
  async catchUp(since: number): Promise<void> {
    await Promise.all([...this.#vital].map((watcher) => watcher.catchUp(since)));
  }

  start(): void {
    this.#crdVersions.start();
  }

  /** Closes every watch, whoever opened it. */
  stop(): void {
    this.#closed = true;
    this.connectivity.stop();
    this.#outage.stop();
    for (const watcher of this.#open) this.close(watcher);
    for (const timer of this.#crdTimers.values()) clearTimeout(timer);
  }

  /** Starts a watch that keeps nothing. To keep its objects, make an `Informer`. */
  open(spec: WatchSpec, listener: WatchListener): Watcher {
    const watcher: Watcher = new Watcher(this.client, spec, (event) => {
      this.#observe(watcher, event);
      try {
        listener(event);
      } finally {
        if (event.type === 'health') this.onChange();
      }
    });
    if (this.#closed) return watcher;
    this.#open.add(watcher);
    if (spec.vital) this.#vital.add(watcher);
    watcher.start();
    return watcher;
  }

  close(watcher: Watcher): void {
    watcher.stop();
    const wasAwaited = this.#open.delete(watcher) && watcher.health.state === 'starting' && !watcher.spec.optional;
    this.#vital.delete(watcher);
    this.#outage.leave(watcher, false);
    if (wasAwaited && !this.#closed) this.onChange();
  }

  /** Makes every watch list again, except those that are just doing so. */
  relist(): void {
    for (const watcher of this.#open) watcher.relist();
  }

  #observe(watcher: Watcher, event: WatchEvent): void {
    if (event.type === 'activity') this.connectivity.recordActivity();
    if (event.type === 'rewound') this.#noteRewind();
    if (event.type !== 'health') return;
    if (watcher.spec.optional && event.health.state === 'refused') this.close(watcher);
    else this.#logHealth(watcher);
    this.#outage.noteOpen([...this.#open].some((one) => one.health.state === 'open'));
  }

  /** The first list is announced once, for every group. */
  #receiveCrd(event: InformerEvent<string>): void {
    if (this.#crdsListed) {
      // A CRD is named `plural.group`.
      if (event.type === 'changed') this.#announceCrd(event.key.replace(/^[^.]*\./, ''));
    } else if (event.type === 'health' && this.#crdVersions.ready) {
      this.#crdsListed = true;
      this.crds.emit(undefined);
    }
  }

  #announceCrd(group: string): void {
    for (const delay of CRD_DELAYS_MS) {
      const key = `${group} ${delay}`;
      clearTimeout(this.#crdTimers.get(key));
      const announce = (): void => this.crds.emit(group);
      this.#crdTimers.set(key, setTimeout(announce, delay));
    }
  }

  #logHealth(watcher: Watcher): void {
    const { health } = watcher;
    if (isCurrent(health)) this.#outage.leave(watcher, true);
    if (health.state === 'open' && this.#troubled.delete(watcher))
      this.log.info(fieldsOf(watcher), 'The watch is open again.');
    if (!('error' in health) || (health.lasting && this.#troubled.has(watcher))) return;
    if (health.state === 'polling' || !this.#outage.failed(watcher, health.error)) this.#warnOf(watcher);
  }

  #warnOf(watcher: Watcher): void {
    const { health } = watcher;
    const cause = 'error' in health ? ` ${withoutRetryAdvice(health.error)}` : '';
    const polling = health.state === 'polling' && watcher.problem;
    this.#troubled.add(watcher);
    this.log.warn(fieldsOf(watcher), polling || `A watch is down and will be retried.${cause}`);
  }

  /** Every watch lists again, since one whose resource version is older than the backup does not notice a restore. */
  #noteRewind(): void {
    if (Date.now() - (this.rewoundAt ?? 0) < SAME_RESTORE_MS) return;
    this.rewoundAt = Date.now();
    this.log.warn({}, 'Resource versions have gone back, as after a restore of etcd. Everything is listed again.');
    for (const watcher of this.#open) watcher.restart();
  }
}

function fieldsOf({ spec }: Watcher): { kind: string; namespace?: string } {
  return { kind: spec.resource.kind, namespace: spec.namespace };
}

/** Logs one line when the watches on a cluster go down together, and one when they are back. */
export class OutageLog<Watch> {
  readonly #down = new Set<Watch>();
  #anyReturned = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly log: Logger,
    private readonly server: string,
    /** Called for a watch that stays down while others work. It is then no longer part of the outage. */
    private readonly onStraggler: (watch: Watch) => void,
  ) {}

  /** Takes a watch's failure, and says whether it is part of an outage and so needs no line of its own. */
  failed(watch: Watch, error: unknown): boolean {
    // A server that is starting also answers with 403 and 404.
    if (!isShared(error)) return this.#down.has(watch);
    if (this.#down.size === 0) {
      this.#anyReturned = false;
      this.log.warn(
        { server: this.server },
        `Watching the cluster is interrupted. ${withoutRetryAdvice(error)} Keelson keeps trying and then catches up, so look into it only if it lasts.`,
      );
    }
    this.#down.add(watch);
    return true;
  }

  /** Takes a watch that works again or has been closed. */
  leave(watch: Watch, works: boolean): void {
    if (!this.#down.delete(watch)) return;
    this.#anyReturned ||= works;
    if (this.#down.size > 0) return;
    this.#stopTimer();
    if (this.#anyReturned) this.log.info({ server: this.server }, 'The cluster is watched again.');
  }

  /** Takes whether any watch is open. While one is, the others have a limited time to follow. */
  noteOpen(anyOpen: boolean): void {
    if (!anyOpen || this.#down.size === 0) this.#stopTimer();
    else this.#timer ??= setTimeout(() => this.#giveUp(), STRAGGLE_MS).unref();
  }

  /** Forgets the outage, and logs nothing. */
  stop(): void {
    this.#down.clear();
    this.#stopTimer();
  }

  #giveUp(): void {
    for (const watch of this.#down) {
      this.leave(watch, false);
      this.onStraggler(watch);
    }
  }

  #stopTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

/** Checks whether an error is of a sort that hits every watch on a cluster at once. */
function isShared(error: unknown): boolean {
  return isUnanswered(error) || hasStatus(error, 401, 429);
}

import { sleep } from '../../common/async.js';
import { KeelsonError, messageOf } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import { describeRef, refOf, resourceVersionOf } from '../../common/object.js';
import { ConnectionError, hasStatus } from '../api-error.js';
import type { KubeReader, ListOptions } from '../client.js';
import { describeCollection, type Resource } from '../resource.js';
import {
  isCurrent,
  isDown,
  PROVEN_MS,
  pollDelay,
  Recovery,
  type RecoveryStep,
  type WatchHealth,
} from './watch-recovery.js';

const RENEW_SECONDS = 120;
/** The server answers a watch at once, unless it has queued the request. A proxy that buffers answers never does. */
const OPEN_WITHIN_MS = { usual: 15_000, betweenPolls: 3000 } as const;
/** A watch that ends this far from its time was ended by something else, or the process was frozen. */
const OFF_TIME_MS = 5000;
const LEAST_POLL_MS = 1000;

export interface WatchSpec extends Omit<ListOptions, 'signal' | 'mayBeStale'> {
  readonly resource: Resource;
  /** Where to watch instead, if the whole cluster may not be watched. */
  readonly fallbackNamespace?: string;
  /** True if the process does its main work without it. `Watches` closes it once it is refused. */
  readonly optional?: boolean;
  /** True if no release is judged without it, because it says what is deployed or what may be healed. */
  readonly vital?: boolean;
  /** How long one connection lasts. A silent one is given up shortly after. */
  readonly renewSeconds?: number;
}

/** What a watcher reports. */
export type WatchEvent =
  /** A list begins. One that is cut short is followed by another `list-started`. */
  | { readonly type: 'list-started' }
  | { readonly type: 'listed'; readonly object: JsonObject }
  /** The list is complete. An object that it did not bring is gone, although no `deleted` has said so. */
  | { readonly type: 'list-ended' }
  /** An object was created or changed. */
  | { readonly type: 'changed'; readonly object: JsonObject }
  /** An object was deleted, or no longer matches the selectors. `object` is its last state. */
  | { readonly type: 'deleted'; readonly object: JsonObject }
  | { readonly type: 'health'; readonly health: WatchHealth }
  /** The server has sent something, if only a bookmark, so it is alive. */
  | { readonly type: 'activity' }
  /** The server's resource version has gone back, as after a restore of etcd. A list follows. */
  | { readonly type: 'rewound' };

/** If a listener throws, the other objects are still delivered, and the list is repeated until nothing throws. */
export type WatchListener = (event: WatchEvent) => void;

/**
 * Lists a collection and then watches it, and reports both as one stream of events.
 *
 * It never gives up. After a short break it resumes where it was. After a longer one, or when its resource version has
 * expired, it lists again, so a list can come at any time. While watches keep failing it polls. `Recovery` decides which.
 *
 * A watcher keeps no objects. Most code wants an `Informer`, which does, and turns each list into the changes it holds.
 *
 * @example
 * const watcher = new Watcher(client, { resource: CONFIG_MAPS, namespace: 'shop' }, (event) => {
 *   if (event.type === 'listed' || event.type === 'changed') console.log('is there:', refOf(event.object).name);
 *   if (event.type === 'deleted') console.log('is gone:', refOf(event.object).name);
 * });
 * watcher.start();
 */
export class Watcher {
  health: WatchHealth = { state: 'starting' };
  /** The namespace that is watched, which is the fallback if the whole cluster was refused. */
  namespace: string | undefined;
  #step: RecoveryStep = 'list';
  #resourceVersion = '';
  readonly #recovery = new Recovery();
  /** The last complete list. Times are by `performance.now()`. */
  #listed = { startedAt: 0, endedAt: 0 };
  #openedAt: number | undefined;
  /** The first error that the listener has thrown since the last list began. */
  #listenerError: KeelsonError | undefined;
  #healthUndelivered = false;
  /** True from the start of a list until the watch after it has opened, or either has failed. */
  #connecting = false;
  #attempt = new AbortController();
  /** Aborted to bring the next poll forward. */
  #hurry = new AbortController();
  #waiting: (() => void)[] = [];
  #stopped = false;

  constructor(
    private readonly client: KubeReader,
    readonly spec: WatchSpec,
    private readonly listener: WatchListener,
  ) {
    this.namespace = spec.namespace;
  }

  /** Says why changes are not seen at once, if that is more than a short break. */
  get problem(): string | undefined {
    const { health, spec } = this;
    if (!('error' in health && isDown(health))) return undefined;
    const how = health.state === 'polling' ? ', but only by repeated lists' : '';
    return `Changes to ${spec.resource.kind} objects are not seen as they happen${how}. ${messageOf(health.error)}`;
  }

  start(): void {
    void this.#run();
  }

  /** Lists again, unless it is just doing so. Otherwise frequent resyncs would keep a slow list from ever ending. */
  relist(): void {
    if (!this.#connecting) this.restart();
  }

  /** Lists again, and gives up any list under way. */
  restart(): void {
    this.#step = 'list';
    this.#attempt.abort();
  }

  /** While it polls, this waits for a recent list that began after `since`, a time by `performance.now()`. */
  async catchUp(since: number): Promise<void> {
    const oldest = performance.now() - this.#leastPause;
    const isBehind = (): boolean => this.#listed.startedAt < since || this.#listed.endedAt < oldest;
    while (!this.#stopped && this.health.state === 'polling' && isBehind()) {
      this.#hurry.abort();
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
  }

  stop(): void {
    this.#stopped = true;
    this.#attempt.abort();
    this.#wakeWaiting();
  }

  async #run(): Promise<void> {
    while (!this.#stopped) {
      this.#attempt = new AbortController();
      this.#openedAt = undefined;
      const { signal } = this.#attempt;
      const step = this.#step;
      try {
        if (this.#listenerError && step !== 'list') await this.#listAgain(this.#listenerError, signal);
        else if (step === 'list') await this.#list(signal);
        else if (step === 'verify') await this.#verify(signal);
        else await this.#watch(signal);
      } catch (error) {
        if (!signal.aborted) await this.#recover(step, error, signal).catch(() => undefined);
      }
    }
  }

  async #list(signal: AbortSignal): Promise<void> {
    const startedAt = performance.now();
    this.#connecting = true;
    this.#hurry = new AbortController();
    this.#listenerError = undefined;
    let begun = false;
    for await (const page of this.client.pages(this.spec.resource, this.#options(signal))) {
      signal.throwIfAborted();
      this.#deliver({ type: 'activity' });
      this.#noteRewind(page.resourceVersion);
      this.#resourceVersion = page.resourceVersion;
      if (!begun || page.restarted) this.#deliver({ type: 'list-started' });
      begun = true;
      for (const object of page.items) this.#deliver({ type: 'listed', object });
    }
    signal.throwIfAborted();
    this.#step = 'watch';
    this.#listed = { startedAt, endedAt: performance.now() };
    this.#deliver({ type: 'list-ended' });
    const { polling } = this.#recovery;
    if (this.#listenerError) this.#report(this.#healthAfterListenerError(this.#listenerError));
    // The first error stays, so that reports are not rewritten at each poll.
    else if (polling && !isCurrent(this.health)) this.#report(polling);
    this.#wakeWaiting();
  }

  /** The server accepts a watch from a version that it has yet to reach, and stays silent until then. */
  async #verify(signal: AbortSignal): Promise<void> {
    const present = await this.client.resourceVersion(this.spec.resource, this.#options(signal));
    signal.throwIfAborted();
    this.#step = this.#noteRewind(present) ? 'list' : 'watch';
  }

  #noteRewind(present: string): boolean {
    if (!(Number(present) > 0 && Number(present) < Number(this.#resourceVersion))) return false;
    this.#resourceVersion = '';
    this.#deliver({ type: 'rewound' });
    return true;
  }

  async #watch(attempt: AbortSignal): Promise<void> {
    const broken = (why: string, failure: 'stalled' | 'interrupted'): ConnectionError => {
      const problem = `Could not watch ${describeCollection(this.spec.resource, this.namespace)}: ${why}.`;
      return new ConnectionError(problem, failure, 'Check any proxy in front of the API server.');
    };
    const connection = new AbortController();
    attempt.addEventListener('abort', () => connection.abort());
    const limitMs = OPEN_WITHIN_MS[this.health.state === 'polling' ? 'betweenPolls' : 'usual'];
    let timer = setTimeout(() => connection.abort(broken('there is no answer', 'stalled')), limitMs);
    const onOpen = (): void => {
      clearTimeout(timer);
      this.#openedAt = performance.now();
      this.#deliver({ type: 'activity' });
      const report = (): void => {
        this.#connecting = false;
        this.#report({ state: 'open' });
        if (this.#listenerError) connection.abort();
      };
      // A 410 usually comes as the first event of a watch that has opened.
      if (this.health.state === 'polling') timer = setTimeout(report, PROVEN_MS);
      else report();
    };
    // Spread out, so that the watches do not all renew at once.
    const timeoutSeconds = Math.ceil((this.spec.renewSeconds ?? RENEW_SECONDS) * (1 + Math.random() / 2));
    const options = { ...this.#options(connection.signal), resourceVersion: this.#resourceVersion, timeoutSeconds };
    try {
      for await (const { type, object } of this.client.watch(this.spec.resource, options, onOpen)) {
        this.#deliver({ type: 'activity' });
        this.#resourceVersion = resourceVersionOf(object);
        if (type !== 'BOOKMARK') this.#deliver({ type: type === 'DELETED' ? 'deleted' : 'changed', object });
        if (this.#listenerError) return;
      }
    } catch (error) {
      if (this.#listenerError) return;
      throw error;
    } finally {
      clearTimeout(timer);
    }
    attempt.throwIfAborted();
    if (this.#openMs < PROVEN_MS) throw broken('the answer ends at once', 'interrupted');
    this.#recovery.succeeded();
    if (Math.abs(this.#openMs - timeoutSeconds * 1000) > OFF_TIME_MS) this.#step = 'verify';
  }

  /** Lists again after a pause, so that the listener gets the objects on which it threw. */
  async #listAgain(error: KeelsonError, signal: AbortSignal): Promise<void> {
    const repeated = isDown(this.health);
    this.#connecting = false;
    this.#step = 'list';
    this.#report(this.#healthAfterListenerError(error));
    await (repeated ? this.#awaitPoll(signal) : sleep(this.#leastPause, [signal]));
  }

  /** A policy that could not be processed must not count as absent. */
  #healthAfterListenerError(error: KeelsonError): WatchHealth {
    return this.spec.vital ? { state: 'failing', error, lasting: true } : { state: 'polling', error };
  }

  /** Chooses the next step, and waits until it is due. */
  async #recover(step: RecoveryStep, error: unknown, signal: AbortSignal): Promise<void> {
    if (hasStatus(error, 403) && this.namespace === undefined && this.spec.fallbackNamespace) {
      this.namespace = this.spec.fallbackNamespace;
      this.#step = 'list';
      return;
    }
    const { next, health, delay } = this.#recovery.failed(step, error, this.#openMs, this.health);
    this.#connecting = false;
    this.#step = next;
    this.#report(health);
    await (delay === undefined ? this.#awaitPoll(signal) : sleep(delay, [signal]));
  }

  async #awaitPoll(signal: AbortSignal): Promise<void> {
    const { startedAt, endedAt } = this.#listed;
    const dueAt = endedAt + pollDelay(endedAt - startedAt, this.spec.optional);
    await sleep(Math.max(0, endedAt + this.#leastPause - performance.now()), [signal]);
    await sleep(Math.max(0, dueAt - performance.now()), [signal, this.#hurry.signal]).catch(() => undefined);
  }

  /** The pause after a list, however urgent the next one is. */
  get #leastPause(): number {
    return Math.max(LEAST_POLL_MS, 2 * (this.#listed.endedAt - this.#listed.startedAt));
  }

  get #openMs(): number {
    return this.#openedAt === undefined ? 0 : performance.now() - this.#openedAt;
  }

  #options(signal: AbortSignal): WatchSpec & { readonly signal: AbortSignal } {
    return { ...this.spec, namespace: this.namespace, signal };
  }

  /** Calls the listener, and says whether it returned. */
  #deliver(event: WatchEvent): boolean {
    try {
      this.listener(event);
      return true;
    } catch (error) {
      const what =
        'object' in event ? describeRef(refOf(event.object)) : describeCollection(this.spec.resource, this.namespace);
      // Only the name, since the message of an unforeseen error may quote the object.
      const why = error instanceof Error ? error.name : 'an unknown error';
      this.#listenerError ??= new KeelsonError(`Keelson failed to process ${what} (${why}). Please report this bug.`);
      return false;
    }
  }

  #report(health: WatchHealth): void {
    const changed = health.state !== this.health.state || isDown(health) !== isDown(this.health);
    this.health = health;
    if ((changed || this.#healthUndelivered) && !this.#stopped)
      this.#healthUndelivered = !this.#deliver({ type: 'health', health });
    this.#wakeWaiting();
  }

  #wakeWaiting(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

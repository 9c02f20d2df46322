import { setTimeout as sleep } from 'node:timers/promises';
import type { JsonObject } from '../manifest/json.js';
import { resourceVersionOf } from '../manifest/object.js';
import { backOff } from '../util/delay.js';
import { hasStatus, isResourceVersionLost } from './api-error.js';
import type { KubeReader } from './client.js';
import type { Resource } from './resource.js';

export interface WatchSpec {
  readonly resource: Resource;
  readonly namespace?: string;
  /** Where to watch instead, if the whole cluster may not be watched. */
  readonly fallbackNamespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
  readonly pageSize?: number;
  readonly maxPageBytes?: number;
  /** True if the process does its main work without it. `Watches` closes it once it is refused. */
  readonly optional?: boolean;
  /** How long one connection lasts. A silent one is given up shortly after. */
  readonly renewSeconds?: number;
}

export interface WatchHandler {
  /** A list begins. Whatever it does not bring is gone. */
  onListStart(): void;
  onListItem(object: JsonObject): void;
  onListEnd(): void;
  onEvent(object: JsonObject, deleted: boolean): void;
  onHealth(health: Health): void;
  /** Called whenever the server sends anything, a bookmark included. */
  onHeard?(): void;
}

/** `refused` is a 403 or 404, which waiting for would be waiting for a person. `lasting` is more than a hiccup. */
export type Health =
  | { readonly state: 'starting' | 'open' }
  | { readonly state: 'failing' | 'refused'; readonly error: unknown; readonly lasting?: boolean };

type Step = { readonly next: 'list' } | { readonly next: 'watch'; readonly from: string };

const RENEW_SECONDS = 120;
const LASTING_FAILURES = 5;
const RETRY_MS = { first: 100, failing: 3000, refused: 30_000 } as const;

/** True if the watch is not about to open again. */
export function isDown(health: Health): boolean {
  return 'error' in health && (health.state === 'refused' || health.lasting === true);
}

/** Lists, then watches, and keeps at it through expiry, resets, silence and restarts. */
export class Watcher {
  health: Health = { state: 'starting' };
  #namespace: string | undefined;
  #step: Step = { next: 'list' };
  #failures = 0;
  #attempt = new AbortController();
  #stopped = false;

  constructor(
    private readonly client: KubeReader,
    private readonly spec: WatchSpec,
    private readonly handler: WatchHandler,
  ) {
    this.#namespace = spec.namespace;
  }

  get namespace(): string | undefined {
    return this.#namespace;
  }

  /** True once what it has told is current, or it is known that it may not look. */
  get settled(): boolean {
    return this.health.state === 'open' || this.health.state === 'refused';
  }

  start(): void {
    void this.#run();
  }

  relist(): void {
    this.#step = { next: 'list' };
    this.#attempt.abort();
  }

  stop(): void {
    this.#stopped = true;
    this.#attempt.abort();
  }

  async #run(): Promise<void> {
    while (!this.#stopped) {
      this.#attempt = new AbortController();
      const { signal } = this.#attempt;
      try {
        await (this.#step.next === 'list' ? this.#list(signal) : this.#watch(this.#step.from, signal));
      } catch (error) {
        if (!signal.aborted) await sleep(this.#recover(error), undefined, { signal }).catch(() => undefined);
      }
    }
  }

  async #list(signal: AbortSignal): Promise<void> {
    let from: string | undefined;
    for await (const page of this.client.pages(this.spec.resource, {
      ...this.spec,
      namespace: this.#namespace,
      signal,
    })) {
      signal.throwIfAborted();
      this.handler.onHeard?.();
      if (from === undefined || page.restarted) this.handler.onListStart();
      from = page.resourceVersion;
      for (const item of page.items) this.handler.onListItem(item);
    }
    signal.throwIfAborted();
    this.#step = { next: 'watch', from: from ?? '' };
    this.handler.onListEnd();
  }

  async #watch(resourceVersion: string, signal: AbortSignal): Promise<void> {
    // Spread out, so that the watches do not all renew at once.
    const timeoutSeconds = Math.ceil((this.spec.renewSeconds ?? RENEW_SECONDS) * (1 + Math.random() / 2));
    const options = { ...this.spec, namespace: this.#namespace, resourceVersion, timeoutSeconds, signal };
    const opened = performance.now();
    const onOpen = (): void => {
      this.handler.onHeard?.();
      this.#report({ state: 'open' });
    };
    for await (const { type, object } of this.client.watch(this.spec.resource, options, onOpen)) {
      this.handler.onHeard?.();
      this.#step = { next: 'watch', from: resourceVersionOf(object) };
      this.#failures = 0;
      if (type !== 'BOOKMARK') this.handler.onEvent(object, type === 'DELETED');
    }
    // A proxy that ends every watch at once must not cause a busy loop.
    if (performance.now() - opened < 1000) await sleep(this.#backOff(RETRY_MS.failing), undefined, { signal });
    else this.#failures = 0;
  }

  /** Chooses the next step, and says how long to wait before it. */
  #recover(error: unknown): number {
    if (hasStatus(error, 403) && this.#namespace === undefined && this.spec.fallbackNamespace) {
      this.#namespace = this.spec.fallbackNamespace;
      this.#step = { next: 'list' };
      return 0;
    }
    const refused = hasStatus(error, 403, 404, 405);
    const lostPlace = isResourceVersionLost(error);
    if (refused || lostPlace) this.#step = { next: 'list' };
    const lasting = !refused && this.health.state === 'failing' && this.#failures >= LASTING_FAILURES;
    this.#report(lostPlace ? { state: 'starting' } : { state: refused ? 'refused' : 'failing', error, lasting });
    return this.#backOff(refused ? RETRY_MS.refused : RETRY_MS.failing);
  }

  #backOff(most: number): number {
    return backOff(++this.#failures, { first: RETRY_MS.first, most }) * (0.75 + Math.random() / 4);
  }

  #report(health: Health): void {
    const changed = health.state !== this.health.state || isDown(health) !== isDown(this.health);
    this.health = health;
    if (changed && !this.#stopped) this.handler.onHealth(health);
  }
}

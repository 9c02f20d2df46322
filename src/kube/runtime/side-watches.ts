import { messageOf } from '../../common/errors.js';
import { hasStatus } from '../api-error.js';
import { isCurrent, type WatchHealth } from './watch-recovery.js';
import type { Watcher, WatchListener, WatchSpec } from './watcher.js';
import type { Watches } from './watches.js';

/** What is parsed in small pages is freed before it can add to the peak of memory. */
const PAGE_SIZE = 50;

export type WarnOnce = (topic: string, warning: string) => void;

interface Entry {
  readonly spec: WatchSpec;
  readonly listener: WatchListener;
  /** This is absent until the watch is started. */
  watcher?: Watcher;
  /** True from a refusal or a lasting failure until the server answers again. */
  blind?: boolean;
}

/** Holds watches that neither readiness nor healing waits for. One that is refused stays closed until `retry`. */
export class SideWatches {
  /** Set where lists are long: each then starts only once the last has ended. */
  oneAtATime = false;
  readonly #all = new Map<string, Entry>();

  /** `loss` says what goes unseen without the watch on a kind. */
  constructor(
    private readonly watches: Watches,
    private readonly warnOnce: WarnOnce,
    private readonly loss: (kind: string) => string,
    private readonly onBlindChanged?: () => void,
  ) {}

  /** The collections that should be watched, but cannot be seen. */
  get blind(): WatchSpec[] {
    return [...this.#all.values()].flatMap(({ spec, blind }) => (blind ? spec : []));
  }

  has(name: string): boolean {
    return this.#all.has(name);
  }

  isRefused(name: string): boolean {
    return this.#all.get(name)?.watcher?.health.state === 'refused';
  }

  /** After a `health` event with the state `refused` nothing more comes, so what the listener knows goes out of date. */
  open(name: string, spec: WatchSpec, listener: WatchListener): void {
    this.#all.set(name, { spec, listener });
    this.#startWaiting();
  }

  close(name: string): void {
    const { watcher, blind } = this.#all.get(name) ?? {};
    if (watcher) this.watches.close(watcher);
    this.#all.delete(name);
    if (blind) this.onBlindChanged?.();
    this.#startWaiting();
  }

  retry(): void {
    for (const [name, entry] of this.#all) if (this.isRefused(name)) entry.watcher = undefined;
    this.#startWaiting();
  }

  #startWaiting(): void {
    const entries = [...this.#all.values()];
    for (const entry of entries) {
      if (this.oneAtATime && entries.some(({ watcher }) => watcher?.health.state === 'starting')) return;
      entry.watcher ??= this.#start(entry);
    }
  }

  #noteHealth(entry: Entry, health: WatchHealth): void {
    const wasBlind = entry.blind === true;
    if (isCurrent(health)) entry.blind = false;
    else if ('error' in health && (health.state === 'refused' || health.lasting))
      entry.blind = !hasStatus(health.error, 404);
    if (wasBlind !== (entry.blind === true)) this.onBlindChanged?.();
    this.#startWaiting();
    // A kind that is gone has no objects.
    if (health.state !== 'refused' || hasStatus(health.error, 404)) return;
    const loss = this.loss(entry.spec.resource.kind);
    this.warnOnce(loss, `${loss} ${messageOf(health.error)}`);
  }

  #start(entry: Entry): Watcher {
    return this.watches.open({ ...entry.spec, optional: true, pageSize: PAGE_SIZE }, (event) => {
      if (event.type === 'health') this.#noteHealth(entry, event.health);
      entry.listener(event);
    });
  }
}

import { backOff } from '../../common/async.js';
import { timerDelay } from '../../common/units.js';

export const RETRY_MS = { first: 250, most: 30_000 } as const;

/** Urgent work that never ends must not keep other work aside for ever. */
const MAX_ASIDE_MS = 20_000;

/** Keeps places free for other groups, however many keys one group has waiting. */
export interface Fairness {
  groupOf(key: string): string;
  /** How many places the running keys of one group may take. */
  readonly most: number;
  /** How many places a key takes. The default is one. A key that needs more than `most` runs alone in its group. */
  weightOf?(key: string): number;
}

/** Runs work by key: one at a time for each key, a bounded number in all, and again with back-off if it throws. */
export class WorkQueue {
  readonly #urgent = new Set<string>();
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, { at: number; timer: NodeJS.Timeout }>();
  readonly #failures = new Map<string, number>();
  readonly #runningByGroup = new Map<string, number>();
  /** The running keys that have given up their place, each with the function that lets it go on. */
  readonly #aside = new Map<string, () => void>();
  #pumpDue = false;
  #stopped = false;

  constructor(
    private readonly concurrency: number,
    private readonly work: (key: string) => Promise<void>,
    private readonly onError: (key: string, error: unknown) => void,
    private readonly onIdle: () => void = () => undefined,
    private readonly fairness?: Fairness,
  ) {}

  /** True if no work is under way or due. A key that waits out a delay does not count. */
  get idle(): boolean {
    return this.#running.size + this.#urgent.size + this.#waiting.size === 0;
  }

  /** Urgent keys go first, so that a sweep over all releases does not delay a heal. */
  add(key: string, urgent = false): void {
    if (this.#stopped) return;
    if (urgent) this.#waiting.delete(key);
    (urgent || this.#urgent.has(key) ? this.#urgent : this.#waiting).add(key);
    if (this.#pumpDue) return;
    this.#pumpDue = true;
    // The caller may be half way through a batch of changes.
    queueMicrotask(() => {
      this.#pumpDue = false;
      this.#pump();
    });
  }

  /** Of several delays for one key, the shortest counts. One may be longer than a timer holds. */
  addAfter(key: string, delay: number): void {
    const at = performance.now() + delay;
    const set = this.#timers.get(key);
    if (this.#stopped || (set && set.at <= at)) return;
    clearTimeout(set?.timer);
    const step = timerDelay(Math.max(delay, 1));
    const fire = (): void => {
      this.#timers.delete(key);
      if (step < delay) this.addAfter(key, delay - step);
      else this.add(key);
    };
    this.#timers.set(key, { at, timer: setTimeout(fire, step) });
  }

  /**
   * Gives a running key's place to urgent keys, and resolves when they have all been started. The key's work calls
   * this before a step that can wait.
   */
  async stepAside(key: string): Promise<void> {
    if (this.#stopped || this.#urgent.size === 0 || !this.#running.has(key) || this.#aside.has(key)) return;
    const [group, weight] = this.#placesOf(key);
    await new Promise<void>((resolve) => {
      const resume = (): void => {
        clearTimeout(timer);
        this.#aside.delete(key);
        this.#count(group, weight);
        resolve();
      };
      const timer = setTimeout(resume, MAX_ASIDE_MS);
      this.#aside.set(key, resume);
      this.#count(group, -weight);
      this.#pump();
    });
  }

  /** Starts nothing more, and waits for what is running. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const { timer } of this.#timers.values()) clearTimeout(timer);
    for (const resume of this.#aside.values()) resume();
    await Promise.all(this.#running.values());
  }

  #pump(): void {
    this.#start(this.#urgent);
    for (const [key, resume] of this.#aside) {
      if (this.#isFull) break;
      if (this.#hasRoom(...this.#placesOf(key))) resume();
    }
    this.#start(this.#waiting);
  }

  #start(lane: Set<string>): void {
    for (const key of lane) {
      if (this.#stopped || this.#isFull) return;
      if (this.#running.has(key)) continue;
      const [group, weight] = this.#placesOf(key);
      if (!this.#hasRoom(group, weight)) continue;
      lane.delete(key);
      this.#count(group, weight);
      this.#running.set(key, this.#run(key, group, weight));
    }
  }

  get #isFull(): boolean {
    return this.#running.size - this.#aside.size >= this.concurrency;
  }

  #placesOf(key: string): [group: string, weight: number] {
    return [this.fairness?.groupOf(key) ?? '', this.fairness?.weightOf?.(key) ?? 1];
  }

  #hasRoom(group: string, weight: number): boolean {
    const taken = this.#runningByGroup.get(group) ?? 0;
    return !this.fairness || taken === 0 || taken + weight <= this.fairness.most;
  }

  #count(group: string, change: number): void {
    const running = (this.#runningByGroup.get(group) ?? 0) + change;
    if (running > 0) this.#runningByGroup.set(group, running);
    else this.#runningByGroup.delete(group);
  }

  async #run(key: string, group: string, weight: number): Promise<void> {
    try {
      await Promise.resolve().then(() => this.work(key));
      this.#failures.delete(key);
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      if (!this.#stopped) this.onError(key, error);
      this.addAfter(key, backOff(failures, RETRY_MS));
    }
    this.#running.delete(key);
    this.#count(group, -weight);
    this.#pump();
    if (this.idle && !this.#stopped) this.onIdle();
  }
}

/**
 * Runs one piece of work when asked, and only once for a burst of requests. A request that comes during a run brings
 * one more run after it. Work that throws is run again with back-off.
 *
 * @example
 * const status = new Debounce(writeStatus, (error) => log.warn({}, messageOf(error)));
 * // However many policies change, the status is written once, 300 ms after the first change.
 * for (const _ of changedPolicies) status.request(300);
 */
export class Debounce extends WorkQueue {
  /** `onIdle` is called after a run, unless the next one is already due. */
  constructor(work: () => void | Promise<void>, onError: (error: unknown) => void, onIdle?: () => void) {
    const run = async (): Promise<void> => work();
    super(1, run, (_, error) => onError(error), onIdle);
  }

  /** Without a delay, the work runs as soon as the caller has returned. Of several delays, the shortest counts. */
  request(delayMs?: number): void {
    if (delayMs === undefined) this.add('');
    else this.addAfter('', delayMs);
  }
}

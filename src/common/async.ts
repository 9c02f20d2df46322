import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { ensure } from './collections.js';

const STARTS = { all: 4, eachGroup: 2, slotMs: 5000 } as const;
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** Any one of these stops the work. A list, because `AbortSignal.any` leaks on long-lived signals in Node 20. */
export type Signals = readonly (AbortSignal | undefined)[];

/** Throws the reason of the first signal that has aborted. */
export function throwIfAborted(signals: Signals): void {
  for (const signal of signals) signal?.throwIfAborted();
}

/** One signal covers any number of parallel requests, and its own list of listeners is too slow for that. */
function listenersOf(signal: AbortSignal): Set<() => void> {
  return ensure(listeners, signal, () => {
    const set = new Set<() => void>();
    setMaxListeners(0, signal);
    signal.addEventListener('abort', () => {
      for (const notify of set) notify();
    });
    return set;
  });
}

/** Calls `listener` when one of the signals aborts, and returns the function that stops listening. */
export function onAbort(signals: Signals, listener: (reason: unknown) => void): () => void {
  const notify = (): void => listener(signals.find((signal) => signal?.aborted)?.reason);
  const sets = signals.filter((signal) => signal !== undefined).map(listenersOf);
  for (const set of sets) set.add(notify);
  if (signals.some((signal) => signal?.aborted)) notify();
  return () => {
    for (const set of sets) set.delete(notify);
  };
}

/** Waits for `work`, but rejects as soon as a signal aborts. The work itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signals: Signals): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signals, (reason) => {
      reject(reason);
      queueMicrotask(() => stopListening());
    });
    work.then(resolve, reject).finally(stopListening);
  });
}

/** Waits for a time, and rejects as soon as a signal aborts. */
export async function sleep(ms: number, signals: Signals): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  try {
    await unlessAborted(new Promise((resolve) => (timer = setTimeout(resolve, ms))), signals);
  } finally {
    clearTimeout(timer);
  }
}

export interface RetryOptions<T> {
  /** How many attempts to make in all. The last one's result or error is the outcome, whatever it is. */
  readonly attempts: number;
  readonly waitMs?: number | ((attempt: number) => number);
  /** Which errors are worth another attempt. The default is none. */
  on?(error: unknown): boolean;
  /** Which results are final. The default is all. */
  until?(result: T): unknown;
}

/** Runs `step` until it has a final outcome. `attempt` counts from 1. */
export async function retry<T>(
  options: RetryOptions<T>,
  step: (attempt: number, lastError: unknown) => Promise<T>,
): Promise<T> {
  const { attempts, waitMs = 0, on, until } = options;
  let lastError: unknown;
  for (let attempt = 1; ; attempt++) {
    try {
      const result = await step(attempt, lastError);
      if (attempt >= attempts || !until || until(result)) return result;
    } catch (error) {
      if (attempt >= attempts || !on?.(error)) throw error;
      lastError = error;
    }
    const wait = typeof waitMs === 'number' ? waitMs : waitMs(attempt);
    if (wait > 0) await sleep(wait, []);
  }
}

/** Returns the wait after so many failures in a row: it doubles from `first` up to `most`. */
export function backOff(failures: number, { first, most }: { readonly first: number; readonly most: number }): number {
  return Math.min(most, first * 2 ** Math.max(0, failures - 1));
}

export type FairLimit = <T>(group: string, work: () => Promise<T>) => Promise<T>;

/** Limits how much work runs at once. A group with a long backlog delays another by `eachGroup` pieces at most. */
export function fairLimit(concurrency: number, eachGroup = 1): FairLimit {
  const all = pLimit(concurrency);
  const groups = new Map<string, { readonly limit: LimitFunction; size: number }>();
  return async (name, work) => {
    const group = ensure(groups, name, () => ({ limit: pLimit(eachGroup), size: 0 }));
    group.size += 1;
    try {
      return await group.limit(() => all(work));
    } finally {
      if (--group.size === 0) groups.delete(name);
    }
  };
}

/** Limits how much work starts at once. Work that runs for long is taken to be waiting, and frees its slot. */
export function limitStarts(): <T>(work: () => Promise<T>, group?: string) => Promise<T> {
  const limit = fairLimit(STARTS.all, STARTS.eachGroup);
  return (work, group = '') =>
    new Promise((resolve) => {
      void limit(group, () => {
        const running = Promise.resolve().then(work);
        resolve(running);
        return Promise.race([running.catch(() => undefined), delay(STARTS.slotMs, undefined, { ref: false })]);
      });
    });
}

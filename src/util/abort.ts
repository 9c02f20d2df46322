import { setMaxListeners } from 'node:events';
import { ensure } from './collections.js';

/** Any one of these stops the work. A list, because `AbortSignal.any` leaks on long-lived signals in Node 20. */
export type Signals = readonly (AbortSignal | undefined)[];

export function throwIfAborted(signals: Signals): void {
  for (const signal of signals) signal?.throwIfAborted();
}

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** One signal covers any number of parallel requests. Its own list of listeners is slow for that. */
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

/** Returns the function that stops listening. */
export function onAbort(signals: Signals, listener: (reason: unknown) => void): () => void {
  const notify = (): void => listener(signals.find((signal) => signal?.aborted)?.reason);
  const sets = signals.filter((signal) => signal !== undefined).map(listenersOf);
  for (const set of sets) set.add(notify);
  if (signals.some((signal) => signal?.aborted)) notify();
  return () => {
    for (const set of sets) set.delete(notify);
  };
}

/** Stops waiting for `work`, which itself goes on. */
export function unlessAborted<T>(work: Promise<T>, signals: Signals): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signals, (reason) => {
      reject(reason);
      queueMicrotask(() => stopListening());
    });
    work.then(resolve, reject).finally(stopListening);
  });
}

export async function sleep(ms: number, signals: Signals): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  try {
    await unlessAborted(new Promise((resolve) => (timer = setTimeout(resolve, ms))), signals);
  } finally {
    clearTimeout(timer);
  }
}

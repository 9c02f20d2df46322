import { constants } from 'node:os';
import { tell } from './terminal.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Runs work that must not end between two writes. A first signal aborts `stop`, and gives the exit code that a shell
 * expects. A second ends the process at once.
 */
export async function finishingWrites<T>(
  work: (stop: AbortSignal) => Promise<T>,
): Promise<{ result: T; exitCode?: number }> {
  const stop = new AbortController();
  let exitCode: number | undefined;
  const stopListening = (): void => {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  };
  const interrupt = (signal: (typeof SIGNALS)[number]): void => {
    stopListening();
    exitCode = 128 + constants.signals[signal];
    tell('Stopping once the writes under way are finished. Press Ctrl-C again to stop at once.');
    stop.abort();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  const result = await work(stop.signal).finally(stopListening);
  return { result, exitCode };
}

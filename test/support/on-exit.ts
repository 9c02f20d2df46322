import { constants } from 'node:os';

const cleanups = new Set<() => void>();
let listening = false;

/** Runs a synchronous cleanup when this process ends, also by a signal; newest first. Returns a way to cancel it. */
export function onExit(cleanup: () => void): () => void {
  if (!listening) {
    listening = true;
    process.on('exit', () => {
      for (const pending of [...cleanups].reverse()) pending();
    });
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => process.exit(128 + constants.signals[signal]));
    }
  }
  cleanups.add(cleanup);
  return () => void cleanups.delete(cleanup);
}

import { sleep } from '../../util/abort.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';

/** A new registration takes a moment to spread, so one missed probe says little. */
const MISSES = 3;

export interface StandbyOptions {
  readonly everyMs: number;
  readonly log: Logger;
  readonly signal: AbortSignal;
  /** Whether the API server reaches the other watcher. */
  ask(): Promise<boolean>;
  onAnswer(inForce: boolean): void;
}

/** Returns once the other watcher has missed several probes in a row. A process that is killed changes no object to watch. */
export async function untilSilent({ everyMs, log, signal, ask, onAnswer }: StandbyOptions): Promise<void> {
  let warned = false;
  const unknown = (error: unknown): undefined => {
    if (!warned && !signal.aborted)
      log.warn({}, `Not ready, since the other watcher's webhook cannot be probed. ${messageOf(error)}`);
    warned = true;
    return undefined;
  };
  for (let misses = 0; misses < MISSES; ) {
    await sleep(everyMs, [signal]);
    const answered = await ask().catch(unknown);
    signal.throwIfAborted();
    onAnswer(answered === true);
    misses = answered === false ? misses + 1 : 0;
  }
}

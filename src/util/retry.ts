import { setTimeout as sleep } from 'node:timers/promises';

export interface RetryOptions<T> {
  /** In all. The last one's result or error is the outcome, whatever it is. */
  readonly attempts: number;
  readonly waitMs?: number | ((attempt: number) => number);
  /** Which errors are worth another attempt. The default is none. */
  on?(error: unknown): boolean;
  /** Which results are final. The default is all. */
  until?(result: T): unknown;
}

/** Runs `step`, which is told the number of the attempt from 1, until it has a final outcome. */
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
    if (wait > 0) await sleep(wait);
  }
}

/** Gives the wait after so many failures in a row: it doubles from `first` up to `most`. */
export function backOff(failures: number, { first, most }: { readonly first: number; readonly most: number }): number {
  return Math.min(most, first * 2 ** Math.max(0, failures - 1));
}

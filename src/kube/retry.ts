import { backOff } from '../util/delay.js';
import { ApiError, ConnectionError } from './api-error.js';

const RETRY_MS = { first: 100, most: 2000 } as const;
const MAX_RETRIES = 4;
/** Being told to wait is routine on a busy cluster, so it gets more patience than a failure. */
const MAX_THROTTLED_RETRIES = 10;
const MAX_TOTAL_WAIT_MS = 60_000;
const SLOW_ATTEMPT_MS = 4000;

/** Decides, for one request, whether and when to try again. */
export class RetryBudget {
  #failures = 0;
  #throttles = 0;
  #slowFailures = 0;
  #waitedMs = 0;

  /** `repeatable` says that sending the request twice does no harm. */
  constructor(readonly repeatable: boolean) {}

  /** How long to wait before the next attempt, or undefined to give up. */
  delayAfter(error: unknown, attemptMs: number): number | undefined {
    const used = this.#spend(error, attemptMs);
    if (used === undefined) return undefined;
    const jittered = backOff(used, RETRY_MS) * (0.5 + Math.random() / 2);
    const delay = Math.max(jittered, (error instanceof ApiError && error.retryAfterMs) || 0);
    this.#waitedMs += delay;
    return this.#waitedMs <= MAX_TOTAL_WAIT_MS ? delay : undefined;
  }

  /** Counts the failure, and gives the number of its kind so far if a retry is allowed. */
  #spend(error: unknown, attemptMs: number): number | undefined {
    if (error instanceof ApiError && error.status === 429) {
      return ++this.#throttles <= MAX_THROTTLED_RETRIES ? this.#throttles : undefined;
    }
    const failure = error instanceof ConnectionError ? error.failure : undefined;
    const slow = failure === 'stalled' || attemptMs >= SLOW_ATTEMPT_MS;
    const serverFault = error instanceof ApiError && error.status >= 500 && error.status !== 501;
    const transient = serverFault || failure === 'interrupted' || failure === 'stalled';
    // Timeouts add up: an address that swallows connections gets no second try, and other slow failures get one.
    if (failure === 'unreachable' ? slow : !(transient && this.repeatable)) return undefined;
    if (slow && ++this.#slowFailures > 1) return undefined;
    return ++this.#failures <= MAX_RETRIES ? this.#failures : undefined;
  }
}

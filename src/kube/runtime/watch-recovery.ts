import { backOff } from '../../common/async.js';
import { ConnectionError, hasStatus, isResourceVersionLost } from '../api-error.js';

/** A watch that stays open for this long works. */
export const PROVEN_MS = 1000;
/** Each expiry costs a list, so a watch has to last longer for that to be routine. */
const ROUTINE_EXPIRY_MS = 10_000;
const BROKEN_WATCHES = 3;
const LASTING_FAILURES = 5;
const RETRY_MS = { first: 100, failing: 3000, refused: 30_000 } as const;
const POLL_MS = { needed: 10_000, optional: 60_000, most: 300_000 } as const;

/**
 * `polling` means that lists work and the watch does not, so changes are seen late. `refused` is a 403 or 404, which
 * only a person can fix. `lasting` is set once a failure has repeated several times.
 */
export type WatchHealth =
  | { readonly state: 'starting' | 'open' }
  | { readonly state: 'polling' | 'failing' | 'refused'; readonly error: unknown; readonly lasting?: boolean };

/** `verify` asks the server for its present resource version, before a watch is resumed. */
export type RecoveryStep = 'list' | 'verify' | 'watch';

/** Checks whether a watch is broken and not about to open again. */
export function isDown(health: WatchHealth): boolean {
  return 'error' in health && (health.state !== 'failing' || health.lasting === true);
}

/** Checks whether what the watcher has reported is up to date, or at most as old as its last poll. */
export function isCurrent({ state }: WatchHealth): boolean {
  return state === 'open' || state === 'polling';
}

/** Returns the pause between two polls. A slow list is repeated less often, so that it takes a tenth of the time. */
export function pollDelay(listMs: number, optional = false): number {
  return jittered(Math.min(POLL_MS.most, Math.max(POLL_MS[optional ? 'optional' : 'needed'], 10 * listMs)));
}

function jittered(ms: number): number {
  return ms * (0.75 + Math.random() / 4);
}

/** Counts a watcher's failures, and decides what it does after each. */
export class Recovery {
  #failures = 0;
  /** The watches in a row that broke although the server answered in between. */
  #broken: { readonly count: number; readonly error: unknown } | undefined;

  /** Set while watches keep breaking, so that the watcher has to poll. */
  get polling(): WatchHealth | undefined {
    const broken = this.#broken;
    return broken && broken.count >= BROKEN_WATCHES ? { state: 'polling', error: broken.error } : undefined;
  }

  /** Records a watch that ended as it should. */
  succeeded(): void {
    this.#failures = 0;
    this.#broken = undefined;
  }

  /** `openMs` is how long the watch had been open. There is no `delay` if it is time to wait for the next poll. */
  failed(
    step: RecoveryStep,
    error: unknown,
    openMs: number,
    before: WatchHealth,
  ): { next: RecoveryStep; health: WatchHealth; delay?: number } {
    const refused = hasStatus(error, 403, 404, 405);
    const expired = isResourceVersionLost(error);
    const stalled = error instanceof ConnectionError && error.failure === 'stalled';
    if (step === 'watch') {
      if (openMs > (expired ? ROUTINE_EXPIRY_MS : PROVEN_MS)) this.succeeded();
      const polling = before.state === 'polling';
      // A stall has cost much time already.
      this.#broken = { count: stalled || polling ? BROKEN_WATCHES : (this.#broken?.count ?? 0) + 1, error };
      if (polling) {
        this.#failures = 0;
        return { next: 'list', health: before };
      }
    } else this.#broken = undefined;
    // A server that was away may have been restored from a backup. It then accepts the old resource version, and says nothing.
    const resumes = this.#broken?.count === 1 && !refused && !expired;
    const lasting = !refused && before.state === 'failing' && this.#failures >= LASTING_FAILURES;
    const most = refused && step !== 'watch' ? RETRY_MS.refused : RETRY_MS.failing;
    return {
      next: resumes ? 'verify' : 'list',
      health: expired ? { state: 'starting' } : { state: refused ? 'refused' : 'failing', error, lasting },
      delay: jittered(backOff(++this.#failures, { first: RETRY_MS.first, most })),
    };
  }
}

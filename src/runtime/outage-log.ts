import { ConnectionError, hasStatus, isUnanswered } from '../kube/api-error.js';
import { messageOf } from '../util/errors.js';
import type { Logger } from '../util/logger.js';

/** This is longer than a watch waits between two tries, so one that is still down by then has a problem of its own. */
const STRAGGLE_MS = 45_000;

/** Says whether an error is of a sort that hits every watch on a cluster at once. */
function isShared(error: unknown): boolean {
  return isUnanswered(error) || hasStatus(error, 401, 429);
}

/** Gives an error's message. Advice to try again, which is its last sentence and is meant for a command's user, is left out. */
export function causeOf(error: unknown): string {
  const passes =
    error instanceof ConnectionError ? error.failure !== 'untrusted' : hasStatus(error, 429, 502, 503, 504);
  return passes ? messageOf(error).replace(/^(.*\.) [A-Z].*$/s, '$1') : messageOf(error);
}

/** Logs one line when the watches on a cluster go down together, and one when they are back. */
export class OutageLog<Watch> {
  readonly #down = new Set<Watch>();
  #anyReturned = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly log: Logger,
    private readonly server: string,
    /** Called for a watch that stays down while others work. It is then no longer part of the outage. */
    private readonly onStraggler: (watch: Watch) => void,
  ) {}

  /** Takes a watch's failure, and says whether it is part of an outage and so needs no line of its own. */
  failed(watch: Watch, error: unknown): boolean {
    // A server that is starting also answers with 403 and 404.
    if (!isShared(error)) return this.#down.has(watch);
    if (this.#down.size === 0) {
      this.#anyReturned = false;
      this.log.warn(
        { server: this.server },
        `Watching the cluster is interrupted. ${causeOf(error)} Keelson keeps trying and then catches up, so look into it only if it lasts.`,
      );
    }
    this.#down.add(watch);
    return true;
  }

  /** Takes a watch that works again or has been closed. */
  leave(watch: Watch, works: boolean): void {
    if (!this.#down.delete(watch)) return;
    this.#anyReturned ||= works;
    if (this.#down.size > 0) return;
    this.#stopTimer();
    if (this.#anyReturned) this.log.info({ server: this.server }, 'The cluster is watched again.');
  }

  /** Takes whether any watch is open. While one is, the others have a limited time to follow. */
  noteOpen(anyOpen: boolean): void {
    if (!anyOpen || this.#down.size === 0) this.#stopTimer();
    else this.#timer ??= setTimeout(() => this.#giveUp(), STRAGGLE_MS).unref();
  }

  /** Forgets the outage without a word. */
  stop(): void {
    this.#down.clear();
    this.#stopTimer();
  }

  #giveUp(): void {
    for (const watch of this.#down) {
      this.leave(watch, false);
      this.onStraggler(watch);
    }
  }

  #stopTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

import { type FairLimit, fairLimit } from '../runtime/fair-limit.js';
import { collectGarbageIfDue } from '../runtime/garbage.js';
import { unlessAborted } from '../util/abort.js';

const AT_ONCE = { all: 2, eachNamespace: 1 } as const;

export function limitLargeDownloads(): FairLimit {
  return fairLimit(AT_ONCE.all, AT_ONCE.eachNamespace);
}

/** One fetch's turn to hold a large download in memory. */
export class LargeDownload {
  #end: (() => void) | undefined;

  constructor(
    private readonly limit: FairLimit,
    private readonly namespace: string,
    private readonly signal: AbortSignal,
  ) {}

  /** A turn that it still has ends first, since it would wait for itself. */
  async takeTurn(): Promise<void> {
    this.endTurn();
    this.signal.throwIfAborted();
    const ended = new Promise<void>((resolve) => {
      this.#end = resolve;
    });
    const begun = new Promise<void>((begin) => {
      void this.limit(this.namespace, () => {
        begin();
        return ended;
      });
    });
    await unlessAborted(begun, [this.signal]);
    // The download of the turn before is garbage by now.
    await collectGarbageIfDue();
  }

  endTurn(): void {
    this.#end?.();
  }
}

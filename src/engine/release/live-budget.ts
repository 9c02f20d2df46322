import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import { roughWeight } from '../../manifest/weight.js';

const MIB = 1 << 20;
const SMALL_OBJECT_BYTES = 64 << 10;
/** Checking an object of this size leaves megabytes of garbage. */
export const LARGE_OBJECT_BYTES = 256 << 10;

/** Gives the memory back to the budget. Call it at most once. */
export type FreeMemory = () => void;

/**
 * Bounds the memory of live objects that are kept for later. Anyone can make those large, so a namespace gets a third.
 * Small objects count only towards that share, so that a fleet of many namespaces is still read in a few lists.
 */
export class LiveBudget {
  readonly #shares = new Map<string | undefined, number>();
  #large = 0;

  constructor(private readonly total = 96 * MIB) {}

  /** Undefined, with nothing taken, if there is no room. */
  take(namespace: string | undefined, bytes: number): FreeMemory | undefined {
    const large = bytes > SMALL_OBJECT_BYTES ? bytes : 0;
    if (this.#shareOf(namespace) + bytes > this.total / 3 || this.#large + large > this.total) return undefined;
    this.#add(namespace, bytes, large);
    return () => this.#add(namespace, -bytes, -large);
  }

  /** For an object that is kept as long as this budget is. */
  admits(object: JsonObject): boolean {
    return this.take(refOf(object).namespace, roughWeight(object)) !== undefined;
  }

  #shareOf(namespace: string | undefined): number {
    return this.#shares.get(namespace) ?? 0;
  }

  #add(namespace: string | undefined, bytes: number, large: number): void {
    const share = this.#shareOf(namespace) + bytes;
    if (share > 0) this.#shares.set(namespace, share);
    else this.#shares.delete(namespace);
    this.#large += large;
  }
}

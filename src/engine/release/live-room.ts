import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';

const MIB = 1 << 20;
const SMALL_OBJECT_BYTES = 64 << 10;
/** Checking an object of this size leaves megabytes of garbage. */
export const LARGE_OBJECT_BYTES = 256 << 10;
/** What V8 takes for a value with its key, on average over the objects of Kubernetes. */
const VALUE_BYTES = 48;
/** The usual names of fields are stored once for all objects. */
const SHARED_KEY_LENGTH = 32;
const WIDE = /[\u0100-\uffff]/;
const LONG_TEXT = 256;

/** Estimates the memory that parsed JSON takes. It is quick enough for every object of a list, and safe at any depth. */
export function roughWeight(root: unknown): number {
  let bytes = 0;
  const pending = [root];
  while (pending.length > 0) {
    const value = pending.pop();
    bytes += VALUE_BYTES;
    if (typeof value === 'string') bytes += value.length * (value.length > LONG_TEXT && WIDE.test(value) ? 2 : 1);
    else if (Array.isArray(value)) for (const item of value) pending.push(item);
    else if (typeof value === 'object' && value !== null)
      for (const key in value) {
        if (key.length > SHARED_KEY_LENGTH) bytes += key.length;
        pending.push(Reflect.get(value, key));
      }
  }
  return bytes;
}

/** Gives the room back. Call it at most once. */
export type Vacate = () => void;

/**
 * Bounds the memory of live objects that are kept for later. Anyone can make those large, so a namespace gets a third.
 * Small objects count only towards that share, so that a fleet of many namespaces is still read in a few lists.
 */
export class LiveRoom {
  readonly #shares = new Map<string | undefined, number>();
  #large = 0;

  constructor(private readonly total = 96 * MIB) {}

  /** Undefined, with nothing taken, if there is no room. */
  take(namespace: string | undefined, bytes: number): Vacate | undefined {
    const large = bytes > SMALL_OBJECT_BYTES ? bytes : 0;
    if (this.#shareOf(namespace) + bytes > this.total / 3 || this.#large + large > this.total) return undefined;
    this.#add(namespace, bytes, large);
    return () => this.#add(namespace, -bytes, -large);
  }

  /** For an object that is kept as long as this room is. */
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

import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';

const MIB = 1 << 20;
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

/** Bounds the memory of live objects that are kept for later. Anyone can make those large, so a namespace gets a third. */
export class LiveRoom {
  readonly #shares = new Map<string | undefined, number>();
  #used = 0;

  constructor(private readonly total = 96 * MIB) {}

  /** Undefined, with nothing taken, if there is no room. */
  take(namespace: string | undefined, bytes: number): Vacate | undefined {
    const inUse = this.#shares.get(namespace) ?? 0;
    if (inUse + bytes > this.total / 3 || this.#used + bytes > this.total) return undefined;
    const add = (change: number): void => {
      const share = (this.#shares.get(namespace) ?? 0) + change;
      if (share > 0) this.#shares.set(namespace, share);
      else this.#shares.delete(namespace);
      this.#used += change;
    };
    add(bytes);
    return () => add(-bytes);
  }

  /** For an object that is kept as long as this room is. */
  admits(object: JsonObject): boolean {
    return this.take(refOf(object).namespace, roughWeight(object)) !== undefined;
  }
}

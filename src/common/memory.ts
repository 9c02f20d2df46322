import { getHeapStatistics } from 'node:v8';
import { constants, gunzipSync } from 'node:zlib';
import { entriesOf, equal, field, isObject, type Json } from './json.js';

// What V8 takes for each of these, in bytes, on 64 bits.
const SLOT = 8;
const STRING = 24;
const CONTAINER = 56;
const HIDDEN_CLASS = 128;
/** The usual fields of Kubernetes have their hidden classes already. */
const SHARED_KEYS = 200;
const WIDE = /[\u0100-\uffff]/;
const SMALL_INDEX = /^\d{1,4}$/;
/** What V8 takes for a scalar with its key, on average over the objects of Kubernetes. */
const VALUE_BYTES = 48;
/** The usual names of fields are stored once for all objects. */
const SHARED_KEY_LENGTH = 32;
const LONG_TEXT = 256;
const MIB = 1 << 20;
/** Below this much memory, V8 collects garbage often enough by itself. */
const FROM_BYTES = 128 * MIB;
const GROWTH = { least: 48 * MIB, share: 0.25 } as const;

/** Estimates the memory of a string, which is two bytes a character as soon as one lies beyond Latin-1. */
export function weightOfText(text: string): number {
  return STRING + text.length * (WIDE.test(text) ? 2 : 1);
}

/** Estimates the gaps in an object with small integer keys. V8 keeps it as an array, so `{1000: x}` takes 12 kB. */
export function weightOfGaps(keys: readonly string[]): number {
  // Integer keys come first, in order.
  if (!SMALL_INDEX.test(keys[0] ?? '') || Number(keys[0]) > 1024) return 0;
  return 1.5 * SLOT * Math.min(5000, Number(keys.findLast((key) => SMALL_INDEX.test(key))));
}

/** Estimates the memory that parsed JSON takes. Objects with the same keys share those, so it counts them once. */
export class Weigher {
  readonly #seenKeys = new Set<string>();
  #sharedKeys = SHARED_KEYS;

  /** The parts that `value` shares with `known`, in the same place, weigh nothing. */
  weigh(value: Json | undefined, known?: Json): number {
    if (value === known) return SLOT;
    if (typeof value === 'string') return SLOT + weightOfText(value);
    if (Array.isArray(value)) {
      const items = Array.isArray(known) ? known : [];
      return value.reduce<number>((sum, item, i) => sum + this.weigh(item, items[i]), CONTAINER);
    }
    if (!isObject(value)) return 2 * SLOT;
    const keys = Object.keys(value);
    let weight = CONTAINER + weightOfGaps(keys) + this.#weighKeys(keys);
    for (const key of keys) weight += this.weigh(value[key], field(known, key));
    return weight;
  }

  #weighKeys(keys: readonly string[]): number {
    const joined = keys.join();
    // An object with many keys is a hash table, which shares nothing but their text.
    const table = keys.length >= 128 ? keys.length * 6 * SLOT : 0;
    if (this.#seenKeys.has(joined)) return table;
    this.#seenKeys.add(joined);
    const shared = Math.min(this.#sharedKeys, keys.length);
    this.#sharedKeys -= shared;
    return table + weightOfText(joined) + (keys.length - shared) * (table > 0 ? STRING : HIDDEN_CLASS);
  }
}

/** Estimates memory more roughly than a `Weigher`, but quickly enough for each object of a list, and at any depth. */
export function roughWeight(root: unknown): number {
  let bytes = 0;
  const pending = [root];
  while (pending.length > 0) {
    const value = pending.pop();
    bytes += typeof value === 'object' && value !== null ? SLOT + CONTAINER : VALUE_BYTES;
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

/** Rebuilds `value` from the parts of `known` wherever they are equal, so that many near copies cost little memory. */
export function withSharedParts(known: Json | undefined, value: Json): Json {
  if (known !== undefined && equal(known, value)) return known;
  // A parser's string is a slice that keeps its whole document alive.
  if (typeof value === 'string') return structuredClone(value);
  if (Array.isArray(value))
    return value.map((item, i) => withSharedParts(Array.isArray(known) ? known[i] : undefined, item));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    entriesOf(value).map(([name, inner]) => [name, withSharedParts(field(known, name), inner)]),
  );
}

/** A number of bytes that can be taken once. A share of a quota draws on both its own limit and the whole. */
export class Quota {
  #left: number;

  constructor(
    bytes: number,
    private readonly whole?: Quota,
  ) {
    this.#left = bytes;
  }

  get left(): number {
    return Math.min(this.#left, this.whole?.left ?? this.#left);
  }

  /** Takes the bytes if that many are left, and returns whether it did. */
  take(bytes: number): boolean {
    if (bytes > this.left) return false;
    this.#left -= bytes;
    this.whole?.take(bytes);
    return true;
  }
}

/** Inflates gzip data, or returns undefined if the result would pass `maxBytes`. It throws if the data is damaged. */
export function inflateAtMost(packed: Buffer, maxBytes: number): Buffer | undefined {
  // The trailer gives the size, unless it is forged. One chunk of that size saves a second copy of the whole.
  const stated = packed.readUInt32LE(packed.length - 4);
  const chunkSize = Math.max(constants.Z_DEFAULT_CHUNK, stated <= maxBytes ? stated + 1 : 0);
  try {
    return gunzipSync(packed, { maxOutputLength: maxBytes, chunkSize });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

let afterLast = 0;

/** `process.memoryUsage` would also ask the system for the resident size, which is slow. */
function inUse(): number {
  const { used_heap_size: heap, external_memory: external } = getHeapStatistics();
  return heap + external;
}

/**
 * Collects garbage between two steps that may each leave hundreds of megabytes. V8 lets the heap grow to four times
 * what is in use before it collects, and never finishes collecting while such steps follow one another.
 */
export async function collectGarbageIfDue(): Promise<void> {
  const now = inUse();
  afterLast = Math.min(afterLast, now);
  if (now < FROM_BYTES || now - afterLast < Math.max(GROWTH.least, afterLast * GROWTH.share)) return;
  // Only `watch` starts with --expose-gc. The inspector needs no flag, but takes twice as long.
  if (globalThis.gc) globalThis.gc();
  else await collectThroughInspector();
  afterLast = inUse();
}

/** The session stays inside the process, and opens no port. */
async function collectThroughInspector(): Promise<void> {
  try {
    const session = new (await import('node:inspector/promises')).Session();
    session.connect();
    await session.post('HeapProfiler.collectGarbage').finally(() => session.disconnect());
  } catch {
    // A Node that has no inspector, or forbids it, collects at its own pace.
  }
}

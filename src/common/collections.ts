/** Sorts items into groups by their key, and keeps their order. */
export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Returns the value that a map has for a key, after making and storing one if it has none. */
export function ensure<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}

/** Adds an amount to the count for a key, and forgets a key whose count falls to zero. */
export function addToCount<K>(counts: Map<K, number>, key: K, amount: number): void {
  const count = (counts.get(key) ?? 0) + amount;
  if (count > 0) counts.set(key, count);
  else counts.delete(key);
}

/**
 * Loads the value for a key once, and shares it between callers, including those that come during the load. A load
 * is forgotten if it fails, or if `keep` refuses its result, so that the next caller loads again.
 */
export function ensureLoaded<K, V>(
  map: Map<K, V>,
  key: K,
  load: () => V,
  keep: (result: Awaited<V>) => boolean = () => true,
): V {
  return ensure(map, key, () => {
    const loading = load();
    // The map may have been cleared meanwhile, and then a newer load has to stay.
    const forget = (): boolean => map.get(key) === loading && map.delete(key);
    if (loading instanceof Promise) loading.then((result) => keep(result) || forget(), forget);
    return loading;
  });
}

/** Makes one value when it is first needed, as `ensureLoaded` does. Schemas are made so, since they slow each start. */
export function onFirstUse<V>(make: () => V): () => V {
  const slot = new Map<null, V>();
  return () => ensureLoaded(slot, null, make);
}

/** Calls `call` for every item, even if it throws for some, and then throws the first error. */
export function callEach<T>(items: Iterable<T>, call: (item: T) => void): void {
  let failure: { readonly error: unknown } | undefined;
  for (const item of items) {
    try {
      call(item);
    } catch (error) {
      failure ??= { error };
    }
  }
  if (failure) throw failure.error;
}

/** A cache that keeps the most recently used values up to a total size, and always the very last one. */
export class LruCache<Value> {
  readonly #kept = new Map<symbol, { readonly value: Value; readonly size: number }>();
  #size = 0;

  constructor(private readonly maxSize: number) {}

  /** Returns the value for a key. It evicts old values before it makes a new one, to keep the peak of memory low. */
  ensure(key: symbol, size: number, make: () => Value): Value {
    const known = this.#kept.get(key);
    this.delete(key);
    for (const oldest of this.#kept.keys()) {
      if (this.#size + size <= this.maxSize) break;
      this.delete(oldest);
    }
    const value = known ? known.value : make();
    this.#kept.set(key, { value, size });
    this.#size += size;
    return value;
  }

  delete(key: symbol): void {
    this.#size -= this.#kept.get(key)?.size ?? 0;
    this.#kept.delete(key);
  }
}

/** Adds up an amount for each item. `true` counts as one. */
export function sum<Item>(items: readonly Item[], amountOf: (item: Item) => number | boolean): number {
  return items.reduce((total, item) => total + Number(amountOf(item)), 0);
}

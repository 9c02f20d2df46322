export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, [T, ...T[]]> {
  const groups = new Map<K, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function ensure<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}

/** Shares one load between callers. A failed load is forgotten, so that the next caller tries again. */
export function ensureLoaded<K, V>(map: Map<K, Promise<V>>, key: K, load: () => Promise<V>): Promise<V> {
  return ensure(map, key, () =>
    load().catch((error: unknown) => {
      map.delete(key);
      throw error;
    }),
  );
}

/** `ensureLoaded` for a single value. */
export function lazy<V>(load: () => Promise<V>): () => Promise<V> {
  const slot = new Map<null, Promise<V>>();
  return () => ensureLoaded(slot, null, load);
}

/** Makes a value when it is first needed. Schemas that `diff` seldom needs are made so, since they slow each start. */
export function onFirstUse<V>(make: () => V): () => V {
  let value: V | undefined;
  return () => {
    value ??= make();
    return value;
  };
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

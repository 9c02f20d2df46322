/** Keeps the values that were used last, up to a total size, and always the very last. */
export class RecentValues<Value> {
  readonly #kept = new Map<symbol, { readonly value: Value; readonly size: number }>();
  #size = 0;

  constructor(private readonly maxSize: number) {}

  /** Makes room before it makes a value. */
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

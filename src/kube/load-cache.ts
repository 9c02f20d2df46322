/** Loads each key once, for all callers. Failures and absences are shared while in flight, but not remembered. */
export class LoadCache<T> {
  readonly #loads = new Map<string, Promise<T | undefined>>();
  readonly #values = new Map<string, T>();

  /** The value of a load that has already finished. */
  peek(key: string): T | undefined {
    return this.#values.get(key);
  }

  get(key: string, load: () => Promise<T | undefined>): Promise<T | undefined> {
    const known = this.#values.get(key);
    return known === undefined ? this.refresh(key, load) : Promise.resolve(known);
  }

  /** Loads again, or joins the load that is under way. */
  refresh(key: string, load: () => Promise<T | undefined>): Promise<T | undefined> {
    const running = this.#loads.get(key);
    if (running) return running;
    // A load that was forgotten meanwhile may be stale, so it stores nothing.
    const isCurrent = (): boolean => this.#loads.get(key) === started;
    const started: Promise<T | undefined> = load()
      .then((value) => {
        if (isCurrent() && value === undefined) this.#values.delete(key);
        if (isCurrent() && value !== undefined) this.#values.set(key, value);
        return value;
      })
      .finally(() => isCurrent() && this.#loads.delete(key));
    this.#loads.set(key, started);
    return started;
  }

  /** Forgets one key, or all. */
  forget(key?: string): void {
    for (const map of [this.#loads, this.#values]) {
      if (key === undefined) map.clear();
      else map.delete(key);
    }
  }
}

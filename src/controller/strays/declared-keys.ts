import type { DeclaredObject, Release } from '../../engine/release/release.js';

/** Which objects the guarded releases declare. */
export class DeclaredKeys {
  readonly #counts = new Map<string, number>();

  has(key: string): boolean {
    return this.#counts.has(key);
  }

  /** Gives the objects that no release declares any more. */
  replace(before: Release | undefined, now: Release | undefined): DeclaredObject[] {
    for (const { key } of now?.objects ?? []) this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
    for (const { key } of before?.objects ?? []) {
      const left = (this.#counts.get(key) ?? 0) - 1;
      if (left > 0) this.#counts.set(key, left);
      else this.#counts.delete(key);
    }
    return before?.objects.filter(({ key }) => !this.has(key)) ?? [];
  }
}

const MOST = { texts: 1000, characters: 256 << 10, length: 16 << 10 } as const;
const TEXT_BYTES = 64;

/** A set that forgets its oldest texts. A watch runs for long, and whoever edits an object chooses what it learns. */
export class RecentTexts {
  readonly #texts = new Set<string>();
  #characters = 0;

  get all(): string[] {
    return [...this.#texts];
  }

  get weight(): number {
    return this.#characters + this.#texts.size * TEXT_BYTES;
  }

  has(text: string): boolean {
    return this.#texts.has(text);
  }

  /** Says whether the text is new. */
  add(text: string): boolean {
    if (text === '' || text.length > MOST.length || this.#texts.has(text)) return false;
    // A slice would keep the whole file that it was cut from in memory.
    this.#texts.add(structuredClone(text));
    this.#characters += text.length;
    for (const oldest of this.#texts) {
      if (this.#texts.size <= MOST.texts && this.#characters <= MOST.characters) break;
      this.#texts.delete(oldest);
      this.#characters -= oldest.length;
    }
    return true;
  }
}

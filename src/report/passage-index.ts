import { randomInt } from 'node:crypto';
import type { Passage } from './secret-forms.js';

/** A passage is indexed in blocks of this size, so every run of twice the size holds a whole one. */
export const BLOCK = 8;
/** Bounds the work on text that repeats itself. */
const MAX_PLACES = 16;
/** Unknown to whoever writes a Secret, who could otherwise put all its blocks into one chain. */
const SEED = randomInt(2 ** 31);

type Place = Passage & { readonly offset: number };

/** Finds the blocks of passages. It is a hash table of integers, since a map of strings takes 40 times their text. */
export class PassageIndex {
  /** By hash, the latest block. Blocks count from 1, and 0 ends a chain. */
  readonly #latest: Uint32Array;
  /** By block: the one before it in its chain, its passage, and where in that it starts. */
  readonly #previous: Uint32Array;
  readonly #passage: Uint32Array;
  readonly #offset: Uint32Array;
  #count = 0;

  constructor(private readonly passages: readonly Passage[]) {
    const size = passages.reduce((sum, { text }) => sum + Math.floor(text.length / BLOCK), 1);
    this.#latest = new Uint32Array(size);
    this.#previous = new Uint32Array(size);
    this.#passage = new Uint32Array(size);
    this.#offset = new Uint32Array(size);
    for (const [index, { text }] of passages.entries())
      for (let offset = 0; offset + BLOCK <= text.length; offset += BLOCK) this.#add(index, text, offset);
  }

  get isEmpty(): boolean {
    return this.#count === 0;
  }

  /** Where the passages have the block that starts at this place of `text`. */
  placesOf(text: string, at: number): Place[] {
    const places: Place[] = [];
    for (let block = this.#latest[this.#hash(text, at)]; block; block = this.#previous[block]) {
      const [passage, offset = 0] = [this.passages[this.#passage[block] ?? 0], this.#offset[block]];
      if (passage?.text.startsWith(text.slice(at, at + BLOCK), offset))
        places.push({ text: passage.text, least: passage.least, offset });
    }
    return places;
  }

  #add(passage: number, text: string, offset: number): void {
    if (this.placesOf(text, offset).length >= MAX_PLACES) return;
    const [block, hash] = [++this.#count, this.#hash(text, offset)];
    this.#previous[block] = this.#latest[hash] ?? 0;
    this.#latest[hash] = block;
    this.#passage[block] = passage;
    this.#offset[block] = offset;
  }

  /** FNV-1a. */
  #hash(text: string, at: number): number {
    let hash = SEED;
    for (let i = at; i < at + BLOCK; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return (hash >>> 1) % this.#latest.length;
  }
}

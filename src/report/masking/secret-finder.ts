// Finds known Secret values in a text, and hides parts of a text while the rest stays readable.

import { randomInt } from 'node:crypto';
import { type Literal, MIN_EMBEDDED, type Passage, type SecretForms } from './secret-forms.js';

export const HIDDEN = '(hidden)';
/** Ends a line that differs from the release's only in what is hidden. */
const CHANGED = ' (changed)';
const MAX_INDEXED = 256;
/** What indenting, wrapping and escaping put between the characters of a value. */
const LAYOUT = /(?:\s|\\+[nrt]?)+/g;

/** A passage is indexed in blocks of this size, so every run of twice the size holds a whole one. */
export const BLOCK = 8;
/** Bounds the work on text that repeats itself. */
const MAX_PLACES = 16;
/** Unknown to whoever writes a Secret, who could otherwise put all its blocks into one chain. */
const SEED = randomInt(2 ** 31);

type Place = Passage & { readonly offset: number };

export type Span = readonly [from: number, to: number];

/** Finds known Secret values in text. */
export class SecretFinder {
  /** Whether each literal is common. */
  readonly #literals = new Map<string, boolean>();
  /** The lengths of the literals, by how they begin. A large file has too many lines to search for one by one. */
  readonly #lengths = new Map<string, number[]>();
  readonly #long = new Set<string>();
  readonly #passages: PassageIndex;

  constructor(forms: Iterable<SecretForms>) {
    const bare: Passage[] = [];
    for (const { literals, passages } of forms) {
      for (const literal of literals) this.#addLiteral(literal);
      for (const passage of passages) bare.push(withoutLayout(passage));
    }
    this.#passages = new PassageIndex(bare);
  }

  /** The values that are too short to be looked for inside other text. */
  get short(): string[] {
    return [...this.#literals.keys()].filter(({ length }) => length < MIN_EMBEDDED);
  }

  /** Finds the known values in a text. In a name or an image, common words do not count. The spans may overlap. */
  spansIn(text: string, isName: boolean): Span[] {
    const spans = this.#passagesIn(text);
    const counts = (part: string): boolean => this.#literals.has(part) && !(isName && this.#literals.get(part));
    if (counts(text)) spans.push([0, text.length]);
    for (const literal of this.#long)
      if (counts(literal)) for (const span of occurrences(text, literal)) spans.push(span);
    for (let at = 0; this.#lengths.size > 0 && at + MIN_EMBEDDED <= text.length; at++) {
      for (const length of this.#lengths.get(text.slice(at, at + MIN_EMBEDDED)) ?? [])
        if (at + length <= text.length && counts(text.slice(at, at + length))) spans.push([at, at + length]);
    }
    return spans;
  }

  #addLiteral({ text, common }: Literal): void {
    this.#literals.set(text, common && this.#literals.get(text) !== false);
    if (text.length > MAX_INDEXED) this.#long.add(text);
    else if (text.length >= MIN_EMBEDDED) {
      const start = text.slice(0, MIN_EMBEDDED);
      const lengths = this.#lengths.get(start) ?? [];
      if (!lengths.includes(text.length)) this.#lengths.set(start, lengths.concat(text.length));
    }
  }

  #passagesIn(original: string): Span[] {
    if (this.#passages.isEmpty) return [];
    const text = original.replace(LAYOUT, '');
    const found: Span[] = [];
    for (let at = 0; at + BLOCK <= text.length; at++) {
      let end = 0;
      for (const { text: secret, least, offset } of this.#passages.placesOf(text, at)) {
        const shift = offset - at;
        let [from, to] = [at, at + BLOCK];
        while (from > 0 && text[from - 1] === secret[from - 1 + shift]) from--;
        while (to < text.length && text[to] === secret[to + shift]) to++;
        if (to - from < least) continue;
        found.push([from, to]);
        end = Math.max(end, to);
      }
      at = Math.max(at, end - BLOCK);
    }
    if (found.length === 0) return [];
    const places = placesOutsideLayout(original);
    return found.map(([from, to]) => [places[from] ?? 0, (places[to - 1] ?? 0) + 1]);
  }
}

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

  /** Returns where the passages have the block that starts at this place of `text`. */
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

function withoutLayout(passage: Passage): Passage {
  const text = passage.text.replace(LAYOUT, '');
  return { text, least: Math.min(passage.least, text.length) };
}

function occurrences(text: string, part: string): Span[] {
  const spans: Span[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length))
    spans.push([at, at + part.length]);
  return spans;
}

/** Returns the original position of each character that is left when the layout is taken out. */
function placesOutsideLayout(text: string): number[] {
  const places: number[] = [];
  let at = 0;
  for (const { index, 0: gap } of text.matchAll(LAYOUT)) {
    while (at < index) places.push(at++);
    at += gap.length;
  }
  while (at < text.length) places.push(at++);
  return places;
}

/** Hides these spans. It keeps every line break and indent, so that masked texts can still be compared line by line. */
export function withoutSpans(text: string, spans: readonly Span[]): string {
  if (spans.length === 0) return text;
  const merged: [number, number][] = [];
  for (const [from, to] of [...spans, ...occurrences(text, HIDDEN)].sort(([one], [other]) => one - other)) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else merged.push([from, to]);
  }
  const pieces = merged.map(
    ([from, to], index) =>
      text.slice(merged[index - 1]?.[1] ?? 0, from) + text.slice(from, to).replace(/\S[^\r\n]*/g, HIDDEN),
  );
  return pieces.join('') + text.slice(merged.at(-1)?.[1]);
}

/** Hides each of these where it is not part of a longer word. */
export function withoutWords(text: string, words: readonly string[]): string {
  const isLetter = (at: number): boolean => /[A-Za-z0-9]/.test(text[at] ?? '');
  const spans = words.filter((word) => word.trim()).flatMap((word) => occurrences(text, word));
  return withoutSpans(
    text,
    spans.filter(([from, to]) => !isLetter(from - 1) && !isLetter(to)),
  );
}

/** Hides each of these where it stands in quotes. */
export function withoutQuoted(text: string, values: readonly string[]): string {
  // Quotes cannot be paired from left to right: the gap between two quoted words looks like a third.
  return values
    .flatMap((value) => [`\\"${value}\\"`, `"${value}"`, `'${value}'`])
    .reduce((masked, quoted) => masked.replaceAll(quoted, HIDDEN), text);
}

/** Masks two versions of a file so that exactly the lines that differed still do. */
export function maskVersions(
  expected: string,
  actual: string,
  mask: (text: string) => string,
): { expected: string; actual: string } {
  const [before, after] = [expected.split('\n'), actual.split('\n')];
  const [maskedExpected, maskedActual] = [mask(expected), mask(actual)];
  const [declared, declaredMasked] = [new Set(before), new Set(maskedExpected.split('\n'))];
  const isConcealed = (masked: string, index: number): boolean =>
    maskedExpected === maskedActual
      ? before[index] !== after[index]
      : declaredMasked.has(masked) && !declared.has(after[index] ?? '');
  const lines = maskedActual
    .split('\n')
    .map((line, index) => (isConcealed(line, index) ? line.replace(/\r?$/, `${CHANGED}$&`) : line));
  return { expected: maskedExpected, actual: lines.join('\n') };
}

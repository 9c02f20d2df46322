import { BLOCK, PassageIndex } from './passage-index.js';
import { type Literal, MIN_EMBEDDED, type Passage, type SecretForms } from './secret-forms.js';

export type Span = readonly [from: number, to: number];

const MAX_INDEXED = 256;
/** What indenting, wrapping and escaping put between the characters of a value. */
const LAYOUT = /(?:\s|\\+[nrt]?)+/g;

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

  /** In a name or an image, common words do not count. The spans may overlap. */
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

function withoutLayout(passage: Passage): Passage {
  const text = passage.text.replace(LAYOUT, '');
  return { text, least: Math.min(passage.least, text.length) };
}

export function occurrences(text: string, part: string): Span[] {
  const spans: Span[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length))
    spans.push([at, at + part.length]);
  return spans;
}

/** Where each character stands that is left when the layout is taken out. */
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

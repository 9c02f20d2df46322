// Takes parts out of a text, and keeps the rest readable. Pure.
import { occurrences, type Span } from './secret-finder.js';

export const HIDDEN = '(hidden)';
/** Ends a line that differs from the release's only in what is hidden. */
const CHANGED = ' (changed)';

/** Keeps every line break and indent, so that masked texts can still be compared line by line. */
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

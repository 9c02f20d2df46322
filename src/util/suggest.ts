import { closest, distance } from 'fastest-levenshtein';

/** ` Did you mean "x"?` for the candidate that `word` looks like a slip for, or nothing. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  if (candidates.length === 0) return '';
  const best = candidates.find((other) => other.toLowerCase() === word.toLowerCase()) ?? closest(word, candidates);
  const near = distance(word.toLowerCase(), best.toLowerCase()) <= Math.max(2, best.length / 3);
  return near ? ` Did you mean "${best}"?` : '';
}

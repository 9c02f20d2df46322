import { diffArrays } from 'diff';

export interface Piece {
  readonly text: string;
  readonly changed: boolean;
}

/** Past this many changed words a diff is slow, and its marks are only noise. */
const MAX_EDITS = 60;

const wordsOf = (line: string): string[] => line.match(/[\p{L}\p{N}\p{M}]+|./gsu) ?? [];

/** Leaves out what both begin and end with, unless that is so little that it is chance, as in `true` and `false`. */
function narrowed(was: string, is: string): [Piece[], Piece[]] {
  const [one, other] = [[...was], [...is]];
  const most = Math.min(one.length, other.length);
  let [head, tail] = [0, 0];
  while (head < most && one[head] === other[head]) head++;
  while (head + tail < most && one.at(-1 - tail) === other.at(-1 - tail)) tail++;
  if ((head + tail) * 3 < most) [head, tail] = [0, 0];
  const split = (all: string[]): Piece[] => [
    { text: all.slice(0, head).join(''), changed: false },
    { text: all.slice(head, all.length - tail).join(''), changed: true },
    { text: all.slice(all.length - tail).join(''), changed: false },
  ];
  return [split(one), split(other)];
}

/** Each of two lines, in pieces. Words are compared first, since letters in common by chance would scatter the marks. */
export function changedCharacters(was: string, is: string): [Piece[], Piece[]] {
  const parts = diffArrays(wordsOf(was), wordsOf(is), { maxEditLength: MAX_EDITS });
  if (!parts) return narrowed(was, is);
  const [left, right]: [Piece[], Piece[]] = [[], []];
  let [gone, come] = ['', ''];
  const flush = (same: string): void => {
    const [one, other] = narrowed(gone, come);
    left.push(...one, { text: same, changed: false });
    right.push(...other, { text: same, changed: false });
    [gone, come] = ['', ''];
  };
  for (const { added, removed, value } of parts) {
    if (removed) gone += value.join('');
    else if (added) come += value.join('');
    else flush(value.join(''));
  }
  flush('');
  return [left, right];
}

/** Node fires a timer at once if its delay does not fit in 32 bits. */
export function timerDelay(milliseconds: number): number {
  return Math.min(milliseconds, 2 ** 31 - 1);
}

/** The wait after so many failures in a row: it doubles from `first` up to `most`. */
export function backOff(failures: number, { first, most }: { readonly first: number; readonly most: number }): number {
  return Math.min(most, first * 2 ** Math.max(0, failures - 1));
}

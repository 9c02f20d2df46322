import { readFileSync } from 'node:fs';

export function quantile(values: readonly number[], q: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(q * values.length))] ?? Number.NaN;
}

/** Milliseconds for each of several runs, one after another. */
export async function times(
  runs: number,
  work: (run: number) => Promise<unknown>,
  between?: () => Promise<unknown>,
): Promise<number[]> {
  const found: number[] = [];
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    await work(run);
    found.push(performance.now() - start);
    await between?.();
  }
  return found;
}

export async function median(runs: number, work: (run: number) => Promise<unknown>): Promise<number> {
  return quantile(await times(runs, work), 0.5);
}

/** The median of each kind of work. They take turns, so load hits them alike. */
export async function mediansInTurn(
  rounds: number,
  works: readonly ((round: number) => Promise<unknown>)[],
  { warmUp = 0, between }: { warmUp?: number; between?: () => Promise<unknown> } = {},
): Promise<number[]> {
  const { length } = works;
  const all = await times(rounds * length, async (run) => works[run % length]?.(Math.floor(run / length)), between);
  return works.map((_, i) =>
    quantile(
      all.slice(warmUp * length).filter((_, run) => run % length === i),
      0.5,
    ),
  );
}

/** `VmHWM` is the peak and `VmRSS` the present size. Linux only. */
export function mebibytes(pid: number, measure: 'VmHWM' | 'VmRSS'): number {
  return Number(new RegExp(`${measure}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

export function row(
  what: string,
  value: number,
  unit: string,
  baseline?: readonly [name: string, value: number],
): void {
  const beside = baseline ? `  ${(value / baseline[1]).toPrecision(3)} x ${baseline[0]}` : '';
  console.log(`${what.padEnd(52)}${value.toFixed(value < 100 && unit ? 1 : 0).padStart(8)} ${unit.padEnd(3)}${beside}`);
}

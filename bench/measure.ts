import { readdirSync, readFileSync } from 'node:fs';
import { sum } from '../src/common/collections.js';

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

/** Reads a file of /proc. A process can end at any moment, and its files go with it. */
function procFile(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

/** The fields of a process's status that follow its name. */
function statOf(pid: number | string): number[] {
  return procFile(pid, 'stat').replace(/.*\) /s, '').split(' ').map(Number);
}

/** The CPU time of a process, and of its children that have ended. Linux counts it in hundredths of a second. */
export function cpuMsOf(pid: number): number {
  return 10 * sum(statOf(pid).slice(11, 15), Number);
}

/** The memory of a process and all that it has started. Pages that they share are counted once. */
export function treeMebibytes(root: number): number {
  const parents = readdirSync('/proc')
    .filter(Number)
    .map((pid) => [Number(pid), statOf(pid)[1]] as const);
  const of = (pid: number): number =>
    Number(/^Pss:\s+(\d+)/m.exec(procFile(pid, 'smaps_rollup'))?.[1] ?? 0) / 1024 +
    sum(parents, ([child, parent]) => (parent === pid ? of(child) : 0));
  return of(root);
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

import { AsyncLocalStorage } from 'node:async_hooks';
import { readdirSync, readFileSync } from 'node:fs';
import { unlessAborted } from '../async.js';
import { groupBy } from '../collections.js';
import { TooLargeError } from '../errors.js';

const MIB = 1 << 20;
export const PROGRAM_MEMORY_SETTING = 'KEELSON_PROGRAM_MEMORY';
/** helm can take a gigabyte in a second. */
const MEASURE_EVERY_MS = 25;
/** What a program that has just started is expected to grow to. */
const STARTING = { bytes: 48 * MIB, ms: 1000 } as const;
/** These are shares of the budget. Programs grow after they start, so none starts when it is nearly used up. */
const START_BELOW = { all: 0.75, namespace: 0.5 } as const;
const LARGE_SHARE = 0.25;

/** A program was killed for its memory, perhaps in the middle of its work. */
export class ProgramMemoryError extends TooLargeError {}

/** Begins to measure a process group. `stop` is given the end of a sentence that begins with the program's name. */
export type Measure = (group: number, stop: (why: string) => void) => void;

/** The memory of one running program, and the namespace that it works for. */
export interface Use {
  readonly namespace: string;
  bytes: number;
}

interface Program extends Use {
  startedAt?: number;
  process?: { readonly group: number; stop(why: string): void };
}

const current = new AsyncLocalStorage<{ readonly memory: ProgramMemory; readonly namespace: string }>();

/** Waits for room, and then calls `run`, which runs one program. Outside `ProgramMemory.chargeTo` there is no budget. */
export function withinBudget<T>(options: AllowOptions, run: (measure?: Measure) => Promise<T>): Promise<T> {
  const scope = current.getStore();
  return scope ? scope.memory.allow(scope.namespace, options, run) : run();
}

/** Returns the namespace that the present work is done for. It is empty outside `ProgramMemory.chargeTo`. */
export function chargedNamespace(): string {
  return current.getStore()?.namespace ?? '';
}

export interface AllowOptions {
  readonly signal?: AbortSignal;
  /** A running program is waiting for this one, so it must not wait for that one's memory. */
  readonly nested?: boolean;
}

/** Keeps the programs that are run for all namespaces within one budget, so that the kernel need not kill the whole pod. */
export class ProgramMemory {
  readonly #running = new Set<Program>();
  readonly #waiting = new Map<Program, () => void>();
  #groups = new Map<string, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly budget: number) {}

  /** Every program that `work` starts, however indirectly, counts for this namespace. */
  chargeTo<T>(namespace: string, work: () => Promise<T>): Promise<T> {
    return current.run({ memory: this, namespace }, work);
  }

  async allow<T>(namespace: string, options: AllowOptions, run: (measure: Measure) => Promise<T>): Promise<T> {
    const program: Program = { namespace, bytes: 0 };
    const admitted = new Promise<void>((resolve) => this.#waiting.set(program, resolve));
    if (options.nested) this.#start(program);
    this.#admit();
    try {
      await unlessAborted(admitted, [options.signal]);
      return await run((group, stop) => (program.process = { group, stop }));
    } finally {
      this.#waiting.delete(program);
      this.#running.delete(program);
      this.#admit();
    }
  }

  #admit(): void {
    for (const program of this.#waiting.keys())
      if (mayStart(program.namespace, [...this.#running].map(expectedUse), this.budget)) this.#start(program);
    if (this.#running.size > 0) this.#timer ??= setInterval(() => this.#check(), MEASURE_EVERY_MS).unref();
    else {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
  }

  #start(program: Program): void {
    program.startedAt = performance.now();
    this.#running.add(program);
    this.#waiting.get(program)?.();
    this.#waiting.delete(program);
  }

  #check(): void {
    const running = [...this.#running];
    this.#groups = processGroups(this.#groups);
    for (const program of running) {
      program.bytes = 0;
      for (const [pid, group] of this.#groups) if (group === program.process?.group) program.bytes += bytesOf(pid);
    }
    const largest = programToStop(running, this.budget);
    if (largest) {
      // It takes a moment to end, and no other may be stopped for its memory meanwhile.
      this.#running.delete(largest);
      largest.process?.stop(this.#explain(largest));
    } else this.#admit();
  }

  #explain({ bytes }: Program): string {
    const [used, budget] = [bytes, this.budget].map((size) => Math.round(size / MIB));
    const cause =
      bytes > this.budget
        ? `more than the ${budget} MiB that all programs may take`
        : `when all programs together passed ${budget} MiB. It is tried again`;
    return `was stopped at ${used} MiB of memory, ${cause}. Make the chart, its values or what it renders smaller, or give Keelson more memory and raise ${PROGRAM_MEMORY_SETTING}.`;
  }
}

function expectedUse({ namespace, bytes, startedAt = 0 }: Program): Use {
  const isStarting = performance.now() - startedAt < STARTING.ms;
  return { namespace, bytes: isStarting ? Math.max(bytes, STARTING.bytes) : bytes };
}

function totalOf(uses: readonly Use[]): number {
  return uses.reduce((sum, { bytes }) => sum + bytes, 0);
}

function ofLargestNamespace<T extends Use>(uses: readonly T[]): T[] {
  return [...groupBy(uses, ({ namespace }) => namespace).values()].sort((a, b) => totalOf(b) - totalOf(a))[0] ?? [];
}

/** Checks whether there is room to start another program for a namespace. */
export function mayStart(namespace: string, running: readonly Use[], budget: number): boolean {
  const own = running.filter((use) => use.namespace === namespace);
  if (totalOf(own) >= budget * START_BELOW.namespace) return false;
  if (totalOf(running) < budget * START_BELOW.all) return true;
  // Otherwise a namespace could keep all others waiting, with a large helm that waits for a hook.
  return own.length === 0 && totalOf(ofLargestNamespace(running)) > budget * LARGE_SHARE;
}

/** Picks the largest program of the namespace that takes the most, if the budget is exceeded. */
export function programToStop<T extends Use>(running: readonly T[], budget: number): T | undefined {
  if (totalOf(running) <= budget) return undefined;
  return ofLargestNamespace(running).sort((a, b) => b.bytes - a.bytes)[0];
}

/** Maps each process to its group. It reads Linux's /proc, and finds nothing on other systems. */
function processGroups(known: ReadonlyMap<string, number>): Map<string, number> {
  const pids = process.platform === 'linux' ? readdirSync('/proc').filter((name) => /^\d+$/.test(name)) : [];
  return new Map(pids.map((pid) => [pid, known.get(pid) ?? groupOf(pid)]));
}

/** The name comes before the group, in parentheses, and may itself hold any character. */
function groupOf(pid: string): number {
  const stat = read(`/proc/${pid}/stat`);
  return Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[2]);
}

/** Leaves out the program's code, which all its runs share and the kernel can drop. gVisor reports only the total. */
function bytesOf(pid: string): number {
  const status = read(`/proc/${pid}/status`);
  const [, kib = 0] = /^RssAnon:\s+(\d+)/m.exec(status) ?? /^VmRSS:\s+(\d+)/m.exec(status) ?? [];
  return Number(kib) * 1024;
}

/** A process can end at any moment, and its files go with it. */
function read(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}

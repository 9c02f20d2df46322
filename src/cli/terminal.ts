import { constants } from 'node:os';
import { createInterface } from 'node:readline/promises';
import { InputError } from '../index.js';
import { plain } from '../report/plain-text.js';

const QUIET_START_MS = 1000;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Checks whether output to a stream should be coloured. */
export function usesColor(stream: NodeJS.WriteStream = process.stdout): boolean {
  const { FORCE_COLOR, NO_COLOR, TERM } = process.env;
  if (FORCE_COLOR) return FORCE_COLOR !== '0';
  return !NO_COLOR && stream.isTTY === true && TERM !== 'dumb';
}

/** Writes a command's result to standard output. */
export function print(text: string): void {
  process.stdout.write(text);
}

/** Writes one line to standard error, with its control characters escaped. */
export function printMessage(message: string): void {
  process.stderr.write(`${plain(message)}\n`);
}

/** Shows how far a long scan is: in place on a terminal, and as an occasional line elsewhere. */
export async function withProgress<T>(
  work: (onProgress: (done: number, total: number) => void, onStep: (step: string) => void) => Promise<T>,
): Promise<T> {
  const { stderr } = process;
  const started = Date.now();
  let text = 'Reading releases';
  let shown = false;
  const show = (): void => {
    if (Date.now() - started < QUIET_START_MS) return;
    stderr.write(stderr.isTTY ? `\r\x1b[K${text}...` : `${text}...\n`);
    shown = true;
  };
  const timer = setInterval(show, stderr.isTTY ? 200 : 5000);
  const onStep = (step: string): void => {
    text = step;
  };
  try {
    return await work((done, total) => onStep(`Checked ${done} of ${total} releases`), onStep);
  } finally {
    clearInterval(timer);
    if (shown && stderr.isTTY) stderr.write('\r\x1b[K');
  }
}

/** Asks a yes-or-no question on the terminal. It throws if there is no terminal. */
export async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY)
    throw new InputError('Nothing was changed: there is no terminal to ask on. Pass --yes to go ahead.');
  const reader = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((done) => reader.once('close', () => done('')));
  const answer = await Promise.race([reader.question(`${plain(question)} [y/N] `).catch(() => ''), closed]);
  reader.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** Returns a signal that aborts when the process is asked to stop. Its reason is the exit code that a shell expects. */
export function interruptSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of SIGNALS) process.once(name, () => stop.abort(128 + constants.signals[name]));
  return stop.signal;
}

/**
 * Runs work that must not end between two writes. A first signal aborts `stop`, and gives the exit code that a shell
 * expects. A second ends the process at once.
 */
export async function finishingWrites<T>(
  work: (stop: AbortSignal) => Promise<T>,
): Promise<{ result: T; exitCode?: number }> {
  const stop = new AbortController();
  let exitCode: number | undefined;
  const stopListening = (): void => {
    for (const signal of SIGNALS) process.off(signal, interrupt);
  };
  const interrupt = (signal: (typeof SIGNALS)[number]): void => {
    stopListening();
    exitCode = 128 + constants.signals[signal];
    printMessage('Stopping once the writes under way are finished. Press Ctrl-C again to stop at once.');
    stop.abort();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  const result = await work(stop.signal).finally(stopListening);
  return { result, exitCode };
}

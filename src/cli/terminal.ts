import { constants } from 'node:os';
import { createInterface } from 'node:readline/promises';
import { InputError } from '../index.js';
import { plain } from '../report/plain-text.js';

const QUIET_START_MS = 1000;

export function usesColor(stream: NodeJS.WriteStream = process.stdout): boolean {
  const { FORCE_COLOR, NO_COLOR, TERM } = process.env;
  if (FORCE_COLOR) return FORCE_COLOR !== '0';
  return !NO_COLOR && stream.isTTY === true && TERM !== 'dumb';
}

export function print(text: string): void {
  process.stdout.write(text);
}

export function tell(message: string): void {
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
  try {
    return await work(
      (done, total) => {
        text = `Checked ${done} of ${total} releases`;
      },
      (step) => {
        text = step;
      },
    );
  } finally {
    clearInterval(timer);
    if (shown && stderr.isTTY) stderr.write('\r\x1b[K');
  }
}

export async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY)
    throw new InputError('Nothing was changed: there is no terminal to ask on. Pass --yes to go ahead.');
  const reader = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((done) => reader.once('close', () => done('')));
  const answer = await Promise.race([reader.question(`${plain(question)} [y/N] `).catch(() => ''), closed]);
  reader.close();
  return /^y(es)?$/i.test(answer.trim());
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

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
    tell('Stopping once the writes under way are finished. Press Ctrl-C again to stop at once.');
    stop.abort();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  const result = await work(stop.signal).finally(stopListening);
  return { result, exitCode };
}

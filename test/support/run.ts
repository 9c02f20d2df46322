import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { onExit } from './on-exit.js';

export interface RunResult {
  /** 128 plus the signal's number if a signal ended the program, as in a shell. */
  code: number;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string;
  /** An `undefined` value unsets the variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

const TIME_LIMIT_MS = 300_000;

/** Runs a program to its end. Rejects only if it cannot be started. */
export function run([command, ...args]: readonly string[], { input, env, cwd }: RunOptions = {}): Promise<RunResult> {
  return new Promise((resolve, reject) => {
    if (!command) throw new Error('No command to run');
    const child = spawn(command, args, { env, cwd });
    const kill = (): void => void child.kill('SIGKILL');
    const timer = setTimeout(kill, TIME_LIMIT_MS).unref();
    const cancelCleanup = onExit(kill);
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'] as const) {
      child[stream].setEncoding('utf8').on('data', (text: string) => {
        output[stream] += text;
      });
    }
    child.on('error', reject).on('close', (code, signal) => {
      clearTimeout(timer);
      cancelCleanup();
      resolve({ code: code ?? 128 + (signal ? constants.signals[signal] : 0), ...output });
    });
    // A program may end without reading its input.
    child.stdin.on('error', () => {}).end(input);
  });
}

/** Runs a program that has to succeed, and gives its stdout. */
export async function runOrThrow(argv: readonly string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await run(argv, options);
  if (code !== 0) throw new Error(`${argv.join(' ')} exited with ${code}:\n${stderr.trim() || stdout.trim()}`);
  return stdout;
}

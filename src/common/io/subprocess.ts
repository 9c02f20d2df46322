// common/io/ holds all access to files, sockets and other programs, with one file for each. This one is the only file
// that starts programs. It does not use execa: the versions that run on Node 20 end only the program itself and then
// wait for its children, and loading one would slow every login by a plugin.
import { type ChildProcess, spawn } from 'node:child_process';
import { onAbort } from '../async.js';
import { HelmError } from '../errors.js';
import { formatDuration, timerDelay } from '../units.js';
import { type AllowOptions, type Measure, ProgramMemoryError, withinBudget } from './program-memory.js';

const MAX_OUTPUT = 128 << 20;
const MAX_STDERR = 64 << 10;
const INHERITED = /^(PATH|SYSTEMROOT|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY)$/i;

/** The environment variables of a process. */
export type Environment = Readonly<Record<string, string | undefined>>;

export interface RunOptions extends AllowOptions {
  readonly env: Environment;
  readonly cwd?: string;
  readonly input?: string | Buffer;
  /** Open files that the program gets as its descriptors 3, 4 and so on. */
  readonly descriptors?: readonly number[];
  readonly timeoutMs: number;
}

interface SpawnOptions extends Omit<RunOptions, 'timeoutMs' | 'nested'> {
  readonly timeoutMs?: number;
  readonly maxOutput: number;
  readonly measure?: Measure;
  /** Gives the program's group this long to clean up after a SIGINT, before it is killed. */
  readonly graceMs?: number;
  /**
   * Leaves the program in Keelson's process group, where it can use the terminal, and says which streams it shares.
   * Any other program gets a group of its own, which keeps Ctrl-C from it and lets its children be ended with it.
   */
  readonly foreground?: { readonly stdin: boolean; readonly stderr: boolean };
}

/** Why a program did not succeed. */
export type ProgramFailure =
  | { readonly reason: 'not-started'; readonly error: NodeJS.ErrnoException }
  | { readonly reason: 'exit'; readonly code: number | null; readonly signal: string | null }
  | { readonly reason: 'memory'; readonly explanation: string }
  | { readonly reason: 'timeout' | 'too-much-output' | 'aborted' };

interface ProgramResult {
  readonly stdout: string;
  /** Only the end of the standard error is kept. */
  readonly stderr: string;
  readonly failure?: ProgramFailure;
}

/** A program failed. The text can quote values and credentials that the program was given. */
export class ProgramError extends HelmError {
  constructor(
    message: string,
    readonly stderr: string,
    readonly missing = false,
  ) {
    super(message);
  }
}

/** Picks the variables that every program needs. The rest could hold the user's credentials, plugins or settings. */
export function inheritedFrom(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => INHERITED.test(name)));
}

/** Runs a program within the memory budget and returns its standard output. It throws if the program fails. */
export async function runProgram(command: string, args: readonly string[], options: RunOptions): Promise<string> {
  const { stdout, stderr, failure } = await withinBudget(options, (measure) =>
    spawnProgram(command, args, { ...options, maxOutput: MAX_OUTPUT, measure }),
  );
  const name = `${command} ${args[0] ?? ''}`;
  switch (failure?.reason) {
    case undefined:
      return stdout;
    case 'not-started':
      throw new ProgramError(
        `Cannot run ${command}: ${failure.error.message}. Install it, or put it on the PATH.`,
        '',
        true,
      );
    case 'exit':
      throw new ProgramError(`${name} failed: ${stderr.trim() || `exit code ${failure.code}`}`, stderr);
    case 'memory':
      throw new ProgramMemoryError(`${name} ${failure.explanation}`);
    case 'timeout':
      throw new ProgramError(`${name} did not finish within ${formatDuration(options.timeoutMs)}`, stderr);
    case 'too-much-output':
      throw new ProgramError(`${name} printed more than ${MAX_OUTPUT >> 20} MiB`, stderr);
    case 'aborted':
      throw new ProgramError(`${name} was interrupted`, stderr);
  }
}

/** Runs a program, never through a shell, and says how it ended. It is for a caller that words failures itself. */
export function spawnProgram(command: string, args: readonly string[], options: SpawnOptions): Promise<ProgramResult> {
  const { env, cwd, input, descriptors = [], timeoutMs, maxOutput, signal, measure, foreground, graceMs } = options;
  return new Promise((resolve) => {
    signal?.throwIfAborted();
    const stdin = foreground?.stdin ? 'inherit' : input === undefined ? 'ignore' : 'pipe';
    const child = spawn(command, args, {
      env,
      cwd,
      stdio: [stdin, 'pipe', foreground?.stderr ? 'inherit' : 'pipe', ...descriptors],
      detached: !foreground && process.platform !== 'win32',
      windowsHide: !foreground,
    });
    const output: Buffer[] = [];
    let size = 0;
    let stderr = '';
    let failure: ProgramFailure | undefined;
    let grace: NodeJS.Timeout | undefined;

    const finish = (): void => {
      clearTimeout(timer);
      clearTimeout(grace);
      // A child of the program may have ignored the SIGINT.
      if (grace) killGroup(child, 'SIGKILL');
      stopListening();
      resolve({ stdout: failure ? '' : Buffer.concat(output).toString(), stderr, failure });
    };
    const stop = (why: ProgramFailure): void => {
      failure ??= why;
      if (!foreground) {
        killGroup(child, graceMs ? 'SIGINT' : 'SIGKILL');
        if (graceMs) grace ??= setTimeout(() => killGroup(child, 'SIGKILL'), graceMs);
        return;
      }
      child.kill();
      // Its children, such as a browser, go on and may hold the pipes open.
      child.stdout?.destroy();
      child.stderr?.destroy();
      finish();
    };
    const timer =
      timeoutMs === undefined ? undefined : setTimeout(() => stop({ reason: 'timeout' }), timerDelay(timeoutMs));
    const stopListening = onAbort([signal], () => stop({ reason: 'aborted' }));
    if (child.pid) measure?.(child.pid, (explanation) => stop({ reason: 'memory', explanation }));

    child.stdin?.on('error', () => undefined).end(input);
    child.stdout?.on('data', (part: Buffer) => {
      size += part.length;
      if (size > maxOutput) stop({ reason: 'too-much-output' });
      else output.push(part);
    });
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-MAX_STDERR);
    });
    child.on('error', (error) => {
      failure ??= { reason: 'not-started', error };
      finish();
    });
    child.on('close', (code, killedBy) => {
      if (code !== 0) failure ??= { reason: 'exit', code, signal: killedBy };
      finish();
    });
  });
}

function killGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (child.pid) process.kill(-child.pid, signal);
  } catch {
    child.kill(signal);
  }
}

/** Starts a shell that runs a script when this process ends, however that comes, or when the result is called. */
export function runAtExit(script: string, args: readonly string[]): () => void {
  // The shell waits for the end of its input, which this process holds open.
  const shell = spawn('/bin/sh', ['-c', `read -r line; ${script}`, 'keelson-cleanup', ...args], {
    stdio: ['pipe', 'ignore', 'ignore'],
    // In a session of its own, it outlives a signal to the whole process group.
    detached: true,
  }).on('error', () => undefined);
  shell.unref();
  return () => shell.stdin?.destroy();
}

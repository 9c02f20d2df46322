import { spawn } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../kube/connection.js';
import {
  type Allowance,
  type AllowOptions,
  allowProgram,
  ProgramMemoryError,
} from '../runtime/programs/program-memory.js';
import { timerDelay } from '../util/delay.js';
import { formatDuration } from '../util/duration.js';
import { KeelsonError } from '../util/errors.js';

const MAX_OUTPUT = 128 << 20;
const MAX_STDERR = 64 << 10;
const INHERITED = /^(PATH|SYSTEMROOT|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY)$/i;
const FOR_SHIMS = /^(HOME|USER|USERPROFILE|(LOCAL)?APPDATA|XDG_\w+|(ASDF|MISE|AQUA|PROTO|HERMIT|HELMENV)_\w+)$/i;

export interface RunOptions extends AllowOptions {
  readonly env: Environment;
  readonly cwd?: string;
  readonly input?: string | Buffer;
  /** Open files that the program gets as its descriptors 3, 4 and so on. */
  readonly descriptors?: readonly number[];
  readonly timeoutMs: number;
}

/** Its text can quote values and credentials that the program was given. */
export class ProgramError extends KeelsonError {
  constructor(
    message: string,
    readonly stderr: string,
    readonly missing = false,
  ) {
    super(message);
  }
}

/** All else is withheld, so that a program finds none of the user's credentials, plugins or settings. */
export function inheritedFrom(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => INHERITED.test(name)));
}

/** What the shim of a version manager, such as asdf, mise or aqua, needs in order to find the real program. */
export function forShims(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => FOR_SHIMS.test(name)));
}

/** `parent` is a private folder, or lies in one, so that this one also goes if the process is killed. */
export async function inScratchFolder<T>(parent: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(parent, 'run-'));
  return work(folder).finally(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }));
}

/** Runs a program, never through a shell, and gives its standard output. */
export async function runProgram(command: string, args: readonly string[], options: RunOptions): Promise<string> {
  const allowance = await allowProgram(options);
  try {
    return await spawnProgram(command, args, options, allowance);
  } finally {
    allowance?.release();
  }
}

function spawnProgram(
  command: string,
  args: readonly string[],
  { env, cwd, input, descriptors = [], timeoutMs, signal }: RunOptions,
  allowance: Allowance | undefined,
): Promise<string> {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    // A process group of its own keeps Ctrl-C from it, and lets its children be ended with it.
    const child = spawn(command, args, {
      env,
      cwd,
      stdio: ['pipe', 'pipe', 'pipe', ...descriptors],
      detached: process.platform !== 'win32',
      windowsHide: true,
    });
    const output: Buffer[] = [];
    let size = 0;
    let stderr = '';
    let stopped: string | undefined;
    const stop = (why: string): void => {
      stopped ??= why;
      try {
        if (child.pid) process.kill(-child.pid, 'SIGKILL');
      } catch {
        child.kill('SIGKILL');
      }
    };
    let tookTooMuch = false;
    if (child.pid)
      allowance?.watch(child.pid, (why) => {
        tookTooMuch = stopped === undefined;
        stop(why);
      });
    const abort = (): void => stop('was interrupted');
    const timer = setTimeout(() => stop(`did not finish within ${formatDuration(timeoutMs)}`), timerDelay(timeoutMs));
    signal?.addEventListener('abort', abort);
    child.stdout?.on('data', (part: Buffer) => {
      size += part.length;
      if (size > MAX_OUTPUT) stop(`printed more than ${MAX_OUTPUT >> 20} MiB`);
      else output.push(part);
    });
    child.stderr?.on('data', (part: Buffer) => {
      stderr = (stderr + part).slice(-MAX_STDERR);
    });
    child.stdin?.on('error', () => undefined).end(input);
    child.on('error', (error) =>
      reject(new ProgramError(`Cannot run ${command}: ${error.message}. Install it, or put it on the PATH.`, '', true)),
    );
    child.on('close', (code) => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      if (code === 0 && !stopped) resolve(Buffer.concat(output).toString());
      else if (tookTooMuch) reject(new ProgramMemoryError(`${command} ${args[0] ?? ''} ${stopped}`));
      else
        reject(
          new ProgramError(
            `${command} ${args[0] ?? ''} ${stopped ?? `failed: ${stderr.trim() || `exit code ${code}`}`}`,
            stderr,
          ),
        );
    });
  });
}

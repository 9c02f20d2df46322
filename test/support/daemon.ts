import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { onExit } from './on-exit.js';

/** A background program that logs to a file and never outlives this process. */
export class Daemon {
  readonly #name: string;
  readonly #logFile: string;
  readonly #child: ChildProcess;
  readonly #ended: Promise<void>;
  #ending: string | undefined;

  constructor(command: string, args: readonly string[], options: { env: NodeJS.ProcessEnv; logFile: string }) {
    this.#name = path.basename(command);
    this.#logFile = options.logFile;
    const log = openSync(options.logFile, 'a');
    const child = spawn(command, args, { env: options.env, stdio: ['ignore', log, log] });
    closeSync(log);
    this.#child = child;

    const cancelCleanup = onExit(() => child.kill('SIGKILL'));
    const watchdog = child.pid === undefined ? undefined : startWatchdog(child.pid);
    this.#ended = new Promise<string>((resolve) => {
      child.on('error', (error) => resolve(error.message));
      child.on('exit', (code, signal) => resolve(signal ?? `exit code ${code}`));
    }).then((ending) => {
      this.#ending = ending;
      cancelCleanup();
      watchdog?.kill('SIGKILL');
    });
  }

  /** Throws, with the end of the log, if the program has ended. */
  assertRunning(): void {
    if (this.#ending) throw new Error(`${this.#name} ended (${this.#ending}):\n${this.logTail()}`);
  }

  logTail(): string {
    return readFileSync(this.#logFile, 'utf8').split('\n').slice(-15).join('\n');
  }

  /** Kills outright: the data is throwaway, and a graceful API server waits a minute for its watches. */
  async stop(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended;
  }
}

/** No exit handler runs after SIGKILL or a crash, but the pipe to this shell still closes. */
function startWatchdog(pid: number): ChildProcess {
  return spawn('/bin/sh', ['-c', 'read -r _; kill -9 "$0"', String(pid)], { stdio: ['pipe', 'ignore', 'ignore'] });
}

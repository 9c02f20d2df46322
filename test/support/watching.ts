import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { KEELSON_BIN, type TestCluster } from './cluster.js';
import { freePort } from './free-port.js';
import { onExit } from './on-exit.js';
import { until } from './until.js';

export interface Watching {
  readonly url: string;
  readonly pid: number;
  output(): string;
  ready(): Promise<boolean>;
  /** The sum of the samples whose line starts with `name`, which may include labels. */
  metric(name: string): Promise<number>;
  /** Gives the exit code, or null after a fatal signal. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
  /** The signal that ended the process, if one did. */
  fatalSignal(): NodeJS.Signals | null;
}

export interface WatchOptions {
  readonly kubeconfig?: string;
  readonly env?: Readonly<Record<string, string>>;
  /** Whether to wait for /readyz. Default: true. */
  readonly wait?: boolean;
}

/** Runs the built `keelson watch` on a free loopback port. */
export async function startWatch(
  cluster: TestCluster,
  args: readonly string[],
  options: WatchOptions = {},
): Promise<Watching> {
  const listen = `127.0.0.1:${await freePort()}`;
  const env = { ...cluster.env, KUBECONFIG: options.kubeconfig ?? cluster.kubeconfig, ...options.env };
  const child = spawn(process.execPath, [KEELSON_BIN, 'watch', ...args, '--listen', listen], {
    env,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const exited = once(child, 'exit').finally(onExit(() => child.kill('SIGKILL')));
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (part) => {
      output += part;
    });
  const url = `http://${listen}`;
  const watching: Watching = {
    url,
    pid: child.pid ?? 0,
    output: () => output,
    fatalSignal: () => child.signalCode,
    ready: () =>
      fetch(`${url}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    async metric(name) {
      const lines = (await (await fetch(`${url}/metrics`)).text()).split('\n').filter((line) => line.startsWith(name));
      return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
    },
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      await exited;
      return child.exitCode;
    },
  };
  if (options.wait === false) return watching;
  await until(
    'watch is ready',
    () => {
      if (child.exitCode !== null) throw new Error(`watch ended: ${output}`);
      return watching.ready();
    },
    90_000,
  );
  return watching;
}

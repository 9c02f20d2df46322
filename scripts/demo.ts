// Plays the steps in demo/steps.ts on a throwaway control plane. `--stay` then keeps it all running.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import pc from 'picocolors';
import { KEELSON_BIN, type TestCluster } from '../test/support/cluster.js';
import { startControlPlane } from '../test/support/control-plane.js';
import { freePort } from '../test/support/free-port.js';
import { Kubelet } from '../test/support/kubelet.js';
import { onExit } from '../test/support/on-exit.js';
import { until } from '../test/support/until.js';
import { BAD_IMAGE, STAY_STEPS, type Step, stepsFor } from './demo/steps.js';

const root = fileURLToPath(new URL('..', import.meta.url));
// Colour is part of what the demo shows, so it stays on in a pipe too.
const coloured = !process.env.NO_COLOR;
const { bold, cyan, dim, red } = pc.createColors(coloured);

function environment(cluster: TestCluster): NodeJS.ProcessEnv {
  const bin = cluster.folder();
  symlinkSync(KEELSON_BIN, path.join(bin, 'keelson'));
  return {
    ...cluster.env,
    PATH: `${bin}${path.delimiter}${cluster.env.PATH}`,
    // `kubectl edit` leaves the editor's backup in the temporary folder.
    TMPDIR: cluster.folder(),
    TERM: process.env.TERM,
    ...(coloured && { NO_COLOR: undefined, FORCE_COLOR: '1' }),
  };
}

async function play(
  { title, command, exitCode = 0, readyAt }: Step,
  env: NodeJS.ProcessEnv,
  running: Set<() => void>,
): Promise<void> {
  console.log(`\n${cyan(`# ${title}`)}\n${dim('$')} ${bold(command)}`);
  // In a process group of its own, so that an interruption ends the shell's children too.
  const child = spawn(command, {
    shell: true,
    detached: true,
    cwd: root,
    env,
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  const kill = (): void => void (child.pid && child.exitCode === null && process.kill(-child.pid, 'SIGKILL'));
  const cancelCleanup = onExit(kill);
  if (readyAt) {
    running.add(kill).add(cancelCleanup);
    await until(`${readyAt} answers`, () =>
      fetch(readyAt).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    return;
  }
  const [code, signal] = await once(child, 'exit').finally(cancelCleanup);
  if (code !== exitCode) throw new Error(`Expected exit code ${exitCode}, got ${signal ?? code}: ${command}`);
  if (code !== 0) console.log(dim(`(exit code ${code})`));
}

/** Never returns: Ctrl-C ends the process, and the exit handlers clear everything away. */
async function stay(listen: string, env: NodeJS.ProcessEnv): Promise<void> {
  const quoted = (text = ''): string => `'${text.replaceAll("'", `'\\''`)}'`;
  const own = new Set(process.env.PATH?.split(path.delimiter));
  const added = env.PATH?.split(path.delimiter).filter((folder) => !own.has(folder));
  console.log(`
${cyan('# Your turn')}
The page is at ${bold(`http://${listen}/`)}. To play, paste this into another terminal:

  export KUBECONFIG=${quoted(env.KUBECONFIG)}
  export PATH=${quoted(added?.join(path.delimiter))}:"$PATH"
  kubectl delete service shop -n staging

Ctrl-C stops everything and removes its files.`);
  await new Promise(() => {});
}

try {
  const { values } = parseArgs({ options: { stay: { type: 'boolean' } } });
  console.log(dim('Starting a throwaway Kubernetes control plane on 127.0.0.1...'));
  const { cluster, stop } = await startControlPlane();
  console.log(
    dim(`No container runs. A stand-in kubelet reports each pod as ready, or with ${BAD_IMAGE} as crashing.`),
  );
  const kubelets = ['shop', 'staging'].map(
    (namespace) =>
      new Kubelet(cluster, namespace, ({ spec }) =>
        spec.containers[0]?.image === BAD_IMAGE ? 'CrashLoopBackOff' : undefined,
      ),
  );
  const running = new Set<() => void>();
  try {
    const env = environment(cluster);
    const listen = `127.0.0.1:${await freePort()}`;
    const steps = stepsFor(listen, `127.0.0.1:${await freePort()}`);
    for (const step of [...steps, ...(values.stay ? STAY_STEPS : [])]) await play(step, env, running);
    if (values.stay) await stay(listen, env);
  } finally {
    for (const end of running) end();
    await Promise.all(kubelets.map((kubelet) => kubelet.stop()));
    await stop();
    console.log(dim('\nThe control plane is stopped and its files are removed.'));
  }
} catch (error) {
  console.error(red(error instanceof Error ? error.message : String(error)));
  process.exitCode = 1;
}

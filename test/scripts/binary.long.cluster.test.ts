import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { refusesEdit } from '../support/admission.js';
import type { TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { Daemon } from '../support/daemon.js';
import { freePort } from '../support/free-port.js';
import { GREETING, ManagedApp } from '../support/managed-app.js';
import { configMap } from '../support/manifests.js';
import { type RunResult, run, runOrThrow } from '../support/run.js';
import { TestRelease } from '../support/test-release.js';
import { expectSourceTrace, FAILURES } from '../support/traces.js';
import { until } from '../support/until.js';

const checkout = fileURLToPath(new URL('../..', import.meta.url));
const { version }: { version: string } = JSON.parse(readFileSync(path.join(checkout, 'package.json'), 'utf8'));
const stem = `keelson-${version}-${process.platform}-${process.arch}`;

let plane: ControlPlane;
let cluster: TestCluster;
let clone: string;
let unpacked: string;
let drifted: TestRelease;
/** Its PATH has no Node. */
let env: NodeJS.ProcessEnv;

const built = (name = ''): string => path.join(clone, 'dist', 'release', name);
const withoutNode = (argv: string[], more: NodeJS.ProcessEnv = {}): Promise<RunResult> =>
  run(argv, { env: { ...env, ...more } });
const foundDrift = { code: 1, stdout: expect.stringContaining('data.hello') };

beforeAll(async () => {
  // Flux's CRDs would change what other tests see, so the control plane is this file's own.
  plane = await startControlPlane({ controllers: false });
  cluster = plane.cluster;
  // It builds in a copy, since other tests are running the checkout's dist.
  [clone, unpacked] = [cluster.folder(), cluster.folder()];
  for (const name of ['LICENSE', 'plugin.yaml', 'package.json', 'package-lock.json', 'tsconfig.json', 'scripts', 'src'])
    cpSync(path.join(checkout, name), path.join(clone, name), { recursive: true });
  symlinkSync(path.join(checkout, 'node_modules'), path.join(clone, 'node_modules'));
  await runOrThrow(['npm', 'run', 'archives'], { cwd: clone, env: cluster.env });
  await runOrThrow(['tar', '-xzf', built(`${stem}.tar.gz`), '-C', unpacked]);

  symlinkSync('/bin/sh', path.join(unpacked, 'sh'));
  const PATH = `${unpacked}${path.delimiter}${plane.connection.toolsFolder}`;
  env = { ...cluster.env, PATH };
  drifted = await TestRelease.install(cluster, configMap());
  await drifted.merge('configmap/app', { data: { hello: 'edited' } });
}, 400_000);
afterAll(() => plane?.stop());

async function watch(...args: string[]): Promise<string> {
  const listen = `127.0.0.1:${await freePort()}`;
  const logFile = path.join(cluster.folder(), 'log');
  const daemon = new Daemon('keelson', ['watch', ...args, `--listen=${listen}`], { env, logFile });
  onTestFinished(async () => {
    await daemon.stop();
    expect(readFileSync(logFile, 'utf8')).not.toMatch(/\(node:\d+\)/);
  });
  const isReady = async (): Promise<boolean | undefined> => {
    daemon.assertRunning();
    return (await fetch(`http://${listen}/readyz`).catch(() => undefined))?.ok;
  };
  await until('watch is ready', isReady, 90_000);
  return `http://${listen}`;
}

describe('the archives', () => {
  it('match their checksums', async () => {
    const checked = await runOrThrow(['sha256sum', '--check', '--strict', 'SHA256SUMS'], { cwd: built() });
    expect(checked).toBe(`${stem}.tar.gz: OK\nhelm-${stem}.tgz: OK\n`);
  });

  it.each([`${stem}.tar.gz`, `helm-${stem}.tgz`])('carry the licences (%s)', async (name) => {
    const text = await runOrThrow(['tar', '-xzOf', built(name), '--wildcards', '*LICENSE*']);
    expect(text).toContain(readFileSync(path.join(checkout, 'LICENSE'), 'utf8'));
    expect(text).toContain('Node.js is licensed for use as follows');
    expect(text).toContain(readFileSync(path.join(checkout, 'node_modules/commander/LICENSE'), 'utf8').trim());
  });
});

describe('the binary, with no Node', () => {
  it('prints its version and nothing else', async () => {
    await expect(withoutNode(['node', '--version'])).rejects.toThrow('ENOENT');
    expect(await withoutNode(['keelson', '--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
  });

  it.each(['crds --flux --crossplane', 'completion bash', '__complete he', '--help'])(
    'answers "%s" as the npm package does',
    async (line) => {
      const args = line.split(' ');
      const { stdout } = await cluster.run([path.join(clone, 'dist/cli/keelson.js'), ...args]);
      expect(await withoutNode(['keelson', ...args])).toEqual({ code: 0, stdout, stderr: '' });
    },
  );

  it('reads NODE_OPTIONS as any Node does', async () => {
    const under = (NODE_OPTIONS: string) => withoutNode(['keelson', '--version'], { NODE_OPTIONS });
    expect(await under('--max-old-space-size=512')).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
    expect(await under('--no-such-option')).toMatchObject({ code: 9, stderr: expect.stringContaining('NODE_OPTIONS') });
  });

  it.for(FAILURES)('names source files and lines for %s', (failure) =>
    expectSourceTrace(cluster, (args, more) => withoutNode(['keelson', ...args], more), failure),
  );

  it('holds no path of the machine that built it', () => {
    const bytes = readFileSync(path.join(unpacked, 'keelson'));
    for (const folder of [clone, path.join(checkout, 'node_modules')]) expect(bytes.includes(folder)).toBe(false);
  });

  it('is a plugin of kubectl', async () => {
    const found = await withoutNode(['kubectl', 'keelson', 'diff', '-n', drifted.namespace]);
    expect(found).toMatchObject({ ...foundDrift, stderr: '' });
  });

  it('serves the page and the webhook', async () => {
    const { namespace } = await TestRelease.install(cluster, configMap());
    const webhook = ['--admission=deny', `--admission-listen=127.0.0.1:${await freePort()}`];
    const url = await watch('-n', namespace, '--ui', ...webhook);
    expect(await (await fetch(url)).text()).toContain('<script');
    expect(await refusesEdit(cluster, namespace)).toBe(true);
  });
});

describe.each(['helm3', 'helm'])('the binary, with no Node, under %s', (helm) => {
  async function usePlugin(...source: string[]): Promise<void> {
    const home = { HELM_DATA_HOME: path.join(cluster.folder(), 'with space'), HELM_CACHE_HOME: cluster.folder() };
    const installed = await withoutNode([helm, 'plugin', 'install', ...source], home);
    expect(installed.code, installed.stderr).toBe(0);
    const plugin = (...args: string[]): Promise<RunResult> =>
      withoutNode([helm, 'keelson', ...args, '-n', drifted.namespace], home);
    expect(await plugin('diff')).toMatchObject(foundDrift);
    const { stdout } = await plugin('plan', 'app', '--reuse-values', '-o', 'json');
    expect(JSON.parse(stdout)).toMatchObject({ helm: expect.stringMatching(helm === 'helm3' ? /^3/ : /^4/) });
  }

  it('is a plugin from its archive', async () => {
    const [archive, folder] = [built(`helm-${stem}.tgz`), cluster.folder()];
    if (helm === 'helm') return usePlugin(archive, '--verify=false');
    // Helm 3 takes no archive from a file.
    await runOrThrow(['tar', '-xzf', archive, '-C', folder]);
    await usePlugin(path.join(folder, 'helm-keelson'));
  });

  it('is a plugin from a clone in which it was built', () => usePlugin(clone));

  it('post-renders a HelmRelease, and heals it', async () => {
    await cluster.apply((await withoutNode(['keelson', 'crds', '--flux'])).stdout);
    await cluster.crdsEstablished();
    const app = await ManagedApp.fromRepository(cluster, GREETING, {
      postRenderers: [{ kustomize: { patches: [{ patch: configMap('{hello: patched}') }] } }],
      driftDetection: { mode: 'enabled' },
    });
    onTestFinished(() => app.repository?.stop());
    await watch('-n', app.release.namespace, '--manage=flux', `--helm=${helm}`);
    await app.reaches({ Ready: 'True/InstallSucceeded' });
    await app.greets('patched');
    await app.release.merge('configmap/app', { data: { hello: 'edited' } });
    await app.greets('patched');
  });
});

import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, describe, expect, it } from 'vitest';
import type { RunResult } from '../support/run.js';
import { cluster } from '../support/shared-cluster.js';
import type { TestRelease } from '../support/test-release.js';
import { drifted, install, levelOf, SETTINGS } from './shop.js';

const checkout = fileURLToPath(new URL('../..', import.meta.url));
const manifest: { version: string; bin: Record<string, string> } = JSON.parse(
  readFileSync(path.join(checkout, 'package.json'), 'utf8'),
);

let changed: TestRelease;
let clean: TestRelease;
/** Its context `changed` has that release's namespace; the current one has none. */
let kubeconfig: string;

beforeAll(async () => {
  [changed, clean] = await Promise.all([drifted(), install(SETTINGS)]);
  const config = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
  config.contexts.push({ name: 'changed', context: { ...config.contexts[0].context, namespace: changed.namespace } });
  kubeconfig = path.join(cluster.folder(), 'kubeconfig');
  writeFileSync(kubeconfig, JSON.stringify(config));
});

describe.concurrent.for(['helm3', 'helm'])('as a plugin of %s', (program) => {
  const HELM_DATA_HOME = path.join(cluster.folder(), 'with space');
  const helm = (args: string[], env: NodeJS.ProcessEnv = {}): Promise<RunResult> =>
    cluster.run([program, ...args], { env: { HELM_DATA_HOME, ...env } });

  // The copy has no dist, so the plugin has to build itself.
  beforeAll(async () => {
    const clone = cluster.folder();
    for (const name of ['plugin.yaml', 'package.json', 'tsconfig.json', 'scripts', 'src'])
      cpSync(path.join(checkout, name), path.join(clone, name), { recursive: true });
    symlinkSync(path.join(checkout, 'node_modules'), path.join(clone, 'node_modules'));
    expect(await helm(['plugin', 'install', clone])).toMatchObject({ code: 0 });
  });

  it("has the package's version", async ({ expect }) => {
    expect((await helm(['plugin', 'list'])).stdout).toContain(manifest.version);
  });

  it("follows Helm's namespace and passes the exit code on", async ({ expect }) => {
    expect((await helm(['keelson', 'diff', '-n', clean.namespace])).code).toBe(0);
    const found = await helm(['-n', changed.namespace, 'keelson', 'diff']);
    expect(found).toMatchObject({ code: 1, stdout: expect.stringContaining('data.level') });
  });

  it("follows Helm's kubeconfig and context", async ({ expect }) => {
    const found = await helm(['keelson', 'diff', '--kubeconfig', kubeconfig, '--kube-context', 'changed']);
    expect(found).toMatchObject({ code: 1, stdout: expect.stringContaining(changed.namespace) });
    const unknown = await helm(['keelson', 'diff', '--kube-context', 'absent']);
    expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining('Context "absent"') });
  });

  it('plans an upgrade for the helm that runs it', async ({ expect }) => {
    const { stdout } = await helm(['keelson', 'plan', 'app', '-n', clean.namespace, '--reuse-values', '-o', 'json']);
    expect(JSON.parse(stdout)).toMatchObject({ helm: expect.stringMatching(program === 'helm3' ? /^3/ : /^4/) });
  });

  it('refuses several contexts', async ({ expect }) => {
    const refused = await helm(['keelson', 'diff', '--context', 'test', '--context', 'changed']);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('--kube-context') });
  });

  it('impersonates as Helm does, and looks in every namespace with -A', async ({ expect }) => {
    const user = ['--kube-as-user', 'visitor'];
    const denied = await helm(['keelson', 'diff', '-A', ...user]);
    expect(denied).toMatchObject({ code: 2, stderr: expect.stringMatching(/all namespaces|cluster scope/) });
    const groups = ['--kube-as-group', 'guests', '--kube-as-group', 'system:masters'];
    expect((await helm(['keelson', 'diff', '-n', clean.namespace, ...user, ...groups])).code).toBe(0);
  });

  it.for([
    ['--kube-apiserver', cluster.server],
    ['--kube-token', 'not-to-be-shown'],
    ['--context', 'test'],
  ])('refuses %s and writes nothing', async (flag, { expect }) => {
    const { code, stderr } = await helm(['keelson', 'heal', '--yes', '-n', changed.namespace, ...flag]);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(flag[0] ?? '') });
    expect(stderr).not.toContain('not-to-be-shown');
    expect(await levelOf(changed)).toBe('debug');
  });
});

it("takes no notice of Helm's variables outside the plugin", async () => {
  const env = { HELM_PLUGIN_NAME: 'other', HELM_NAMESPACE: clean.namespace, HELM_KUBETOKEN: 'x', HELM_KUBEASUSER: 'x' };
  expect((await cluster.keelson(['diff', '--context', 'changed'], { kubeconfig, env })).code).toBe(1);
});

it('runs as a plugin of kubectl', async () => {
  const bin = cluster.folder();
  for (const [name, file] of Object.entries(manifest.bin)) symlinkSync(path.join(checkout, file), path.join(bin, name));
  const env = { PATH: `${bin}${path.delimiter}${cluster.env.PATH}` };
  const found = await cluster.run(['kubectl', 'keelson', 'diff', '--kubeconfig', kubeconfig, '--context', 'changed'], {
    env,
  });
  expect(found).toMatchObject({ code: 1, stdout: expect.stringContaining('data.level') });
});

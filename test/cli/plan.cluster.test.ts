import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { KEELSON_BIN } from '../support/cluster.js';
import { configMap, object } from '../support/manifests.js';
import type { RunOptions, RunResult } from '../support/run.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

const MANIFEST =
  configMap('{level: {{ .Values.level | default "warn" | quote }}, url: "db://me:{{ .Values.password }}@db"}') +
  object('v1', 'Secret', 'stringData: {password: {{ .Values.password }} }');
const [OLD, NEW] = ['old-hunter2-value', 'new-hunter3-value'];

let release: TestRelease;
const plan = (args: string[], options?: RunOptions & { kubeconfig?: string }): Promise<RunResult> =>
  cluster.keelson(['plan', '-n', release.namespace, ...args], options);
const chartOf = (manifest: string): string => cluster.chart({ 'templates/all.yaml': manifest });
const fileOf = (text: string): string => join(cluster.folder({ file: text }), 'file');

function expectNoSecret({ stdout, stderr }: RunResult): void {
  for (const form of [OLD, NEW, btoa(OLD), btoa(NEW)]) expect(stdout + stderr).not.toContain(form);
}

beforeAll(async () => {
  release = await TestRelease.prepare(cluster);
  await release.deploy(MANIFEST, `--set=password=${OLD}`);
  await release.merge('configmap/app', { data: { level: '<b>debug' } });
});

it.each(['text', 'json', 'markdown', 'html'])(
  'shows a conflict and its way out as %s, and no Secret value',
  async (format) => {
    const result = await plan(['app', '-f', '-', '-o', format], { input: `password: ${NEW}` });
    expect(result).toMatchObject({ code: 1 });
    for (const part of ['data.level', 'kubectl-patch', '--force-conflicts', 'data.password'])
      expect(result.stdout).toContain(part);
    if (format === 'html') expect(result.stdout).not.toContain('<b>debug');
    expectNoSecret(result);
  },
);

it('exits with 1 for a wiped change, and for any change only with --exit-code', async () => {
  const adopting = ['app', '--wait=legacy', '--reuse-values=true', '--set', 'level=<b>debug'];
  const changing = [...adopting, '--set', `password=${NEW}`];
  const runs = [['app', '--force-conflicts'], [...adopting, '--exit-code'], changing, [...changing, '--exit-code']];
  expect((await Promise.all(runs.map((args) => plan(args)))).map(({ code }) => code)).toEqual([1, 0, 0, 1]);
});

it.each<[string, () => string[], RegExp]>([
  ['a chart that does not render', () => ['app', chartOf('{{ fail .Values.a }}'), '--set', `a=${NEW}`], /all\.yaml/],
  [
    'a missing subchart',
    () => [
      'app',
      cluster.folder({
        'Chart.yaml': '{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}',
      }),
    ],
    /missing in charts.*db/,
  ],
  ['a missing helm', () => ['app', '--helm', 'no-such-helm'], /Cannot run no-such-helm/],
  ['values that do not parse', () => ['app', '-f', fileOf(`password: *${NEW}`)], /failed to parse/],
  ['a flag that this helm lacks', () => ['app', '--helm=helm3', '--force-conflicts'], /has no --force-conflicts/],
  ['a flag that would skip the writes', () => ['app', '--dry-run'], /--dry-run/],
  ['a chart version without a chart', () => ['app', '--version', '1.0.0'], /--version needs a chart/],
  ['a release that does not exist', () => ['other', chartOf('')], /--install/],
])('says in one line that it cannot tell with %s', async (_, args, message) => {
  const result = await plan(args());
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  // Progress lines end in dots.
  expect(result.stderr.split('\n').filter((line) => line && !line.endsWith('...'))).toHaveLength(1);
  expectNoSecret(result);
});

it('plans the place that helm would upgrade, unless flags name another', async () => {
  const planIn = (env: Record<string, string>, ...flags: string[]) =>
    cluster.keelson(['plan', 'app', ...flags], { env });
  const HELM_NAMESPACE = release.namespace;
  expect((await planIn({ HELM_NAMESPACE })).stdout).toContain(`${HELM_NAMESPACE}/app`);
  expect((await planIn({ HELM_NAMESPACE }, '-n', 'default')).stderr).toContain('To plan a first install');
  expect((await planIn({ HELM_KUBECONTEXT: 'elsewhere' })).stderr).toContain('"elsewhere"');
  expect((await planIn({ HELM_NAMESPACE, HELM_KUBEASUSER: 'nobody' })).stderr).toContain('nobody');
  expect((await planIn({ HELM_NAMESPACE, HELM_KUBECAFILE: 'ca.crt' })).stdout).toContain('Not tried: HELM_KUBECAFILE.');
  expect(await planIn({ HELM_KUBEAPISERVER: cluster.server })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cannot follow Helm's HELM_KUBEAPISERVER"),
  });
});

it.for([
  ['secret', 'configmap'],
  ['configmap', 'secret'],
] as const)('looks where helm looks for a release in %s storage', async ([home, other]) => {
  const app = await TestRelease.prepare(cluster, 3);
  const chart = chartOf(configMap('{level: warn}'));
  const args = ['app', chart, '-n', app.namespace];
  const upgrade = (HELM_DRIVER: string) => cluster.run(['helm3', 'upgrade', '-i', ...args], { env: { HELM_DRIVER } });
  const planIn = (HELM_DRIVER: string, ...flags: string[]) =>
    cluster.keelson(['plan', '--helm=helm3', ...args, ...flags], { env: { HELM_DRIVER } });
  const jsonIn = async (driver: string, ...flags: string[]) =>
    JSON.parse((await planIn(driver, '-ojson', ...flags)).stdout);
  await upgrade(home);
  await upgrade(home);
  expect((await planIn('')).stdout).toContain(
    home === 'secret' ? 'The upgrade will succeed' : 'With HELM_DRIVER=configmap, the upgrade will succeed',
  );
  expect(await planIn(other)).toMatchObject({ code: 2, stderr: expect.stringContaining(`Set HELM_DRIVER=${home}`) });

  await app.merge('configmap/app', { data: { level: 'debug' } });
  const install = await jsonIn(other, '--install');
  expect(install).toMatchObject({
    outcome: 'succeeds',
    summary: { wiped: 1 },
    notes: [expect.stringContaining('a second one')],
  });
  expect(install.revision).toBeUndefined();
  await upgrade(other);
  expect((await app.get('configmap/app')).data).toEqual({ level: 'warn' });
  expect([(await jsonIn(home)).revision, (await jsonIn(other)).revision]).toEqual([2, 1]);
});

it('hides even a short value that the server quotes in refusing a Secret', async () => {
  const { code, stdout } = await plan(['app', '--set', 'password=4711', '-o', 'json']);
  const secret = JSON.parse(stdout).objects.find(({ kind }: { kind: string }) => kind === 'Secret');
  expect([code, secret.error]).toEqual([1, expect.stringContaining('expected string')]);
  expect(secret.error).not.toContain('4711');
});

it('cannot tell for a user who may only read', async () => {
  const result = await plan(['app'], { kubeconfig: await release.reader() });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('same rights as the upgrade') });
});

it('ends helm and removes its files on Ctrl-C', async () => {
  const [scratch, started] = [cluster.folder(), join(cluster.folder(), 'started')];
  const renderer = fileOf(`#!/bin/sh\ntouch ${started}\nexec sleep 60\n`);
  chmodSync(renderer, 0o755);
  const args = [KEELSON_BIN, 'plan', 'app', '-n', release.namespace, '--helm=helm3', `--post-renderer=${renderer}`];
  const child = spawn(process.execPath, args, { env: { ...cluster.env, TMPDIR: scratch } });
  await until('helm renders', async () => existsSync(started));
  child.kill('SIGINT');
  expect(await once(child, 'exit')).toEqual([130, null]);
  expect(readdirSync(scratch)).toEqual([]);
});

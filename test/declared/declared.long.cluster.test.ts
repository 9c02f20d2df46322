import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, it } from 'vitest';
import type { Report, UpgradePlans } from '../../src/index.js';
import { type Files, KEELSON_BIN } from '../support/cluster.js';
import { helmfile, Tofu, writeHelmfile } from '../support/declared.js';
import { cluster } from '../support/shared-cluster.js';
import { until } from '../support/until.js';

const CONFIG = `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data: {hello: {{ .Values.hello | default "world" | quote }}, other: {{ .Values.other | default "world" | quote }} }
`;
const chart = () => cluster.chart({ 'templates/config.yaml': CONFIG });
const json = async <T>(args: string[], env = {}) => {
  const { code, stdout, stderr } = await cluster.keelson([...args, '-o=json'], { env });
  return { code, text: stdout + stderr, ...(JSON.parse(stdout || '{}') as T) };
};
const edit = (namespace: string, data: object) =>
  cluster.api('PATCH', `/api/v1/namespaces/${namespace}/configmaps/app?fieldManager=kubectl-patch`, { data });

async function declare(releases: object[], files: Files = {}, more: object = {}) {
  const [namespace, ref, folder] = [await cluster.namespace(), chart(), cluster.folder(files)];
  const write = (all: object[]) => {
    const placed = all.map((one) => ({ name: 'app', namespace, chart: ref, ...one }));
    writeHelmfile(folder, { ...more, releases: placed });
  };
  write(releases);
  return { namespace, ref, folder, write, flag: `--helmfile=${folder}/helmfile.yaml` };
}

describe.concurrent('a helmfile', () => {
  it('has its other releases checked beside a template that fails, and runs no sync hook', async ({ expect }) => {
    const hooks = [{ events: ['presync', 'postsync'], command: 'touch', args: ['synced'] }];
    const { folder, write, flag } = await declare([{}, { name: 'old' }], {
      'bad.yaml.gotmpl': 'a: {{ fail "no luck" }}',
    });
    await helmfile(cluster, folder, 'sync');
    write([
      { hooks, set: [{ name: 'hello', value: 'moon' }] },
      { name: 'old', installed: false },
      { name: 'new' },
      { name: 'bad', values: ['bad.yaml.gotmpl'] },
      { name: 'far', kubeContext: 'elsewhere' },
    ]);
    const report = await json<Report>(['diff', flag]);
    expect(report).toMatchObject({ code: 2, warnings: [expect.stringContaining('--context elsewhere')] });
    expect(report.releases).toMatchObject([
      { name: 'app', declared: { state: 'differs', changes: [{ field: 'values.hello', expected: 'moon' }] } },
      { name: 'bad', errors: [expect.stringContaining('no luck')] },
      { name: 'new', declared: { state: 'not-installed' } },
      { name: 'old', declared: { changes: [{ field: 'installed' }] } },
    ]);
    expect(await json<UpgradePlans>(['plan', flag])).toMatchObject({
      code: 2,
      errors: [expect.stringContaining('no luck')],
      plans: [{ name: 'app' }, { name: 'old', instead: 'uninstall' }, { name: 'new' }],
      summary: { releases: 3, create: 1, update: 1, delete: 1, errors: 1 },
    });
    for (const format of ['text', 'markdown', 'html'])
      for (const command of ['diff', 'plan'])
        expect((await cluster.keelson([command, flag, `-o=${format}`])).stdout).toMatch(/moon.*no luck|no luck.*moon/s);
    expect(existsSync(`${folder}/synced`)).toBe(false);
  });

  it("is compared by its folder's templates, with only the right to read", async ({ expect }) => {
    const { namespace, ref, folder, write, flag } = await declare([{}]);
    await helmfile(cluster, folder, 'sync');
    await cluster.kubectl('create', 'role', 'reader', '--verb=get,list', '--resource=*.*', '-n', namespace);
    await cluster.kubectl(
      'create',
      'rolebinding',
      'reader',
      '--role=reader',
      `--serviceaccount=${namespace}:reader`,
      '-n',
      namespace,
    );
    const reader = `--kubeconfig=${await cluster.kubeconfigFor(namespace, 'reader')}`;
    expect(await json<Report>(['diff', flag, reader])).toMatchObject({ code: 0, summary: { notAsDeclared: 0 } });
    writeFileSync(`${ref}/templates/config.yaml`, CONFIG.replace('world', 'moon!'));
    const { code, releases } = await json<Report>(['diff', flag, reader]);
    expect([code, releases[0]?.declared?.changes]).toMatchObject([1, [{ field: 'chart.templates/config.yaml' }]]);
    write([{}, { namespace: 'kube-system' }]);
    expect(await json<Report>(['diff', flag, reader])).toMatchObject({
      code: 2,
      errors: [expect.stringContaining('releases of kube-system are not checked')],
      releases: [{ namespace }],
    });
  });

  it('keeps decrypted and fetched secrets out of the output, and off the disk', async ({ expect }) => {
    // The plugin stands in for helm-secrets, and prints the file as it is.
    const plugins = cluster.folder({
      'secrets/plugin.yaml': 'name: secrets\nversion: 4.6.0\ncommand: $HELM_PLUGIN_DIR/run.sh\n',
      'secrets/run.sh': '#!/bin/sh\ncat "$2"\n',
    });
    chmodSync(`${plugins}/secrets/run.sh`, 0o755);
    const files = { 'secrets.yaml': 'hello: decrypted-words', 'fetched.txt': 'fetched-words' };
    const { folder, write, flag } = await declare([{ values: [{ hello: 'former-words' }] }], files, {
      helmBinary: 'helm3',
    });
    await helmfile(cluster, folder, 'sync');
    write([{ secrets: ['secrets.yaml'], values: [{ other: `ref+file://${folder}/fetched.txt` }] }]);
    const env = { HELM_PLUGINS: plugins, TMPDIR: cluster.folder() };
    for (const command of ['diff', 'plan']) {
      const { text } = await json([command, flag], env);
      expect(text).toMatch(/hello.*\(hidden\).*other.*\(hidden\)/s);
      expect(text).not.toMatch(/-words/);
    }
    expect([readdirSync(env.TMPDIR), readdirSync(folder).sort()]).toEqual([
      [],
      ['fetched.txt', 'helmfile.yaml', 'secrets.yaml'],
    ]);
  });

  it('leaves no process and no file after Ctrl-C', async ({ expect }) => {
    const hooks = [{ events: ['prepare'], command: 'sh', args: ['-c', 'trap "" INT; echo $$ > pid; exec sleep 300'] }];
    const { folder, flag } = await declare([{ hooks }]);
    const TMPDIR = cluster.folder();
    const child = spawn(process.execPath, [KEELSON_BIN, 'diff', flag], { env: { ...cluster.env, TMPDIR } });
    const pid = await until(
      'the hook runs',
      () => existsSync(`${folder}/pid`) && readFileSync(`${folder}/pid`, 'utf8').trim(),
    );
    child.kill('SIGINT');
    expect([(await once(child, 'exit'))[0], readdirSync(TMPDIR)]).toEqual([130, []]);
    const isRunning = () => existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    await until('the hook has ended', () => !isRunning());
  });

  it('has keep write only to a layer that counts', async ({ expect }) => {
    const files = { 'base.yaml': 'hello: base\nother: base\n', 'prod.yaml': 'other: prod\n', 'stray.yaml': 'a: 1\n' };
    const { namespace, folder, flag } = await declare([{ values: ['base.yaml', 'prod.yaml'] }], files);
    await helmfile(cluster, folder, 'sync');
    await edit(namespace, { hello: 'moon', other: 'mars' });
    const keep = (...more: string[]) => cluster.keelson(['keep', 'app', '--as=values', flag, ...more]);
    expect(await keep()).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/other comes from the values file \S+prod.yaml/),
    });
    expect(await keep(`--write=${folder}/stray.yaml`)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('is not among'),
    });
    expect(await keep(`--write=${folder}/base.yaml`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('prod.yaml would override'),
    });
    expect(readFileSync(`${folder}/base.yaml`, 'utf8')).toBe('hello: moon\nother: base\n');
  });

  it('has keep change no other release through a file that they share', async ({ expect }) => {
    const twin = { name: 'twin', values: ['base.yaml', { other: 'own' }], kubeContext: 'elsewhere' };
    const files = { 'base.yaml': 'hello: base\nother: base\n' };
    const { namespace, folder, write, flag } = await declare([{ values: ['base.yaml'] }], files);
    await helmfile(cluster, folder, 'sync');
    write([{ values: ['base.yaml'] }, twin]);
    await edit(namespace, { hello: 'moon', other: 'mars' });
    const args = ['keep', 'app', '--as=values', flag, '--selector=name=app', `--write=${folder}/base.yaml`];
    expect(await cluster.keelson(args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`needs hello, but the file would also change ${namespace}/twin`),
    });
    expect(readFileSync(`${folder}/base.yaml`, 'utf8')).toBe('hello: base\nother: mars\n');
  });

  it('is compared by the files that its templates read, also where drift detection is off', async ({ expect }) => {
    const ref = cluster.chart({
      'templates/config.yaml': CONFIG.replace('.Values.hello', '.Files.Get "files/hello"'),
      'files/hello': 'one',
      'README.md': 'one',
    });
    const { folder, write, flag } = await declare([{ chart: ref }]);
    await helmfile(cluster, folder, 'sync');
    const off = '{apiVersion: keelson.dev/v1alpha1, kind: DriftPolicy, metadata: {name: off1}, spec: {mode: "off"}}';
    const diff = () => json<Report>(['diff', flag, `--policy=${cluster.folder({ 'off.yaml': off })}/off.yaml`]);
    writeFileSync(`${ref}/README.md`, 'two');
    expect(await diff()).toMatchObject({ code: 0, releases: [{ state: 'skipped', declared: { state: 'same' } }] });
    writeFileSync(`${ref}/files/hello`, 'two');
    expect(await diff()).toMatchObject({
      code: 1,
      releases: [{ declared: { changes: [{ field: 'chart.files/hello' }] } }],
    });
    write([{ chart: './gone' }]);
    expect(await diff()).toMatchObject({ code: 2, text: expect.stringContaining('gone') });
  });
});

it.concurrent('a Terraform plan hides what is sensitive, and names what is unknown, binary or going', async ({
  expect,
}) => {
  const [namespace, tofu, ref] = [await cluster.namespace(), await Tofu.init(cluster), chart()];
  const release = (name: string, more = {}) => ({ name, namespace, chart: ref, wait: false, ...more });
  const app = (value: string) => release('app', { set_sensitive: [{ name: 'hello', value }] });
  await tofu.plan({ app: app('first-words'), late: release('late'), old: release('old') });
  await tofu.apply();
  await edit(namespace, { hello: 'moon' });
  const late = release('late', { set: [{ name: 'hello', value: '$' + '{terraform_data.later.id}' }] });
  const flag = `--terraform=${await tofu.plan({ app: app('second-words'), late }, { terraform_data: { later: {} } })}`;
  const [report, plans] = [
    await json<Report>(['diff', flag]),
    await json<UpgradePlans>(['plan', flag, `--terraform=${tofu.folder}/saved`]),
  ];
  const unknown = expect.stringContaining('will be: set hello');
  expect(report).toMatchObject({
    code: 2,
    releases: [
      { declared: { changes: [{ expected: '(hidden)', actual: '(hidden)' }] } },
      { errors: [unknown] },
      { declared: { state: 'differs' } },
    ],
  });
  expect(plans).toMatchObject({
    code: 2,
    errors: [expect.stringContaining('is a binary Terraform plan'), unknown],
    plans: [{ name: 'app', summary: { wiped: 1 } }, { instead: 'uninstall' }],
  });
  expect(report.text + plans.text).not.toMatch(/-words/);
  expect(plans.plans[0]?.objects[0]?.advice).toContain(flag);
});

it.concurrent('a write-only value is hidden, though no plan has it', async ({ expect }) => {
  const [namespace, tofu] = [await cluster.namespace(), await Tofu.init(cluster)];
  const secret = { set_wo: [{ name: 'hello', value: 'hidden-words' }], set_wo_revision: 1 };
  const releases = { app: { name: 'app', namespace, chart: chart(), wait: false, ...secret } };
  await tofu.plan(releases);
  await tofu.apply();
  await edit(namespace, { hello: 'moon' });
  const { text } = await json<Report>(['diff', `--terraform=${await tofu.plan(releases)}`]);
  expect(text).toMatch(/"expected": "\(hidden\)".*write-only|write-only.*"expected": "\(hidden\)"/s);
  expect(text).not.toContain('-words');
});

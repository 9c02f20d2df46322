import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startDenying } from '../../support/admission.js';
import { KEELSON_BIN } from '../../support/cluster.js';
import { FaultyProxy } from '../../support/faulty-proxy.js';
import { configMap, deployment, hook, object } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { nextSecond, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';

// Every value that must not be shown begins with "zq".
const MANIFEST =
  configMap('{note: none, licence: {{ .Values.licence | default "zq-licence" }} }') +
  object('v1', 'Secret', 'stringData: {key: {{ .Values.key }} }') +
  deployment({
    spec: 'replicas: 0,',
    container: `env: [{name: UPSTREAM, valueFrom: {secretKeyRef: {name: outside, key: k}}},
      {name: DB_PASSWORD, value: {{ .Values.db }} }],`,
  });
const fileOf = (text: string): string => join(cluster.folder({ file: text }), 'file');
const policy = (): string =>
  `--policy=${fileOf('{apiVersion: keelson.dev/v1alpha1, kind: DriftPolicy, spec: {mask: [{paths: [/data/licence]}]}}')}`;

/** Its Secret has been rotated once. */
async function install(): Promise<TestRelease> {
  const app = await TestRelease.prepare(cluster);
  for (const key of ['zq-Rotated-1', 'zq-Current-2']) await app.deploy(MANIFEST, `--set=key=${key},db=zqold`);
  return app;
}

async function edit(app: TestRelease): Promise<void> {
  await app.merge('configmap/app', { data: { note: 'try zq-Rotated-1 here', licence: 'zq-other' } });
  await app.kubectl('set', 'env', 'deployment/app', 'LEVEL=chatty', 'DB_PASSWORD=zqnew', 'UPSTREAM=zqpasted');
}

async function said(app: TestRelease, command: string, ...args: string[]): Promise<string> {
  const { stdout, stderr } = await cluster.keelson([command, 'app', '-n', app.namespace, ...args]);
  return stdout + stderr;
}

/** The namespace has random letters. */
function expectMasked(app: TestRelease, text: string, ...readable: string[]): void {
  expect(text.replaceAll(app.namespace, '')).not.toMatch(/zq(-|old|new|pasted)/);
  for (const part of readable) expect(text).toContain(part);
}

const variable = (app: TestRelease, name: string): Promise<string> =>
  app.read('deployment/app', `.spec.template.spec.containers[0].env[?(@.name=="${name}")].value`);

describe('credentials', () => {
  it('are hidden by every command, while heal and undo write the true values', async () => {
    const app = await install();
    await edit(app);
    for (const format of ['text', 'json', 'markdown', 'html'])
      expectMasked(app, await said(app, 'diff', policy(), '-o', format), 'chatty', 'outside', 'try (hidden) here');
    expectMasked(app, await said(app, 'plan', policy(), '--reuse-values', '--set=db=zqnew2', '-o=json'), 'chatty');
    expectMasked(app, await said(app, 'keep', policy(), '--as=patch'), 'env[DB_PASSWORD].value', 'never printed');
    expectMasked(app, await said(app, 'heal', policy(), '--yes'), 'chatty');
    expect([await variable(app, 'DB_PASSWORD'), await app.read('configmap/app', '.data.licence')]).toEqual([
      'zqold',
      'zq-licence',
    ]);
    for (const id of ['1', '2'])
      expectMasked(app, await said(app, 'undo', id, policy(), '--yes', '--reason=was zq-Rotated-1'), '(hidden)');
    expect([await variable(app, 'DB_PASSWORD'), await variable(app, 'UPSTREAM')]).toEqual(['zqnew', 'zqpasted']);
    await said(app, 'pause', '--for=5m', '--reason=INC-42 zq-Current-2 token=zq-9');
    expectMasked(app, await said(app, 'diff', policy(), '-o=json'), 'INC-42 (hidden) token=(hidden)');
    expectMasked(app, await said(app, 'history', policy(), '-o=json'), 'chatty', 'was (hidden)');
    const all = await cluster.keelson(['history', '-n', app.namespace, policy(), '-o=json']);
    expectMasked(app, all.stdout, 'chatty', 'try (hidden) here');
  });

  it("are hidden in a pause's reason that only later becomes a Secret's value", async () => {
    const app = await install();
    await said(app, 'pause', '--for=5m', '--reason=rotating to zq-Next-3');
    await app.merge('secret/app', { stringData: { key: 'zq-Next-3' } });
    expectMasked(app, await said(app, 'diff', '-o=json'), 'rotating to (hidden)');
  });

  it("are not promised by plan's advice on keeping a Secret's value", async () => {
    const app = await install();
    await app.merge('secret/app', { stringData: { key: 'zq-Next-3' } });
    for (const flag of ['--server-side=true', '--server-side=false']) {
      const plan = await said(app, 'plan', '--reuse-values', flag);
      expectMasked(app, plan, "put the new value into the chart's values");
      expect(plan).not.toContain('keelson keep');
    }
  });

  it('are hidden where the server quotes them in refusing an upgrade', async () => {
    const app = await TestRelease.install(cluster, configMap('{}', 'name: app, labels: {token: "{{ .Values.a }}"}'));
    expectMasked(app, await said(app, 'plan', '--set=a=zq-not a label'), 'Invalid value: "(hidden)"');
  });

  it('are written to a values file by keep, and never printed', async () => {
    const [app, file] = [await install(), fileOf('')];
    await app.kubectl('set', 'env', 'deployment/app', 'DB_PASSWORD=zqnew');
    const printed = await cluster.keelson(['keep', 'app', '-n', app.namespace, '--as=values']);
    expect(printed).toMatchObject({ code: 1, stdout: '' });
    expectMasked(app, printed.stderr, '--write');
    expectMasked(app, await said(app, 'keep', '--as=values', '--write', file), 'db: (hidden)');
    expect(readFileSync(file, 'utf8')).toBe('db: zqnew\n');
  });

  it('are hidden in the log, the audit log, Events and the page of a watch that heals', async () => {
    const app = await install();
    const watch = await startWatch(cluster, ['-n', app.namespace, '--mode=heal', '--ui', '--audit-log=-', policy()]);
    onTestFinished(async () => void (await watch.stop()));
    await edit(app);
    await until('both heals are told', () => watch.output().match(/"event":"healed"/g)?.length === 2);
    expectMasked(app, watch.output(), 'chatty', 'try (hidden) here');
    expectMasked(app, await (await fetch(watch.url)).text(), 'chatty');
    expectMasked(app, await app.kubectl('get', 'events', '-o=json'));
    expect(await variable(app, 'DB_PASSWORD')).toBe('zqold');
  });

  it('are hidden when the webhook refuses them', async () => {
    const app = await install();
    const watch = await startDenying(cluster, app, { flags: ['--audit-log=-'] });
    const data = { note: 'try zq-Rotated-1 here', 'zq-Current-2': 'x', password: 'zqnew' };
    const refusal = await app.merge('configmap/app', { data }).catch(String);
    await until('the refusal is told', () => watch.output().includes('"event":"denied"'));
    expectMasked(app, `${refusal}${watch.output()}`, 'keelson pause', 'try (hidden) here');
  });
});

describe('the Secrets of earlier revisions', () => {
  it('are read only when there is a text to show, also in a note', async (context) => {
    const app = await TestRelease.prepare(cluster);
    for (const key of ['zq-Rotated-1', 'zq-Current-2'])
      await app.deploy(configMap() + object('v1', 'Secret', `stringData: {key: ${key} }`));
    const proxy = await FaultyProxy.start(context, cluster);
    const readsOfFirstRevision = async (): Promise<number> => {
      const before = proxy.seen.length;
      await app.diff({}, proxy.kubeconfig);
      return proxy.seen.slice(before).filter(({ url }) => url.pathname.endsWith('sh.helm.release.v1.app.v1')).length;
    };
    // The search for strays reads it once.
    expect(await readsOfFirstRevision()).toBe(1);
    // A write in the upgrade's own second has the engine itself read the earlier revisions.
    await nextSecond();
    await app.merge('configmap/app', { data: { note: 'zq-Rotated-1' } }, 'copier');
    expect(await readsOfFirstRevision()).toBe(2);
    expect(JSON.stringify(await app.diff())).not.toContain('zq-Rotated-1');
  });

  it('include those of hooks, for every command', async () => {
    const app = await TestRelease.prepare(cluster);
    const hook = `---
{apiVersion: v1, kind: Secret, stringData: {key: "{{ .Values.key }}"},
  metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade"} } }
`;
    const manifest = configMap('{note: "{{ .Values.note }}"}') + hook;
    for (const key of ['zq-Rotated-1', 'zq-Current-2']) await app.deploy(manifest, `--set=key=${key},note=none`);
    // A write in the second in which a hook ran would count as the hook's.
    await nextSecond();
    await app.merge('configmap/app', { data: { note: 'try zq-Rotated-1 here' } });
    for (const as of ['patch', 'values']) expectMasked(app, await said(app, 'keep', `--as=${as}`), 'never printed');
    await said(app, 'heal', '--yes');
    expectMasked(app, await said(app, 'history', '-o=json'), 'try (hidden) here');
    expectMasked(app, (await cluster.keelson(['history', '-n', app.namespace, '-o=json'])).stdout, 'try (hidden) here');
    expectMasked(app, await said(app, 'undo', '--yes'), 'try (hidden) here');
  });

  it("are read for a pause's reason, also when nothing has drifted", async () => {
    const app = await TestRelease.install(cluster, configMap());
    await said(app, 'pause', '--for=5m', '--reason=rotating to zq-Rotated-1');
    for (const key of ['zq-Rotated-1', 'zq-Current-2'])
      await app.deploy(configMap() + object('v1', 'Secret', `stringData: {key: ${key} }`));
    expectMasked(app, await said(app, 'diff', '-o=json'), 'rotating to (hidden)');
    const watch = await startWatch(cluster, ['-n', app.namespace, '--ui']);
    onTestFinished(async () => void (await watch.stop()));
    const page = async (): Promise<string> => (await fetch(watch.url)).text();
    await until('the pause is shown', async () => (await page()).includes('rotating to'));
    expectMasked(app, await page(), 'rotating to (hidden)');
  });

  it("include a hook's Secret that Helm has deleted", async () => {
    const secret = hook(
      'seed',
      'pre-install',
      'stringData: {key: zq-Hooked-1}',
      'Secret',
      'helm.sh/hook-delete-policy: hook-succeeded',
    );
    const app = await TestRelease.install(cluster, configMap() + secret);
    await nextSecond();
    await app.merge('configmap/app', { data: { colour: 'zq-Hooked-1' } });
    expectMasked(app, await said(app, 'diff'), 'data.colour');
  });

  it('hide every text if they are too large to look for', async () => {
    const app = await TestRelease.prepare(cluster);
    for (const key of ['{{ repeat 400000 "a" }}', 'b'])
      await app.deploy(configMap() + object('v1', 'Secret', `stringData: {key: ${key} }`));
    await app.merge('configmap/app', { data: { colour: 'zq-red' } });
    expectMasked(app, await said(app, 'diff'), 'data.colour', 'more than 512 KiB');
    await said(app, 'pause', '--for=5m', '--reason=was zq-red');
    expectMasked(app, await said(app, 'history', '-o=json'), '"reason": "(hidden)"');
  });
});

it('values that are piped to plan reach helm, but never a file, and a killed plan leaves nothing', async () => {
  const app = await TestRelease.install(cluster, configMap('{a: "{{ .Values.a }}", b: "{{ .Values.b }}"}'));
  const [scratch, rendered] = [cluster.folder(), join(cluster.folder(), 'rendered')];
  const renderer = fileOf(`#!/bin/sh\ncat > ${rendered}.part\nmv ${rendered}.part ${rendered}\nexec sleep 5\n`);
  chmodSync(renderer, 0o755);
  const plan = [process.execPath, KEELSON_BIN, 'plan', 'app', '-n', app.namespace, '--helm=helm3'];
  const script = `exec "$@" --post-renderer=${renderer} -f - -f <(echo 'b: zq-second')`;
  const child = spawn('bash', ['-c', script, 'bash', ...plan], { env: { ...cluster.env, TMPDIR: scratch } });
  child.stdin.end('a: zq-first');
  await until('helm renders', () => existsSync(rendered));
  const files = readdirSync(scratch, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const onDisk = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8')).join();
  child.kill('SIGKILL');
  await once(child, 'exit');
  expect(readFileSync(rendered, 'utf8')).toMatch(/zq-first.*zq-second/s);
  expect(onDisk).toContain('.Values.a');
  expect(onDisk).not.toContain('zq-');
  await until('its folder is gone', () => readdirSync(scratch).length === 0);
});

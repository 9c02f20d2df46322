import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, type TestContext, test } from 'vitest';
import { FaultyProxy } from '../../support/faulty-proxy.js';
import { configMap, deployment, object } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch, type Watching } from '../../support/watching.js';

async function watching(context: TestContext, app: TestRelease, flags: string[], kubeconfig?: string) {
  const watch = await startWatch(cluster, ['-n', app.namespace, '--ui', ...flags], { kubeconfig });
  context.onTestFinished(async () => void (await watch.stop('SIGKILL')));
  return watch;
}

const pageOf = async ({ url }: Watching) => (await (await fetch(url)).text()).replace(/<script>.*/s, '');
const shows = (watch: Watching, text: string | RegExp) =>
  until(`the page shows ${text}`, async () => (await pageOf(watch)).match(text)?.input, 45_000);
const reads = (watch: Watching, metric: string, value: number) =>
  until(`${metric} is ${value}`, async () => (await watch.metric(metric)) === value, 45_000);

describe.concurrent('what watch shows', () => {
  test('masks a past heal once a Secret holds its value, and keeps a pause through an upgrade', async (context) => {
    const chart = (password: string) => configMap() + object('v1', 'Secret', `stringData: {password: ${password}}`);
    const app = await TestRelease.install(cluster, chart('first-passphrase'));
    const watch = await watching(context, app, ['--mode=heal']);
    await app.merge('configmap/app', { data: { hello: 'next-passphrase' } });
    await shows(watch, /id="heals".*first seen.*next-passphrase/s);

    await cluster.keelson(['pause', 'app', '-n', app.namespace, '--for=1h', '--reason=outage']);
    const upgrade = app.deploy(chart('next-passphrase') + deployment(), '--wait', '--timeout=60s');
    context.expect(await shows(watch, /data-states="held/)).toContain('outage');
    await until('the Deployment is there', () => app.read('deployment/app', '.metadata.name'));
    await app.kubectl('scale', 'deployment/app', '--replicas=0');
    await upgrade;
    context.expect(await shows(watch, /id="heals".*\(hidden\)/s)).not.toContain('passphrase');
  });

  test('counts the drift that a long pass has yet to heal, and tells of a refused login', async (context) => {
    const names = ['a', 'b', 'c', 'd'];
    const app = await TestRelease.install(cluster, names.map((name) => configMap('{k: v}', `name: ${name}`)).join(''));
    const proxy = await FaultyProxy.start(context, cluster);
    const watch = await watching(context, app, ['--mode=heal'], proxy.kubeconfig);
    const stalled: (() => void)[] = [];
    proxy.rule = ({ method, url, writes }) =>
      writes && method === 'PUT' && url.pathname.includes('/configmaps/')
        ? new Promise((resume) => stalled.push(() => resume(undefined)))
        : undefined;
    await app.merge('configmap/a', { data: { k: 'edited' } });
    await until('the first heal is under way', () => stalled.length > 0);
    for (const name of names.slice(1)) await app.merge(`configmap/${name}`, { data: { k: 'edited' } });
    await reads(watch, 'keelson_unchecked_objects', 4);
    context.expect(await pageOf(watch)).toContain('data-states="checking"');
    stalled.shift()?.();
    await reads(watch, 'keelson_drifted_objects', 3);
    proxy.rule = () => undefined;
    await until('the next heal is under way', async () => {
      stalled.shift()?.();
      return (await watch.metric('keelson_corrections_total')) === 4;
    });
    await shows(watch, 'data-states="in-sync"');

    proxy.rotateToken();
    writeFileSync(path.join(path.dirname(proxy.kubeconfig), 'token'), 'revoked');
    await app.merge('configmap/a', { data: { k: 'edited' } });
    await shows(watch, /Nothing heard from the cluster since .* refuses the login/);
    await reads(watch, 'keelson_api_in_touch', 0);
    proxy.rotateToken();
    await reads(watch, 'keelson_api_in_touch', 1);
  });

  test('invents no change under a pause after a failed upgrade', async ({ expect }) => {
    const app = await TestRelease.install(cluster, configMap('{hello: one}'));
    const broken = object('v1', 'Service', 'spec: {ports: [{port: 0}]}');
    await expect(app.deploy(configMap('{hello: two}') + broken)).rejects.toThrow();
    await cluster.keelson(['pause', 'app', '-n', app.namespace, '--for=1h']);
    const [release] = (await app.diff()).releases;
    expect(release?.pauses).toHaveLength(1);
    expect(release?.objects.flatMap(({ exempt }) => exempt).filter(({ cause }) => cause === 'paused')).toEqual([]);
  });

  test("has no word on other namespaces' policies, and takes a month's resync and lease", async (context) => {
    const app = await TestRelease.install(cluster, configMap());
    const policy = (name: string, releases: string) =>
      object('keelson.dev/v1alpha1', 'DriftPolicy', `spec: {releases: ["${releases}"], mode: warn}`, `name: ${name}`);
    const folder = cluster.folder({ 'all.yaml': policy('theirs', 'other/*') + policy('typo', `${app.namespace}/ap`) });
    const lease = ['--leader-elect', `--leader-elect-namespace=${app.namespace}`, '--lease-duration=200d'];
    const watch = await watching(context, app, [`--policy=${folder}/all.yaml`, '--resync=30d', ...lease]);
    await until('it warns of its own policy', () => watch.output().includes('typo'));
    context.expect(watch.output()).not.toMatch(/theirs|Overflow|No longer leading/);
  });
});

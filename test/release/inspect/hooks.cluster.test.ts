import { describe, expect, it } from 'vitest';
import { configMap, deployment, hook, hookPod, object } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { fieldsOf, nextSecond, objectsOf, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';

/** There is no kubelet, so `work` stands in for the hook's code. */
async function deployWithHook(app: TestRelease, manifest: string, work: () => Promise<void>): Promise<void> {
  const deploying = app.deploy(manifest + hookPod('post-install,post-upgrade'));
  await until('the hook starts', () => app.read('pod/hook', '.metadata.name'), 60_000);
  await work();
  await nextSecond();
  await cluster.markPod(app.namespace, 'hook', 'Succeeded');
  await deploying;
}

describe.concurrent('the time of a hook does not excuse', () => {
  it('anything, if the hook runs no code', async () => {
    const app = await TestRelease.install(cluster, configMap() + hook('settings', 'post-install', 'data: {a: b}'), 3);
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    const { hooks } = JSON.parse(await app.helm('status', 'app', '-o=json'));
    const time = hooks[0].last_run.started_at.replace(/\.\d+/, '');
    await app.patch('configmap/app', [['replace', '/metadata/managedFields/1/time', time]]);
    await app.merge('configmap/app', { metadata: { labels: { seen: 'yes' } } }, 'operator');
    expect(objectsOf(await app.diff())).toMatchObject([{ changes: [{ field: 'data.hello' }], exempt: [] }]);
  });

  it('an edit right after Helm has finished', async () => {
    const app = await TestRelease.prepare(cluster, 3);
    await deployWithHook(app, configMap(), async () => {});
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    expect(fieldsOf(await app.diff())).toEqual(['data.hello']);
  });

  it('an older risk of the same client', async () => {
    const app = await TestRelease.install(cluster, deployment());
    await app.merge('deployment/app', { spec: { template: { spec: { hostPID: true } } } });
    await deployWithHook(app, deployment(), () => app.merge('deployment/app', { metadata: { labels: { a: 'b' } } }));
    expect(objectsOf(await app.diff())).toMatchObject([
      { changes: [{ field: 'spec.template.spec.hostPID' }], exempt: [{ field: 'metadata.labels.a', cause: 'hook' }] },
    ]);
  });

  it('the risk of a stray, which is still not pruned', async () => {
    const app = await TestRelease.prepare(cluster);
    await deployWithHook(app, deployment(), async () => {
      for (const type of ['NodePort', 'ClusterIP'])
        await app.kubectl('expose', 'deployment/app', '--port=80', `--type=${type}`, `--name=${type.toLowerCase()}`);
    });
    const { releases, summary } = await app.heal({ prune: true });
    expect(releases).toMatchObject([{ strays: [], exemptRisks: [{ name: 'nodeport', cause: 'hook' }] }]);
    expect(summary.risks).toBe(1);
    expect(await app.read('services', '.items[*].metadata.name')).toBe('clusterip nodeport');
  });

  it('drift that watch saw under a pause before the hook', async ({ onTestFinished }) => {
    const app = await TestRelease.install(cluster, configMap());
    const keelson = (...args: string[]) => cluster.keelson([...args, 'app', '-n', app.namespace]);
    await keelson('pause', '--for=10m');
    await app.merge('configmap/app', { data: { debug: 'on' } });
    const watching = await startWatch(cluster, ['-n', app.namespace, '--mode=heal']);
    onTestFinished(async () => void (await watching.stop('SIGKILL')));
    await nextSecond();
    await deployWithHook(app, configMap(), () => app.merge('configmap/app', { data: { token: 'issued' } }));
    await keelson('resume');
    await until('the older edit is undone', async () => !(await app.get('configmap/app')).data?.debug);
    expect((await app.get('configmap/app')).data).toEqual({ hello: 'world', colour: 'blue', token: 'issued' });
  });
});

describe.concurrent('what watch has seen', () => {
  it('is known to diff and heal, also of a Secret', async ({ onTestFinished }) => {
    const manifest = object('v1', 'Secret', 'stringData: {user: app}');
    const app = await TestRelease.install(cluster, manifest);
    await app.merge('secret/app', { stringData: { mine: 'by-hand' } });
    const watching = await startWatch(cluster, ['-n', app.namespace, '--mode=heal']);
    onTestFinished(async () => void (await watching.stop('SIGKILL')));
    await until('the author is stored', () => app.read('secret/keelson.state.app', '.data.authors').catch(() => ''));
    await watching.stop();
    await nextSecond();
    await deployWithHook(app, manifest, () => app.merge('secret/app', { stringData: { token: 'issued' } }));
    expect(fieldsOf(await app.diff())).toEqual(['data.mine']);
    await app.heal();
    expect(Object.keys((await app.get('secret/app')).data ?? {})).toEqual(['token', 'user']);
  });

  it("keeps a hook's risky change held after its revision is pruned, until the change is gone", async ({
    onTestFinished,
  }) => {
    const app = await TestRelease.prepare(cluster);
    const edit = () => app.merge('deployment/app', { spec: { template: { spec: { hostPID: true } } } });
    const hostPID = () => app.read('deployment/app', '.spec.template.spec.hostPID');
    await deployWithHook(app, deployment(), edit);
    const first = await startWatch(cluster, ['-n', app.namespace, '--mode=heal']);
    onTestFinished(async () => void (await first.stop('SIGKILL')));
    await until('the hold is stored', () => app.read('secret/keelson.state.app', '.data.remembered').catch(() => ''));
    await first.stop();
    await app.deploy(deployment());
    await app.kubectl('delete', 'secret/sh.helm.release.v1.app.v1');
    const second = await startWatch(cluster, ['-n', app.namespace, '--mode=heal']);
    onTestFinished(async () => void (await second.stop('SIGKILL')));
    await until('it is held', () => second.output().includes('a hook may have written it'));
    expect(await hostPID()).toBe('true');
    await app.heal();
    await until('watch has seen it go', async () => (await second.metric('keelson_drifted_objects')) === 0);
    await edit();
    await until('the same edit is healed', async () => (await hostPID()) === '');
  });
});

import { describe, expect, test } from 'vitest';
import { refusesEdit, startDenying } from '../support/admission.js';
import { FaultyProxy } from '../support/faulty-proxy.js';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { nextSecond, TestRelease } from '../support/test-release.js';

const KEPT = configMap().replace('name: app', 'name: app, annotations: {helm.sh/resource-policy: keep}');

describe('a review asks the server', () => {
  test.for<[string, (release: TestRelease) => Promise<unknown>]>([
    ['a pause', ({ namespace }) => cluster.keelson(['pause', 'app', '-n', namespace, '--for=5m'])],
    ['an upgrade', (release) => release.deploy(KEPT)],
    ['an uninstall', (release) => release.helm('uninstall', 'app')],
  ])('and so heeds %s that its watches have yet to show', async ([, act], context) => {
    const release = await TestRelease.install(cluster, KEPT);
    const proxy = await FaultyProxy.start(context, cluster);
    const watching = await startDenying(cluster, release, proxy);
    proxy.holdWatches();
    expect(await refusesEdit(cluster, release.namespace)).toBe(true);
    await act(release);
    expect(await refusesEdit(cluster, release.namespace)).toBe(false);
    expect(await watching.metric('keelson_admission_reviews_total{result="failed_open"}')).toBe(0);
  });

  test('each thing once, and nothing for a write that makes no drift', async (context) => {
    const release = await TestRelease.install(cluster, configMap());
    await release.merge('configmap/app', { data: { hello: 'moon' } });
    await release.heal();
    const proxy = await FaultyProxy.start(context, cluster);
    await startDenying(cluster, release, proxy);
    await nextSecond();
    const secretsReadBy = async (work: () => Promise<unknown>) => {
      const { length } = proxy.seen;
      await work();
      return proxy.seen.slice(length).flatMap(({ url }) => /\/secrets\/(.+)/.exec(url.pathname)?.[1] ?? []);
    };
    const annotate = ['annotate', 'configmap/app', 'seen=yes', '--field-manager=reloader', '--dry-run=server'];
    expect(await secretsReadBy(() => release.kubectl(...annotate))).toEqual([]);
    expect((await secretsReadBy(() => refusesEdit(cluster, release.namespace))).sort()).toEqual([
      'keelson.state.app',
      'sh.helm.release.v1.app.v1',
      'sh.helm.release.v1.app.v2',
    ]);
  });

  test('and so lets a value from before adoption be put back, which only the state remembers', async () => {
    // Helm 4.0.0 can adopt only in an upgrade.
    const release = await TestRelease.install(cluster, configMap('{}', 'name: other'));
    await release.kubectl('create', 'configmap', 'app', '--from-literal=old=kept');
    await nextSecond();
    await release.deploy(configMap(), ...(await release.adopting('configmap/app')));
    await release.heal();
    await release.merge('configmap/app', { data: { old: null } });
    await nextSecond();
    await startDenying(cluster, release);
    await expect(release.merge('configmap/app', { data: { old: 'other' } })).rejects.toThrow('changes data.old');
    await release.merge('configmap/app', { data: { old: 'kept' } });
    expect((await release.diff()).summary.changes).toBe(0);
  });
});

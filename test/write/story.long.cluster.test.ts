import { load } from 'js-yaml';
import { describe, expect, it } from 'vitest';
import { useFluxPlane } from '../support/flux-plane.js';
import { ManagedApp } from '../support/managed-app.js';
import { configMap, deployment, object, WEB } from '../support/manifests.js';
import { until } from '../support/until.js';

const plane = useFluxPlane();
const DEPLOY = 'deployment/app';

async function managed(manifest: string) {
  const app = await ManagedApp.fromRepository(plane.cluster, manifest);
  await app.reaches({ Ready: 'True/InstallSucceeded', Drifted: 'False/NoDriftDetected' });
  const keelson = (command: string, ...args: string[]) =>
    plane.cluster.keelson([command, 'app', ...args, '-n', app.release.namespace]);
  const metric = (name: string) => plane.watch.metric(`${name}{namespace="${app.release.namespace}"`);
  return { app, keelson, metric };
}

describe.concurrent('an incident', () => {
  it('hotfix, healed, history, undo, it stays, keep, upgraded, resume, in sync', async () => {
    const { app, keelson, metric } = await managed(
      deployment({ container: 'env: [{name: A, value: "1"}, {name: B, value: "2"}],' }),
    );
    const { release } = app;
    const shown = '..image} {..env[*].name} {..limits.memory} {.metadata.annotations.ticket';
    const hotfix = 'web:hotfix B DEBUG 1Gi 42';
    await release.patch(
      DEPLOY,
      [
        ['replace', `${WEB}/image`, 'web:hotfix'],
        ['remove', `${WEB}/env/0`],
        ['add', `${WEB}/env/-`, { name: 'DEBUG', value: 'yes' }],
        ['add', `${WEB}/resources/limits`, { memory: '1Gi' }],
        ['add', '/metadata/annotations/ticket', '42'],
      ],
      'kubectl-edit',
    );
    await app.shows(DEPLOY, '..image', 'example.test/web:1');

    await until(
      'the heal is confirmed',
      async () => JSON.parse((await keelson('history', '-o=json')).stdout).entries[0]?.confirmed,
    );
    expect((await keelson('history')).stdout).toMatch(
      /#1 .* Deployment .*restored.*containers\[web\]\.image changed by kubectl-edit.*\+ web:hotfix/s,
    );
    expect(await keelson('undo', '--yes')).toMatchObject({ code: 0 });
    await until('the controller has seen it, paused', async () => (await metric('keelson_paused_objects')) === 1);
    expect(await release.read(DEPLOY, shown)).toBe(hotfix);

    const kept = await keelson('keep', '--as', 'patch');
    expect(kept.code).toBe(0);
    await app.change(load(kept.stdout) as object);
    await app.reaches({ Ready: 'True/UpgradeSucceeded' });
    expect(await keelson('resume')).toMatchObject({ code: 0, stdout: expect.stringContaining('Resumed Deployment') });
    await until('the pause is gone', async () => (await metric('keelson_paused')) === 0);
    expect(await keelson('diff')).toMatchObject({ code: 0 });
    expect([await release.read(DEPLOY, shown), await metric('keelson_corrections_total')]).toEqual([hotfix, 1]);
  });

  it('a pause holds at once, for its object alone, through an upgrade, until it expires', async () => {
    const { app, keelson } = await managed(configMap() + configMap('{a: b}', 'name: other'));
    expect(await keelson('pause', 'cm/app', '--for=1h', '--reason=on fire')).toMatchObject({ code: 0 });
    await app.release.merge('configmap/app', { data: { extra: 'kept' } });
    await app.release.merge('configmap/other', { data: { a: 'z' } });
    await app.shows('configmap/other', '.data.a', 'b');
    await app.request('forceAt');
    await app.reaches({ Ready: 'True/UpgradeSucceeded' });
    expect(await keelson('diff')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/is paused until .*: on fire.*data\.extra.*\+ kept/s),
    });
    await keelson('pause', 'configmap/app', '--for=2s');
    await app.shows('configmap/app', '.data.extra', '');
  });

  it('a no-heal window holds while it is open', async () => {
    const { app, metric } = await managed(configMap());
    const { namespace } = app.release;
    const window = (cron: string) =>
      plane.cluster.apply(
        object(
          'keelson.dev/v1alpha1',
          'DriftPolicy',
          `spec: {releases: ["${namespace}/*"], noHealWindows: [{cron: "${cron}", duration: 2h, timeZone: Asia/Tokyo}]}`,
          `name: ${namespace}`,
        ),
      );
    await window('0 * * * *');
    await until('it is open', async () => (await metric('keelson_paused')) === 1);
    await app.release.merge('configmap/app', { data: { hello: 'moon' } });
    await app.shows(
      'driftreport/app',
      '.status.conditions[?(@.type=="InSync")].reason} {.status.pauses[0].source',
      'Paused window',
    );
    await window(`0 ${(new Date().getUTCHours() + 21) % 24} * * *`);
    await app.greets('world');
  });
});

it('a pause outlives the controller', async () => {
  const { app, keelson, metric } = await managed(configMap());
  await keelson('pause', '--for=1h');
  await plane.watch.stop('SIGKILL');
  await app.release.kubectl('delete', 'configmap/app');
  await plane.start();
  expect([await metric('keelson_paused_objects'), await app.release.read('configmap/app', '.data')]).toEqual([1, '']);
  await keelson('resume');
  await app.greets('world');
});

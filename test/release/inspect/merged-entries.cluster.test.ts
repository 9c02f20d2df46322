import { describe, it } from 'vitest';
import { renderText } from '../../../src/index.js';
import { configMap, deployment, object } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { fieldsOf, nextSecond, objectsOf, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';

/** Has the server merge every entry for an update so far into `ancient-changes`. */
async function crowd(app: TestRelease, ...targets: string[]): Promise<void> {
  await nextSecond();
  for (const target of targets)
    for (let i = 0; i < 10; i++)
      await app.merge(target, { metadata: { annotations: { [`a${i}`]: 'x' } } }, `tool-${i}`);
}

const service = (name: string) =>
  object('v1', 'Service', 'spec: {selector: {app: web}, ports: [{port: 80}]}', `name: ${name}`);

describe.concurrent.each([3, 4] as const)('entries of managedFields that the server has merged (Helm %i)', (major) => {
  it('leave additions in view and in place, and the closing line says so', async ({ expect }) => {
    const app = await TestRelease.install(cluster, configMap() + deployment(), major);
    await app.merge('configmap/app', { data: { debug: 'on', hello: 'moon' } });
    await app.merge('deployment/app', { spec: { template: { spec: { hostPID: true } } } });
    await crowd(app, 'configmap/app', 'deployment/app');
    expect(fieldsOf(await app.heal())).toEqual(['data.hello']);
    expect((await app.get('configmap/app')).data).toMatchObject({ debug: 'on', hello: 'world' });
    await app.merge('configmap/app', { metadata: { labels: { late: 'x' } } }, 'late-tool');
    const report = await app.diff();
    expect(report.summary).toMatchObject({ risks: 1, changes: 0, conflictingObjects: 0 });
    const text = renderText(report);
    expect(text).toContain('data.debug: not in the release; managedFields does not say who added it');
    expect(text).toMatch(/No drift in what could be checked\..* Who added fields cannot be told on 2 objects\./);
  });

  it("do not have a controller's values overwritten, nor an opt-out pass without a word", async ({ expect }) => {
    const app = await TestRelease.install(cluster, ['primary', 'hash', 'out'].map(service).join(''), major);
    await app.merge('service/primary', { spec: { selector: { app: 'web-primary' } } }, 'flagger');
    await app.merge(
      'service/hash',
      { spec: { selector: { 'rollouts-pod-template-hash': 'abc' } } },
      'rollouts-controller',
    );
    await app.merge(
      'service/out',
      { metadata: { annotations: { 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' } } },
      'flagger',
    );
    await crowd(app, 'service/primary', 'service/hash', 'service/out');
    const report = await app.heal();
    expect(fieldsOf(report)).toEqual(['spec.selector.app']);
    expect(await app.read('services', '.items[*].spec.selector.*')).toMatch(/^(abc web|web abc) web web-primary$/);
    expect(objectsOf(report).find(({ name }) => name === 'out')?.notes).toContainEqual(
      expect.objectContaining({ field: 'metadata.managedFields', cause: 'untracked' }),
    );
  });

  it('do not make watch forget the drift that it has seen, nor undo what it has not', async ({
    expect,
    onTestFinished,
  }) => {
    const app = await TestRelease.install(cluster, configMap() + service('app'), major);
    await app.merge('service/app', { spec: { selector: { app: 'other' } } });
    await crowd(app, 'service/app');
    await app.using((one) => one.pause({ release: 'app', namespace: app.namespace, forMs: 600_000 }));
    await app.merge('configmap/app', { data: { debug: 'on' } });
    const watching = await startWatch(cluster, ['-n', app.namespace, '--mode', 'heal', '--trust', app.namespace]);
    onTestFinished(async () => void (await watching.stop()));
    await crowd(app, 'configmap/app');
    await app.using((one) => one.resume({ release: 'app', namespace: app.namespace }));
    await until('the addition is undone', async () => (await app.get('configmap/app')).data?.debug === undefined);
    await until('the rest is held', () => watching.output().includes('managedFields no longer says who wrote it'));
    expect(await app.read('service/app', '.spec.selector.app')).toBe('other');
  });
});

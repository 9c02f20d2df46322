import { expect, it } from 'vitest';
import { configMap, deployment, object, WEB } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { objectsOf, TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

const SECRET = object('v1', 'Secret', 'stringData: {password: first-s3cret}');

it.concurrent("puts a program's risky addition first, and fails on it only when asked", async () => {
  const app = await TestRelease.install(cluster, configMap() + deployment());
  const diff = (...flags: string[]) => cluster.keelson(['diff', 'app', '-n', app.namespace, ...flags]);
  await app.patch('deployment/app', [['add', `${WEB}/securityContext`, { privileged: true }]], 'script');
  const [plain, failing, unknown] = await Promise.all([diff(), diff('--fail-on=strays,risk'), diff('--fail-on=luck')]);
  expect([plain.code, failing.code, unknown.code]).toEqual([0, 1, 2]);
  expect(plain.stdout).toMatch(/^RISK .*Deployment app .*privileged: true.*\(by script\)\n/);

  await app.merge('configmap/app', { data: { hello: 'moon' } });
  expect(objectsOf(await app.diff())).toMatchObject([
    { kind: 'Deployment', notes: [{ risk: { level: 'high' } }] },
    { kind: 'ConfigMap' },
  ]);
  expect((await diff('-o=markdown')).stdout).toMatch(/\*\*Risk:\*\*.*privileged[\s\S]*ConfigMap/);
});

it.concurrent('holds the impacts that a policy names for a person, and heals the rest', async () => {
  const app = await TestRelease.install(cluster, deployment() + SECRET);
  const policy = object('keelson.dev/v1alpha1', 'DriftPolicy', 'spec: {hold: [scale-down, secret]}');
  const watch = await startWatch(cluster, [
    '-n',
    app.namespace,
    '--mode=heal',
    '--policy',
    cluster.folder({ 'policy.yaml': policy }),
  ]);
  try {
    await app.kubectl('delete', 'secret/app');
    await app.merge('deployment/app', { spec: { replicas: 5, minReadySeconds: 9 } });
    await until(
      'the rest is healed',
      async () => (await app.get('deployment/app')).spec?.minReadySeconds === undefined,
    );
    await until('both wait', () => ['scale-down', 'secret'].every((one) => watch.output().includes(`impact ${one}`)));
  } finally {
    await watch.stop();
  }
  await app.patch('deployment/app', [['replace', `${WEB}/image`, 'example.test/web:2']]);
  const plan = await app.using((keelson) => keelson.planHeal(app.scope));
  expect(objectsOf(plan.report)).toMatchObject([
    { kind: 'Secret', heal: { action: 'create', impact: ['secret'] } },
    { kind: 'Deployment', heal: { action: 'update', impact: ['restart', 'scale-down'] } },
  ]);
  expect((await app.heal()).summary.healedObjects).toBe(2);
});

import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import type { Report } from '../../src/index.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { configMap, hook, object, widgetCrd } from '../support/manifests.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

const RBAC = 'rbac.authorization.k8s.io/v1';
const CLAIM = 'spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}';
const KEPT = 'annotations: {helm.sh/resource-policy: keep}';
const MOUNT = (name: string) =>
  `{restartPolicy: Never, containers: [{name: a, image: example.test/a}], volumes: [{name: v, secret: {secretName: ${name}}}]}`;

// One of these tests breaks discovery. Without controllers, the pods of a deleted workload linger as they can for real.
let plane: ControlPlane;
beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  await plane.cluster.apply(widgetCrd('example.test'));
  await plane.cluster.crdsEstablished();
}, 120_000);
afterAll(() => plane.stop());

const secret = (name: string) => object('v1', 'Secret', '', `name: ${name}, ${KEPT}`);
const widget = (name: string, spec = '{}') =>
  object('example.test/v1', 'Widget', `spec: ${spec}`, `name: ${name}, ${KEPT}`);

/** A release whose earlier revision has left these objects behind. */
async function withLeftovers(leftovers: string, current = configMap()): Promise<TestRelease> {
  const app = await TestRelease.install(plane.cluster, current + leftovers);
  await app.deploy(current);
  const names = [...leftovers.matchAll(/kind: (\w+)\nmetadata: \{name: ([\w-]+)/g)].map(
    ([, kind, name]) => `${kind}/${name}`,
  );
  await app.kubectl('annotate', ...names, 'helm.sh/resource-policy-');
  return app;
}

async function ownedBy(app: TestRelease, owner: string): Promise<string> {
  const { apiVersion, kind, metadata } = JSON.parse(await app.kubectl('get', owner, '-o=json'));
  return `ownerReferences: [${JSON.stringify({ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true })}]`;
}

/** By the name of each stray, why it stays, or else its result. */
function outcomes({ releases }: Report): Record<string, string | undefined> {
  const strays = releases.flatMap((release) => release.strays ?? []);
  return Object.fromEntries(
    strays.map(({ name, heal }) => [name, heal && 'reason' in heal ? heal.reason : heal?.result]),
  );
}

const because = (text: string) => expect.stringContaining(text);

it('deletes what it planned to, and keeps what anything in the cluster owns a claim through or refers to', async () => {
  const job = object('batch/v1', 'Job', `spec: {template: {spec: ${MOUNT('for-job')}}}`, `name: once, ${KEPT}`);
  const role = (name: string) => object(RBAC, 'ClusterRole', '', `name: ${name}, ${KEPT}`);
  const app = await withLeftovers(
    ['for-owner', 'for-job', 'for-volume', 'for-afar', 'for-hook'].map(secret).join('') +
      [widget('owner', '{login: for-owner}'), widget('idle'), job, role('bound'), role('unbound')].join(''),
    configMap() + hook('check', 'test', `spec: ${MOUNT('for-hook')}`, 'Pod'),
  );
  const { namespace } = app;
  const pod = async (name: string, owner: string, mounted: string) =>
    object('v1', 'Pod', `spec: ${MOUNT(mounted)}`, `name: ${name}, ${await ownedBy(app, owner)}`);
  const volume = `spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
    csi: {driver: example.test, volumeHandle: a, nodeStageSecretRef: {name: for-volume, namespace: ${namespace}}}}`;
  await plane.cluster.apply(
    (await pod('database', 'widget/owner', 'none')) +
      (await pod('once-a', 'job/once', 'for-job')) +
      object('v1', 'PersistentVolume', volume),
    namespace,
  );
  const claim = object('v1', 'PersistentVolumeClaim', CLAIM, `name: data, ${await ownedBy(app, 'pod/database')}`);
  await plane.cluster.apply(claim, namespace);
  await plane.cluster.apply(
    widget('afar', `{from: {name: for-afar, namespace: ${namespace}}}`) +
      object(RBAC, 'RoleBinding', 'roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bound}'),
    await plane.cluster.namespace(),
  );

  const staying = {
    owner: because(`it owns PersistentVolumeClaim ${namespace}/data`),
    'for-owner': because(`Widget ${namespace}/owner refers to it in spec.login`),
    'for-volume': because('PersistentVolume app refers to it'),
    'for-afar': because('/afar refers to it'),
    'for-hook': because(`Pod ${namespace}/check, as its chart declares it,`),
    bound: because('refers to it in roleRef.name'),
  };
  const going = (result: string) => ({ idle: result, once: result, 'for-job': result, unbound: result });
  await app.using(async (keelson) => {
    const plan = await keelson.planHeal({ ...app.scope, prune: true });
    expect(outcomes(plan.report)).toEqual({ ...staying, ...going('planned') });
    expect(outcomes(await plan.apply())).toEqual({ ...staying, ...going('healed') });
  });
  expect(Object.keys(outcomes(await app.diff())).sort()).toEqual(Object.keys(staying).sort());
});

it('looks again before it deletes, and keeps what a stray that has come to stay needs', async () => {
  const app = await withLeftovers(secret('login') + secret('pull') + secret('spare') + widget('db', '{login: login}'));
  await app.using(async (keelson) => {
    const plan = await keelson.planHeal({ ...app.scope, prune: true });
    expect(plan.writes).toBe(4);
    await plane.cluster.apply(
      object('v1', 'PersistentVolumeClaim', CLAIM, `name: data, ${await ownedBy(app, 'widget/db')}`) +
        object('v1', 'ServiceAccount', 'imagePullSecrets: [{name: pull}]'),
      app.namespace,
    );
    expect(outcomes(await plan.apply())).toEqual({
      db: because('it owns PersistentVolumeClaim'),
      login: because('/db refers to it'),
      pull: because('imagePullSecrets'),
      spare: 'healed',
    });
  });
});

it('neither prunes nor undoes in a namespace that is being deleted', async () => {
  const app = await withLeftovers(secret('old'));
  await app.merge('configmap/app', { data: { hello: 'moon' } });
  await app.heal();
  await app.kubectl('delete', 'namespace', app.namespace, '--wait=false');
  const refusal = because(`The namespace ${app.namespace} is being deleted`);
  expect(outcomes(await app.heal({ prune: true }))).toEqual({ old: refusal });
  expect(await plane.cluster.keelson(['undo', 'app', '-n', app.namespace, '--yes'])).toMatchObject({ stderr: refusal });
  expect(await app.read('configmap/app', '.data.hello')).toBe('world');
});

it('deletes nothing whose users cannot all be listed', async () => {
  const app = await withLeftovers(
    secret('old') + object('v1', 'LimitRange', 'spec: {limits: []}', `name: limits, ${KEPT}`),
  );
  const admin = await app.reader();
  await app.kubectl('create', 'role', 'deleter', '--verb=*', '--resource=secrets,limitranges');
  await app.kubectl('create', 'rolebinding', 'deleter', '--role=deleter', `--serviceaccount=${app.namespace}:reader`);
  // Only its own namespace can use a LimitRange, while any other could use a Secret.
  expect(outcomes(await app.heal({ prune: true }, admin))).toEqual({
    limits: 'healed',
    old: expect.stringMatching(/cannot tell what uses it. Could not list .*HTTP 403/),
  });

  const spec = `spec: {group: down.example.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
    service: {name: none, namespace: ${app.namespace}}}`;
  await plane.cluster.apply(object('apiregistration.k8s.io/v1', 'APIService', spec, 'name: v1.down.example.test'));
  onTestFinished(async () => void (await app.kubectl('delete', 'apiservice/v1.down.example.test')));
  await until('the API is listed', async () => (await app.kubectl('get', '--raw=/apis')).includes('down.example.test'));
  expect(outcomes(await app.heal({ prune: true }))).toEqual({
    old: because('The API down.example.test/v1 is unavailable'),
  });
});

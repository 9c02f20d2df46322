import { describe, expect, it } from 'vitest';
import { configMap, hookPod, object, widgetCrd } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { journalOf } from '../support/state.js';
import { objectsOf, TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

const refusal = (text: string) => ({ heal: { result: 'refused', reason: expect.stringContaining(text) } });
const moon = { data: { hello: 'moon' } };

describe.concurrent('heal', () => {
  it('saves what it overwrites, keeps that through upgrades, and drops it with the release', async () => {
    const app = await TestRelease.install(cluster, configMap());
    await app.merge('configmap/app', moon);
    await app.heal();
    await app.deploy(configMap('{hello: sun}'), '--history-max=1');
    expect(await journalOf(app)).toMatchObject([
      {
        confirmed: true,
        overwritten: [{ path: ['data', 'hello'], before: 'moon' }],
        changes: [{ by: 'kubectl-patch' }],
      },
    ]);
    await app.helm('uninstall', 'app');
    await app.heal({ releases: undefined });
    expect(await app.kubectl('get', 'secrets', '-o=name')).toBe('');
  });

  it('does not correct if the journal cannot be saved', async () => {
    const app = await TestRelease.install(cluster, configMap());
    const kubeconfig = await app.reader();
    await app.kubectl('create', 'role', 'writer', '--verb=update,patch', '--resource=configmaps');
    await app.kubectl('create', 'rolebinding', 'writer', '--role=writer', `--serviceaccount=${app.namespace}:reader`);
    await app.merge('configmap/app', moon);
    expect(objectsOf(await app.heal({}, kubeconfig))).toMatchObject([
      { heal: { result: 'failed', reason: expect.stringContaining('journal') } },
    ]);
    expect(await app.read('configmap/app', '.data.hello')).toBe('moon');
  });

  it('starts again on a conflict, and journals the value that it really overwrote', async () => {
    const app = await TestRelease.install(cluster, configMap());
    await app.merge('configmap/app', moon);
    await app.using(async (keelson) => {
      const plan = await keelson.planHeal(app.scope);
      await app.merge('configmap/app', { data: { hello: 'mars' } });
      await plan.apply();
    });
    expect(await app.read('configmap/app', '.data.hello')).toBe('world');
    expect(await journalOf(app)).toMatchObject([{ overwritten: [{ before: 'mars' }] }]);
  });

  it('does not act on a plan that an upgrade has overtaken', async () => {
    const app = await TestRelease.install(cluster, configMap() + configMap('{a: b}', 'name: dropped'));
    await app.kubectl('delete', 'configmap/dropped');
    const report = await app.using(async (keelson) => {
      const plan = await keelson.planHeal(app.scope);
      await app.deploy(configMap());
      return plan.apply();
    });
    expect(objectsOf(report)).toMatchObject([refusal('Helm changed the release')]);
    expect(await app.read('configmap/dropped', '.metadata.name')).toBe('');
  });

  it('holds a pending release, though an older revision reads deployed, and skips an uninstalled one', async () => {
    const app = await TestRelease.install(cluster, configMap());
    const upgrading = app.deploy(configMap('{hello: sun}') + hookPod('post-upgrade'));
    await until('the hook starts', () => app.read('pod/hook', '.metadata.name'), 60_000);
    expect((await app.heal()).releases).toMatchObject([{ state: 'held', revision: 2, status: 'pending-upgrade' }]);
    expect(await app.read('configmap/app', '.data.hello')).toBe('sun');
    await cluster.markPod(app.namespace, 'hook', 'Succeeded');
    await upgrading;
    await app.helm('uninstall', 'app', '--keep-history');
    expect((await app.heal()).releases).toMatchObject([{ state: 'skipped' }]);
    expect(await app.read('configmap/app', '.metadata.name')).toBe('');
  });

  it("never writes a terminating object, or another release's", async () => {
    const app = await TestRelease.install(cluster, configMap() + configMap('{hello: world}', 'name: taken'));
    await app.merge('configmap/app', { ...moon, metadata: { finalizers: ['a.test/b'] } });
    await app.kubectl('delete', 'configmap/app', '--wait=false');
    const chart = cluster.chart({ 'templates/all.yaml': configMap('{hello: moon}', 'name: taken') });
    await app.merge('configmap/taken', {
      ...moon,
      metadata: { annotations: { 'meta.helm.sh/release-name': 'other' } },
    });
    await app.helm('install', 'other', chart, '--server-side=false');
    expect(objectsOf(await app.heal())).toMatchObject([
      { state: 'terminating', ...refusal('being deleted') },
      { state: 'foreign', ...refusal('/other') },
    ]);
    expect(await app.read('configmap/taken', '.data.hello')).toBe('moon');
  });

  it('never writes in a terminating namespace', async () => {
    const doomed = await cluster.namespace();
    const app = await TestRelease.install(cluster, configMap('{a: b}', `name: app, namespace: ${doomed}`));
    await cluster.apply(configMap('{}', 'name: hold, finalizers: [a.test/b]'), doomed);
    await cluster.kubectl('delete', 'namespace', doomed, '--wait=false');
    await cluster.kubectl('-n', doomed, 'delete', 'configmap/app', '--ignore-not-found');
    expect(objectsOf(await app.heal())).toMatchObject([refusal(`${doomed} is being deleted`)]);
  });

  it('lets an untrusted release write only what an editor of its namespace could', async () => {
    const elsewhere = await cluster.namespace();
    const role = object('rbac.authorization.k8s.io/v1', 'Role', 'rules: []');
    const app = await TestRelease.install(
      cluster,
      configMap() + configMap('{a: b}', `name: far, namespace: ${elsewhere}`) + role,
    );
    await app.kubectl('delete', 'configmap/app', 'role/app');
    await cluster.kubectl('-n', elsewhere, 'delete', 'configmap/far');
    const lift = refusal(`--trust ${app.namespace}`);
    expect(objectsOf(await app.heal({ releases: undefined }))).toMatchObject([
      { heal: { result: 'healed' } },
      lift,
      lift,
    ]);
    expect((await app.heal({ releases: undefined, trust: ['test-*'] })).summary).toMatchObject({
      healedObjects: 2,
      changes: 0,
    });
  });

  it('brings back a deleted CRD and then its objects', async () => {
    const group = 'restored.example.test';
    const app = await TestRelease.install(cluster, widgetCrd(group));
    await cluster.crdsEstablished();
    await app.deploy(widgetCrd(group) + object(`${group}/v1`, 'Widget', 'spec: {size: 1}'));
    await cluster.kubectl('delete', `crd/widgets.${group}`);
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 2, changes: 0 });
  });
});

describe.concurrent('--recreate', () => {
  const claim = (size: string) =>
    object(
      'v1',
      'PersistentVolumeClaim',
      `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: ${size}}}}`,
    );

  it('alone creates a missing claim or Job, and replaces an immutable object', async () => {
    const job = object(
      'batch/v1',
      'Job',
      'spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}',
    );
    const app = await TestRelease.install(cluster, configMap() + claim('1Gi') + job);
    await app.merge('configmap/app', { ...moon, immutable: true });
    await app.merge('configmap/app', { metadata: { annotations: { issued: 'kept' } } }, 'issuer');
    await app.kubectl('delete', 'pvc/app', 'job/app');
    expect(objectsOf(await app.heal())).toMatchObject(Array(3).fill(refusal('--recreate')));
    expect((await app.heal({ recreate: true })).summary).toMatchObject({ healedObjects: 3, changes: 0 });
    expect(await app.get('configmap/app')).toMatchObject({
      data: { hello: 'world' },
      metadata: { annotations: { issued: 'kept' } },
    });
    expect((await app.diff()).summary.changes).toBe(0);
  });

  it('never deletes a claim', async () => {
    const app = await TestRelease.install(cluster, claim('1Gi'));
    await app.kubectl('delete', 'pvc/app');
    await cluster.apply(claim('2Gi'), app.namespace);
    const uid = await app.read('pvc/app', '.metadata.uid');
    expect(objectsOf(await app.heal({ recreate: true }))).toMatchObject([refusal('never deletes')]);
    expect(await app.read('pvc/app', '.metadata.uid')).toBe(uid);
  });

  it('leaves what a custom resource owns, and deletes none that has a finalizer', async () => {
    const app = await TestRelease.prepare(cluster);
    const group = `${app.namespace}.example.test`;
    const immutable =
      '{type: object, properties: {engine: {type: string, x-kubernetes-validations: [{rule: "self == oldSelf", message: is immutable}]}}}';
    await cluster.apply(
      widgetCrd(group).replace('{type: object, x-kubernetes-preserve-unknown-fields: true}', immutable),
    );
    await cluster.crdsEstablished();
    const widget = (engine: string, metadata?: string) =>
      object(`${group}/v1`, 'Widget', `spec: {engine: ${engine}}`, metadata);
    const target = `widgets.${group}/app`;
    await app.deploy(widget('one'));
    await app.kubectl('delete', target);
    await cluster.apply(widget('two', 'name: app, finalizers: [example.test/drop-database]'), app.namespace);
    const owner = JSON.stringify({
      apiVersion: `${group}/v1`,
      kind: 'Widget',
      name: 'app',
      uid: await app.read(target, '.metadata.uid'),
    });
    await cluster.apply(configMap(undefined, `name: data, ownerReferences: [${owner}]`), app.namespace);
    expect(objectsOf(await app.heal({ recreate: true }))).toMatchObject([refusal('drop-database')]);

    await app.merge(target, { metadata: { finalizers: null } });
    expect((await app.heal({ recreate: true })).summary.healedObjects).toBe(1);
    expect((await app.get('configmap/data')).metadata).not.toHaveProperty('ownerReferences');
  });

  it("leaves a StatefulSet's pods running", async () => {
    const set = (name: string) =>
      object(
        'apps/v1',
        'StatefulSet',
        `spec: {serviceName: ${name}, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}`,
      );
    const app = await TestRelease.install(cluster, set('one'));
    const uid = await until('the pod exists', () => app.read('pod/app-0', '.metadata.uid'), 60_000);
    await app.kubectl('delete', 'statefulset/app', '--cascade=orphan');
    await cluster.apply(set('two'), app.namespace);
    expect((await app.heal({ recreate: true })).summary.healedObjects).toBe(1);
    expect([
      await app.read('statefulset/app', '.spec.serviceName'),
      await app.read('pod/app-0', '.metadata.uid'),
    ]).toEqual(['one', uid]);
  });
});

import { beforeAll, describe, expect, it } from 'vitest';
import { useFluxPlane } from '../../support/flux-plane.js';
import { GREETING, ManagedApp } from '../../support/managed-app.js';
import { configMap, deployment, hookPod, object, widgetCrd } from '../../support/manifests.js';
import { until } from '../../support/until.js';

const plane = useFluxPlane();
beforeAll(async () => {
  await plane.cluster.apply(widgetCrd('example.test'));
  await plane.cluster.crdsEstablished();
});

const WIDGET = { apiVersion: 'example.test/v1', kind: 'Widget' };
const widget = (metadata?: string): string =>
  object(WIDGET.apiVersion, WIDGET.kind, 'spec: {wish: {{ .Values.wish | default "good" }} }', metadata);
const BY_STATE = { ...WIDGET, current: "spec.state == 'up'", failed: "spec.state == 'down'" };
const BY_WISH = { ...WIDGET, current: "spec.wish == 'good'", failed: "spec.wish == 'bad'" };
const INSTALLED = { Ready: 'True/InstallSucceeded' };
const waiting = (manifest: string, spec: object) =>
  ManagedApp.fromRepository(plane.cluster, manifest, { install: {}, upgrade: {}, timeout: '10m', ...spec });
const exists = (app: ManagedApp, target: string) =>
  until(`${target} exists`, () => app.release.read(target, '.metadata.name'), 90_000);

describe.concurrent('healthCheckExprs', () => {
  it('holds each step until its object is current: a hook, then the release, then the next hook', async () => {
    const first = widget('name: first, annotations: {helm.sh/hook: pre-install}');
    const last = configMap('{}', 'name: last, annotations: {helm.sh/hook: post-install}');
    const app = await waiting(first + widget() + last, { healthCheckExprs: [BY_STATE] });
    for (const [name, next] of [
      ['first', 'widget/app'],
      ['app', 'configmap/last'],
    ] as const) {
      await exists(app, `widget/${name}`);
      await app.release.merge(`widget/${name}`, { spec: { state: 'starting' } });
      expect([await app.release.read(next, '.metadata.name'), await app.revisions()]).toEqual([
        '',
        ['pending-install'],
      ]);
      await app.release.merge(`widget/${name}`, { spec: { state: 'up' } });
    }
    const { inventory } = await app.reaches(INSTALLED);
    expect(inventory).toEqual({ entries: [{ id: `${app.release.namespace}_app_example.test_Widget`, v: 'v1' }] });
  });

  it('fails at once, though another object is still awaited', async () => {
    const app = await waiting(widget() + deployment(), { healthCheckExprs: [BY_STATE] });
    await exists(app, 'widget/app');
    await app.release.merge('widget/app', { spec: { state: 'down' } });
    expect(JSON.stringify(await app.reaches({ Ready: 'False/InstallFailed' }))).toMatch(/Widget.*app has failed/);
    expect(await app.revisions()).toEqual(['failed']);
  });

  it('fails an upgrade by an object that it left unchanged', async () => {
    const app = await waiting(widget() + GREETING, {
      healthCheckExprs: [{ ...WIDGET, current: 'true', failed: 'has(spec.broken)' }],
      install: { serverSideApply: false },
      driftDetection: { mode: 'disabled' },
    });
    await app.reaches(INSTALLED);
    await app.release.merge('widget/app', { spec: { broken: true } });
    await app.change({ values: { hello: 'again' } });
    expect(JSON.stringify(await app.reaches({ Ready: 'False/UpgradeFailed' }))).toContain('healthCheckExprs');
  });

  it('says on a timeout which expression had no answer', async () => {
    const app = await waiting(widget(), { healthCheckExprs: [BY_STATE], timeout: '10s' });
    expect(JSON.stringify(await app.reaches({ Ready: 'False/InstallFailed' }))).toContain('No such key: state');
  });

  it('rolls back an upgrade that it fails, and lists the objects that are back', async () => {
    const app = await waiting(`${widget()}{{ if .Values.wish }}\n${configMap()}{{ end }}`, {
      healthCheckExprs: [BY_WISH],
      upgrade: { remediation: { remediateLastFailure: true } },
    });
    const { inventory } = await app.reaches(INSTALLED);
    await app.change({ values: { wish: 'bad' } });
    const status = await app.reaches({ Remediated: 'True/RollbackSucceeded', Stalled: 'True/RetriesExceeded' });
    expect([status.inventory, await app.release.read('widget/app', '.spec.wish')]).toEqual([inventory, 'good']);
  });

  it("overrules helm's judgement of built-in kinds, and writes nothing of what helm was shown", async () => {
    const template = '{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}';
    const workloads = ['StatefulSet', 'DaemonSet', 'ReplicaSet'].map((kind) =>
      object('apps/v1', kind, `spec: {selector: {matchLabels: {a: b}}, template: ${template}}`),
    );
    const others = [
      object('batch/v1', 'Job', 'spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}'),
      object(
        'v1',
        'PersistentVolumeClaim',
        'spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}',
      ),
      object('v1', 'ServiceAccount', '', 'name: default'),
      hookPod('post-install'),
    ];
    const app = await waiting([deployment(), ...workloads, ...others].join(''), {
      healthCheckExprs: ['v1', 'apps/v1', 'batch/v1'].map((apiVersion) => ({ apiVersion, current: 'true' })),
    });
    await app.reaches(INSTALLED);
    expect(await app.release.read('deployment/app', '.spec.replicas')).toBe('2');
  });

  it("is not failed by a stranger's object, and lets templates look objects up as they are", async () => {
    const lookup =
      '{{ range (lookup "example.test/v1" "Widget" .Release.Namespace "").items }}{{ .spec.replicas }}{{ end }}';
    const app = await waiting(widget() + configMap(`{hello: "x${lookup}"}`), { healthCheckExprs: [BY_WISH] });
    await app.reaches(INSTALLED);
    await plane.cluster.apply(
      object(WIDGET.apiVersion, 'Widget', 'spec: {wish: bad}', 'name: other'),
      app.release.namespace,
    );
    await app.change({ values: { again: true } });
    await app.reaches({ Ready: 'True/UpgradeSucceeded' });
    await app.greets('x');
  });

  it.each([{ install: { disableWait: true } }, { waitStrategy: { name: 'legacy' } }])(
    'is not asked under %j',
    async (spec) => {
      const app = await waiting(widget(), { healthCheckExprs: [BY_WISH], values: { wish: 'bad' }, ...spec });
      await app.reaches(INSTALLED);
    },
  );
});

describe.concurrent('a HelmRelease', () => {
  it('waits in a cycle of dependencies until that is broken', async () => {
    const app = await waiting(GREETING, { dependsOn: [{ name: 'second' }] });
    const second = new ManagedApp(app.release, 'second');
    await second.create({ dependsOn: [{ name: 'app' }] });
    for (const one of [app, second]) await one.reaches({ Ready: 'False/DependencyNotReady', Stalled: null });
    await second.change({ dependsOn: null });
    await app.reaches(INSTALLED);
  });

  it('is born unobserved, and gets an inventory that its status lacks without a new revision', async () => {
    const app = await waiting(GREETING, { suspend: true });
    expect(await app.release.read('helmrelease/app', '.status')).toBe('{"observedGeneration":-1}');
    await app.change({ suspend: false });
    const { inventory } = await app.reaches({ ...INSTALLED, Drifted: 'False/NoDriftDetected' });
    await plane.cluster.api('PATCH', `${app.url}/status`, { status: { inventory: null } });
    await app.request();
    expect([(await app.status()).inventory, await app.revisions()]).toEqual([inventory, ['deployed']]);
  });

  it("installs, heals and uninstalls through a service account's tokens, and refuses a cloud provider", async () => {
    const app = await waiting(GREETING, { kubeConfig: { configMapRef: { name: 'far' } } });
    const { namespace } = app.release;
    const kubectl = (...args: string[]) => app.release.kubectl(...args);
    await app.reaches({ Ready: 'False/ReconciliationFailed', Stalled: null });
    const view = JSON.parse(await plane.cluster.kubectl('config', 'view', '--raw', '--flatten', '-o=json'));
    const { server: address, 'certificate-authority-data': authority } = view.clusters[0].cluster;
    const data = {
      provider: 'aws',
      address,
      'ca.crt': atob(authority),
      audiences: 'https://127.0.0.1',
      serviceAccountName: 'far',
    };
    await plane.cluster.apply(configMap(JSON.stringify(data), 'name: far'), namespace);
    expect(JSON.stringify(await app.reaches({ Stalled: 'True/UnsupportedField' }))).toContain('provider aws');

    await kubectl('create', 'serviceaccount', 'far');
    await app.release.merge('configmap/far', { data: { provider: 'generic' } });
    await until(
      'it is logged in, and lacks rights',
      async () => JSON.stringify(await app.status()).includes('the user cannot list'),
      90_000,
    );
    await kubectl('create', 'rolebinding', 'far', '--clusterrole=cluster-admin', `--serviceaccount=${namespace}:far`);
    await app.reaches(INSTALLED);
    await kubectl('delete', 'configmap/app');
    await app.greets('world');
    await kubectl('delete', 'helmrelease/app');
    expect(await app.revisions()).toEqual([]);
  });

  it('installs again what the remediation of its last upgrade has uninstalled', async () => {
    const app = await waiting(widget(), {
      healthCheckExprs: [BY_WISH],
      upgrade: { remediation: { remediateLastFailure: true, strategy: 'uninstall' } },
    });
    await app.reaches(INSTALLED);
    await app.change({ values: { wish: 'bad' } });
    const status = await app.reaches({ Released: 'False/InstallFailed', Stalled: 'True/RetriesExceeded' });
    expect([status.upgradeFailures, status.installFailures, await app.revisions()]).toEqual([1, 1, ['failed']]);
  });
});

import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { serve, startGitRepository, startRegistry } from '../../support/chart-servers.js';
import { useFluxPlane } from '../../support/flux-plane.js';
import { FRAGILE, GREETING, ManagedApp } from '../../support/managed-app.js';
import { configMap, deployment, hookPod, object, widgetCrd } from '../../support/manifests.js';
import { cluster as otherCluster } from '../../support/shared-cluster.js';
import { expectOnlyCrdsOfEnabledSubcharts } from '../../support/subchart-crds.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';

const plane = useFluxPlane();
const INSTALLED = { Ready: 'True/InstallSucceeded' };
const UPGRADED = { Ready: 'True/UpgradeSucceeded', Reconciling: null, Stalled: null, Remediated: null };
const managed = (manifest: string, spec?: object, files?: Record<string, string>) =>
  ManagedApp.fromRepository(plane.cluster, manifest, spec, files);
const blank = async () => new ManagedApp(await TestRelease.prepare(plane.cluster));

describe.concurrent('the founding reports', () => {
  it('the example HelmRelease, from an HTTP repository, gets its autoscaler back', async () => {
    const folder = plane.cluster.folder();
    await plane.cluster.helm(4, 'package', 'examples/charts/shop', '-d', folder);
    await plane.cluster.helm(4, 'repo', 'index', folder);
    const server = await serve(({ url }, response) =>
      response.end(readFileSync(`${folder}/${readdirSync(folder).find((name) => url === `/${name}`)}`)),
    );
    const app = new ManagedApp(await TestRelease.prepare(plane.cluster), 'shop');
    await plane.cluster.apply(
      readFileSync('examples/flux/helmrelease.yaml', 'utf8').replace('https://charts.example.com', server.url),
      app.release.namespace,
    );
    await app.reaches({ ...INSTALLED, Drifted: 'False/NoDriftDetected' });
    await app.release.merge('hpa/shop', { spec: { maxReplicas: 2 } });
    await app.shows('hpa/shop', '.spec.maxReplicas', '6');
    await app.release.merge('backupplan/shop', { spec: { keep: 1 } });
    await app.shows('backupplan/shop', '.spec.keep', '14');
    expect(await app.revisions()).toEqual(['deployed']);
    await server.stop();
  });

  it('from git, a file is restored, an opt-out holds, an idle patch is warned of, and force leaves nothing stuck', async () => {
    const git = await startGitRepository(plane.cluster);
    await git.commit({
      'chart/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
      'chart/templates/all.yaml': configMap('{config.yaml: "a: 1\\n"}'),
    });
    const app = await blank();
    await app.source('GitRepository', { url: git.url, ref: { branch: 'master' } });
    const patches = [{ target: { kind: 'Ingress' }, patch: '[{"op": "add", "path": "/spec/a", "value": 1}]' }];
    await app.create({
      chart: { spec: { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'charts' } } },
      postRenderers: [{ kustomize: { patches } }],
    });
    await app.reaches(INSTALLED);
    await until('a warning', async () =>
      /Ingress/.test(await app.release.kubectl('get', 'events', '--field-selector=type=Warning')),
    );
    await app.release.merge('configmap/app', { data: { 'config.yaml': 'a: 2\n' } });
    await app.shows('configmap/app', '.data.config\\.yaml', 'a: 1\n');

    await app.release.merge('configmap/app', {
      metadata: { annotations: { 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' } },
      data: { extra: 'kept' },
    });
    await app.request('forceAt');
    await app.reaches({ ...UPGRADED, Drifted: 'False/NoDriftDetected' });
    expect([await app.revisions(), await app.release.read('configmap/app', '.data.extra')]).toEqual([
      ['superseded', 'deployed'],
      'kept',
    ]);
    await git.stop();
  });

  it('from an OCI registry, an edit is healed, and does not block an upgrade even with correction off', async () => {
    const registry = await startRegistry(plane.cluster);
    await registry.publish(
      { 'templates/all.yaml': deployment({ container: 'resources: {limits: {memory: {{ .Values.limit }} }},' }) },
      '1.0.0',
    );
    const app = await blank();
    await app.source('OCIRepository', { url: `${registry.url}/app`, insecure: true, ref: { semver: '1.x' } });
    await app.create({ chartRef: { kind: 'OCIRepository', name: 'charts' }, values: { limit: '200Mi' } });
    await app.reaches(INSTALLED);
    const edit = () =>
      app.release.kubectl('set', 'resources', 'deployment/app', '--requests=memory=500Mi', '--limits=memory=1000Mi');
    await edit();
    await app.shows('deployment/app', '..resources', '{"limits":{"memory":"200Mi"}}');

    await app.change({ driftDetection: { mode: 'warn' } });
    // Until the new mode is in force, the next edit would still be healed.
    await app.shows('helmrelease/app', '.status.observedGeneration', '2');
    await app.reaches(INSTALLED);
    await edit();
    await app.reaches({ Drifted: 'True/DriftDetected' });
    await app.change({ values: { limit: '300Mi' } });
    await app.reaches(UPGRADED);
    expect([await app.revisions(), await app.release.read('deployment/app', '..resources')]).toEqual([
      ['superseded', 'deployed'],
      '{"limits":{"memory":"300Mi"}}',
    ]);
    await registry.stop();
  });
});

describe.concurrent('a HelmRelease', () => {
  it('makes one revision in 100 unchanged reconciles, and follows a new chart version', async () => {
    const app = await managed(GREETING);
    await app.reaches(INSTALLED);
    for (let n = 0; n < 100; n++) await app.request();
    expect(await app.revisions()).toEqual(['deployed']);
    await app.repository?.publish({ 'templates/all.yaml': configMap('{hello: newer}') }, '1.1.0');
    await app.request();
    expect((await app.reaches(UPGRADED)).history).toMatchObject([
      { version: 2, chartVersion: '1.1.0', status: 'deployed' },
      { version: 1, status: 'superseded' },
    ]);
  });

  it('takes over a release, and undoes a manual upgrade, rollback and uninstall', async () => {
    const app = await blank();
    await app.release.deploy(GREETING);
    const uid = await app.release.read('configmap/app', '.metadata.uid');
    await app.serve(GREETING);
    await app.create({ values: { hello: 'declared' } });
    await app.reaches(UPGRADED);
    expect(await app.release.read('configmap/app', '.metadata.uid')).toBe(uid);
    await app.release.deploy(GREETING, '--set=hello=manual');
    await app.greets('declared');
    await app.reaches(UPGRADED);
    await app.release.helm('rollback', 'app', '1');
    await app.greets('declared');
    await app.reaches(UPGRADED);
    await app.release.helm('uninstall', 'app');
    await app.greets('declared');
  });

  it('leaves a manual upgrade or rollback until a pause of the whole release ends', async () => {
    const app = await managed(GREETING);
    const keelson = (...args: string[]) => plane.cluster.keelson([...args, '-n', app.release.namespace]);
    await app.reaches(INSTALLED);
    await keelson('pause', 'app', '--for=1h');
    await app.change({ values: { hello: 'declared' } });
    await app.reaches(UPGRADED);
    await app.release.deploy(GREETING, '--set=hello=hotfix');
    expect(JSON.stringify(await app.reaches({ Ready: 'False/ReleasePaused' }))).toContain('keelson resume app');
    await app.release.helm('rollback', 'app', '1');
    await until('it sees the rollback', async () => JSON.stringify(await app.status()).includes('Revision 4 was'));
    await app.greets('world');
    await keelson('resume', 'app');
    await app.greets('declared');
    await app.reaches(UPGRADED);

    // Revision 3 was made by hand, and has inherited the labels of the declared revision 2.
    await keelson('pause', 'app', 'configmap/app', '--for=1h');
    await app.release.helm('rollback', 'app', '3');
    await app.shows('helmrelease/app', '.status.history[0].version', '7');
    await app.greets('declared');
  });

  it('does not move a release while a pause keeps its manual revision', async () => {
    const app = await managed(GREETING, { releaseName: 'app' });
    const keelson = (...args: string[]) => plane.cluster.keelson([...args, '-n', app.release.namespace]);
    await app.reaches(INSTALLED);
    await keelson('pause', 'app', '--for=1h');
    await app.release.deploy(GREETING, '--set=hello=hotfix');
    await app.change({ releaseName: 'other' });
    await app.shows('helmrelease/app', '.status.conditions[?(@.type=="Ready")].observedGeneration', '2');
    await app.reaches({ Ready: 'False/ReleasePaused' });
    await app.greets('hotfix');
    await keelson('resume', 'app');
    await app.greets('world');
  });

  it('recovers from its own unfinished uninstall, and deletes nothing more', async () => {
    const app = await managed(GREETING + hookPod('pre-delete'), { releaseName: 'app', uninstall: { timeout: '1s' } });
    await app.reaches(INSTALLED);
    const uid = await app.release.read('configmap/app', '.metadata.uid');
    await app.change({ releaseName: 'other' });
    await app.reaches({ Ready: 'False/ReconciliationFailed' });
    expect(await app.revisions()).toEqual(['uninstalling']);
    await app.change({ releaseName: 'app' });
    await app.reaches(UPGRADED);
    expect(await app.release.read('configmap/app', '.metadata.uid')).toBe(uid);
  });

  it("takes over another installer's fields, so that one which the chart drops goes", async () => {
    const app = await blank();
    await app.release.deploy(configMap('{hello: world, dropped: x}'));
    await app.release.patch('configmap/app', [['replace', '/metadata/managedFields/0/manager', 'zarf']]);
    await app.serve(GREETING);
    await app.create({});
    await app.reaches(UPGRADED);
    expect([(await app.release.get('configmap/app')).data, await app.release.managers('configmap/app')]).toEqual([
      { hello: 'world' },
      ['helm/Apply'],
    ]);
  });

  it('rolls a failed upgrade back, stalls when the retries run out, and tries again on a reset', async () => {
    const app = await managed(FRAGILE, {
      maxHistory: 20,
      upgrade: { disableWait: true, remediation: { retries: 1 } },
      rollback: { disableWait: true },
    });
    await app.reaches(INSTALLED);
    await app.change({ values: { hello: 'new', broken: true } });
    const stalled = {
      Stalled: 'True/RetriesExceeded',
      Ready: 'False/RollbackSucceeded',
      Released: 'False/UpgradeFailed',
      Remediated: 'True/RollbackSucceeded',
      Reconciling: null,
    };
    expect(await app.reaches(stalled)).toMatchObject({ upgradeFailures: 2 });
    await app.greets('world');
    await app.request();
    expect(await app.revisions()).toHaveLength(5);
    await app.request('resetAt');
    await app.reaches(stalled);
    expect(await app.revisions()).toHaveLength(9);
    await app.change({ values: { broken: false } });
    await app.reaches(UPGRADED);
  });

  it('takes values from a Secret at once, never prints them, and waits for its dependency', async () => {
    const base = await managed(GREETING, { values: { stage: 1 } });
    const { namespace } = base.release;
    const app = await managed(`${GREETING}{{ if .Values.fail }}{{ fail .Values.hello }}{{ end }}`, {
      dependsOn: [{ name: 'app', namespace, readyExpr: 'dep.spec.values.stage == 2' }],
      valuesFrom: [{ kind: 'Secret', name: 'values', valuesKey: 'hello', targetPath: 'hello' }],
    });
    await app.reaches({ Ready: 'False/DependencyNotReady' });
    await base.change({ values: { stage: 2 } });
    await app.reaches({ Ready: 'False/ValuesError' });
    await app.release.kubectl('create', 'secret', 'generic', 'values', '--from-literal=hello=first-passphrase');
    await app.greets('first-passphrase');
    await app.release.merge('secret/values', { stringData: { hello: 'second-passphrase' } });
    await app.greets('second-passphrase');
    await app.change({ values: { fail: true } });
    expect(JSON.stringify(await app.reaches({ Ready: 'False/UpgradeFailed' })) + plane.watch.output()).not.toContain(
      'passphrase',
    );
  });

  it('stores the release apart from its target, applies CRDs and metadata, moves it, and uninstalls on deletion', async () => {
    const app = await blank();
    const { namespace } = app.release;
    const target = `${namespace}-target`;
    await app.serve(configMap('{hello: "{{ .Release.Namespace }}"}'), {
      'crds/a.yaml': widgetCrd('a.example.test').slice(4),
      'crds/b.yaml': widgetCrd('b.example.test').slice(4),
    });
    await app.create({
      targetNamespace: target,
      releaseName: 'app',
      install: { createNamespace: true },
      commonMetadata: { labels: { team: 'a' } },
    });
    const crds = ['a', 'b'].map((one) => `_widgets.${one}.example.test_apiextensions.k8s.io_CustomResourceDefinition`);
    expect((await app.reaches({ ...INSTALLED, Drifted: 'False/NoDriftDetected' })).inventory).toEqual({
      entries: [`${target}_app__ConfigMap`, ...crds].map((id) => ({ id, v: 'v1' })),
    });
    const inTarget = (...args: string[]) => plane.cluster.kubectl('-n', target, ...args);
    expect(await inTarget('get', 'configmaps,secrets', '-o=jsonpath={..hello} {..labels.team}')).toBe(`${target} a`);
    expect(await app.revisions()).toEqual(['deployed']);
    await plane.cluster.kubectl('get', 'crd', 'widgets.a.example.test', 'widgets.b.example.test');
    await inTarget('delete', 'configmap/app');
    await until('it is healed', () => inTarget('get', 'configmaps', '-o=name'));

    await app.change({ targetNamespace: null });
    await app.greets(namespace);
    expect(await inTarget('get', 'configmaps', '-o=name')).toBe('');
    await app.release.kubectl('delete', 'helmrelease/app');
    expect(await app.release.kubectl('get', 'configmaps,secrets', '-l=owner!=keelson', '-o=name')).toBe('');
  });

  it('applies no CRDs of a subchart that the values switch off', () => expectOnlyCrdsOfEnabledSubcharts(plane.cluster));

  it('installs, heals and uninstalls on another cluster', async () => {
    const there = await TestRelease.prepare(otherCluster);
    const app = await blank();
    await app.serve(GREETING);
    const kubeconfig = await otherCluster.kubectl('config', 'view', '--raw', '--flatten');
    await app.release.kubectl('create', 'secret', 'generic', 'other', `--from-literal=value=${kubeconfig}`);
    await app.create({
      kubeConfig: { secretRef: { name: 'other' } },
      releaseName: 'app',
      targetNamespace: there.namespace,
      storageNamespace: there.namespace,
    });
    await app.reaches({ ...INSTALLED, Drifted: 'False/NoDriftDetected' });
    await there.kubectl('delete', 'configmap/app');
    await until('it is healed', () => there.read('configmap/app', '.data.hello'), 60_000);
    await app.release.kubectl('delete', 'helmrelease/app');
    expect(await there.read('configmap/app', '.data.hello')).toBe('');
  });

  it('runs tests, and counts their failure', async () => {
    const pod = object(
      'v1',
      'Pod',
      'spec: {restartPolicy: Never, containers: [{name: a, image: a}]}',
      'name: "check-{{ .Release.Revision }}", annotations: {helm.sh/hook: test}',
    );
    const app = await managed(GREETING + pod, { test: { enable: true } });
    const finish = async (name: string, phase: 'Succeeded' | 'Failed') => {
      await app.shows(`pod/${name}`, '.metadata.name', name);
      await plane.cluster.markPod(app.release.namespace, name, phase);
    };
    await finish('check-1', 'Succeeded');
    await app.reaches({ Ready: 'True/TestSucceeded', TestSuccess: 'True/TestSucceeded' });
    await app.change({ values: { hello: 'new' } });
    await finish('check-2', 'Failed');
    await app.reaches({ Ready: 'False/TestFailed', TestSuccess: 'False/TestFailed', Stalled: 'True/RetriesExceeded' });
  });

  it('stalls on invalid CEL, and leaves a suspended or foreign release alone', async () => {
    const app = await managed(GREETING, { healthCheckExprs: [{ apiVersion: 'v1', kind: 'Pod', current: 'status.' }] });
    expect(JSON.stringify(await app.reaches({ Stalled: 'True/InvalidCELExpression' }))).toContain(
      'healthCheckExprs[0].current',
    );
    await app.change({ healthCheckExprs: null });
    await app.reaches({ ...INSTALLED, Stalled: null });

    const second = new ManagedApp(app.release, 'second');
    await second.create({ releaseName: 'app', values: { hello: 'mine' } });
    await second.reaches({ Ready: 'False/ReleaseTaken' });
    await app.release.kubectl('delete', 'helmrelease/second');
    await app.change({ suspend: true, values: { hello: 'later' } });
    await app.release.kubectl('delete', 'helmrelease/app');
    expect([await app.revisions(), await app.release.read('configmap/app', '.data.hello')]).toEqual([
      ['deployed'],
      'world',
    ]);
  });
});

import { describe, expect, it, vi } from 'vitest';
import { useFluxPlane } from '../../support/flux-plane.js';
import { rewriteRecord } from '../../support/forged.js';
import { FRAGILE, GREETING, ManagedApp } from '../../support/managed-app.js';
import { configMap, object, widgetCrd } from '../../support/manifests.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';

const plane = useFluxPlane();
const INSTALLED = { Ready: 'True/InstallSucceeded' };
const UPGRADED = { Ready: 'True/UpgradeSucceeded' };
const STALLED = { Stalled: 'True/RetriesExceeded' };
const FIRST_RECORD = 'secret/sh.helm.release.v1.app.v1';
const blank = async () => new ManagedApp(await TestRelease.prepare(plane.cluster));
const uidOf = async ({ release }: ManagedApp) => (await release.get('configmap/app')).metadata.uid;
const remediating = (remediation: object) => ({ disableWait: true, remediation });
const named = (name: string) => ({ 'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n` });

/** Leaves the release as helm-controller would have made it. */
async function installAsFlux({ release }: ManagedApp, manifest: string, ...flags: string[]): Promise<void> {
  await release.deploy(manifest, ...flags);
  for (const target of ['configmap/app', FIRST_RECORD])
    await release.patch(target, [['replace', '/metadata/managedFields/0/manager', 'helm-controller']]);
}

describe.concurrent('a release that is taken over', () => {
  it('is upgraded in place from a chart of another name, and replaced only when its object names another', async () => {
    const app = await blank();
    await app.release.helm(
      'install',
      'app',
      plane.cluster.chart({ 'templates/all.yaml': GREETING, ...named('before') }),
    );
    const uid = await uidOf(app);
    await app.serve(GREETING);
    await app.create({});
    await app.reaches(UPGRADED);
    expect(await uidOf(app)).toBe(uid);
    await app.repository?.publish({ 'templates/all.yaml': GREETING, ...named('after') }, '1.0.0');
    await app.request();
    await app.change({ chart: { spec: { chart: 'after' } } });
    await app.reaches(INSTALLED);
    expect(await uidOf(app)).not.toBe(uid);
  });

  it('is not uninstalled if it has never worked and fails again, whatever the remediation', async () => {
    const app = await blank();
    await expect(app.release.deploy(FRAGILE, '--set=broken=true')).rejects.toThrow('Service');
    const uid = await uidOf(app);
    await app.serve(FRAGILE);
    await app.create({
      values: { broken: true },
      install: remediating({ retries: 1 }),
      upgrade: remediating({ retries: 1, strategy: 'uninstall' }),
    });
    expect(await app.reaches(STALLED)).toMatchObject({ upgradeFailures: 2 });
    expect([await uidOf(app), await app.revisions()]).toEqual([uid, ['failed', 'failed', 'failed']]);
  });

  it("is not rolled back to another's revision", async () => {
    const app = await blank();
    await app.release.deploy(FRAGILE);
    await app.serve(FRAGILE);
    await app.create({ values: { broken: true }, upgrade: remediating({ remediateLastFailure: true }) });
    await app.reaches({ ...STALLED, Remediated: null });
    expect(await app.revisions()).toEqual(['deployed', 'failed']);
  });

  it("is unlocked if helm-controller left it pending, and keeps that one's name on its fields", async () => {
    const app = await blank();
    await installAsFlux(app, configMap('{hello: world, dropped: x}'));
    await rewriteRecord(
      app.release,
      ({ info }) => ({ info: { ...info, status: 'pending-install' } }),
      'helm-controller',
    );
    await app.serve(GREETING);
    await app.create({});
    await app.reaches(UPGRADED);
    expect([(await app.release.get('configmap/app')).data, await app.release.managers('configmap/app')]).toEqual([
      { hello: 'world' },
      ['helm-controller/Apply'],
    ]);
  });

  it('loses a dropped field when it changes to server-side apply', async () => {
    const app = await blank();
    await installAsFlux(app, configMap('{hello: world, dropped: x}'), '--server-side=false');
    await app.serve(GREETING);
    await app.create({ upgrade: { disableWait: true, serverSideApply: 'enabled' } });
    await app.reaches(UPGRADED);
    expect([(await app.release.get('configmap/app')).data, await app.release.managers('configmap/app')]).toEqual([
      { hello: 'world' },
      ['helm-controller/Apply'],
    ]);
  });
});

describe.concurrent('as under Flux', () => {
  it('a release that remediation uninstalled is installed again', async () => {
    const upgrade = remediating({ strategy: 'uninstall', remediateLastFailure: true });
    const app = await ManagedApp.fromRepository(plane.cluster, `${GREETING}\nimmutable: true\n`, { upgrade });
    await app.reaches(INSTALLED);
    await app.change({ values: { hello: 'next' } });
    await app.greets('next');
    await app.reaches(INSTALLED);
  });

  it('a release that has moved away is forgotten, even if its new place is taken', async () => {
    const app = await ManagedApp.fromRepository(plane.cluster, GREETING);
    const neighbour = new ManagedApp(app.release, 'taken');
    await app.repository?.publish(named('empty'), '1.0.0');
    await neighbour.create({
      chart: { spec: { chart: 'empty', sourceRef: { kind: 'HelmRepository', name: 'charts' } } },
    });
    await neighbour.request();
    await Promise.all([app.reaches(INSTALLED), neighbour.reaches(INSTALLED)]);
    await app.change({ releaseName: 'taken' });
    await app.reaches({ Ready: 'False/ReleaseTaken' });
    await app.release.deploy(GREETING);
    await app.request();
    expect(await app.release.read('configmap/app', '.data.hello')).toBe('world');
  });

  it('force leaves a bound claim alone, an upgrade brings new CRDs, and what has no effect is warned of', async () => {
    const claim = object(
      'v1',
      'PersistentVolumeClaim',
      'spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}',
    );
    const extra = { 'crds/extra.yaml': object('v1', 'ConfigMap', 'data: {}', 'name: extra') };
    const spec = { upgrade: { disableWait: true, force: true }, rollback: { recreate: true } };
    const app = await ManagedApp.fromRepository(plane.cluster, claim, spec, extra);
    await app.reaches(INSTALLED);
    await app.release.merge('pvc/app', { spec: { volumeName: 'bound' } }, 'kube-controller-manager');
    await app.repository?.publish(
      { 'templates/all.yaml': claim, 'crds/new.yaml': widgetCrd('new.example.test') },
      '1.1.0',
    );
    await app.request();
    await app.reaches(UPGRADED);
    await plane.cluster.kubectl('get', 'crd', 'widgets.new.example.test');
    expect(await app.release.read('configmap/extra', '.metadata.name')).toBe('');
    await until('both warnings', async () => {
      const events = await app.release.kubectl('get', 'events', '--field-selector=type=Warning');
      return events.includes('rollback.recreate') && events.includes('crds/');
    });
  });
});

it('gives helm-controller the fields of its own releases, and of no other, when that starts', async () => {
  const app = await ManagedApp.fromRepository(plane.cluster, GREETING);
  const foreign = await TestRelease.install(plane.cluster, GREETING);
  await app.reaches(INSTALLED);
  const labels = '{app: helm-controller}';
  const pod = `{metadata: {labels: ${labels}}, spec: {containers: [{name: manager, image: example.test/manager}]}}`;
  const spec = `spec: {selector: {matchLabels: ${labels}}, template: ${pod}}`;
  await plane.cluster.apply(object('apps/v1', 'Deployment', spec, 'name: helm-controller'), 'default');
  await vi.waitFor(async () => expect(await app.release.managers('configmap/app')).toEqual(['helm-controller/Apply']), {
    timeout: 60_000,
  });
  expect([await app.revisions(), await foreign.managers('configmap/app')]).toEqual([['deployed'], ['helm/Apply']]);
});

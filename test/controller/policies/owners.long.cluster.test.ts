import { createHash } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import type { TestCluster } from '../../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../../support/control-plane.js';
import { configMap } from '../../support/manifests.js';
import {
  dataOf,
  define,
  defineKeelsonAndCrossplane,
  edit,
  expectData,
  expectReport,
  expectReportToSay,
  FLUX,
  installLabelled,
  labelledFor,
  putCustom,
} from '../../support/owner-fixtures.js';
import { fieldsOf, TestRelease } from '../../support/test-release.js';
import { startWatch, type Watching } from '../../support/watching.js';

let plane: ControlPlane;
let cluster: TestCluster;
let watch: Watching;

async function startGuarding(): Promise<void> {
  watch = await startWatch(cluster, ['-A', '--mode', 'heal']);
}

beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  cluster = plane.cluster;
  await defineKeelsonAndCrossplane(cluster);
  const config = { credentials: { source: 'InjectedIdentity' } };
  await putCustom(cluster, 'helm.crossplane.io/v1beta1', 'ProviderConfig', { name: 'default' }, config);
  await putCustom(cluster, 'helm.m.crossplane.io/v1beta1', 'ClusterProviderConfig', { name: 'default' }, config);
  await startGuarding();
});

afterAll(async () => {
  await watch?.stop();
  await plane?.stop();
});

async function deleteFluxCrd(): Promise<void> {
  await cluster.kubectl('delete', 'crd', `helmreleases.${FLUX}`);
}

function helmRelease(namespace: string, spec: object, name = 'app', version = 'v2'): Promise<void> {
  return putCustom(cluster, `${FLUX}/${version}`, 'HelmRelease', { name, namespace }, spec);
}

/** Goes through `off`, which the report shows, so that the settings are known to be in force on return. */
async function governed(spec: object): Promise<TestRelease> {
  const release = await installLabelled(cluster);
  await helmRelease(release.namespace, { driftDetection: { mode: 'disabled' } });
  await expectReport(release, { state: 'skipped' });
  await helmRelease(release.namespace, spec);
  await expectReport(release, { state: 'in-sync' });
  return release;
}

async function expectLeftDrifted(release: TestRelease): Promise<void> {
  await edit(release);
  await expectReport(release, { state: 'drifted' });
  expect(await dataOf(release)).toMatchObject({ colour: 'red' });
}

/** A pause shows in no DriftReport, so the heal of a later edit elsewhere shows that watch has seen this one. */
async function expectLeftPaused(release: TestRelease): Promise<void> {
  const witness = await TestRelease.install(cluster, configMap());
  await edit(release);
  await edit(witness);
  await expectData(witness);
  expect(JSON.stringify(await release.diff())).toContain('is suspended');
  expect(await dataOf(release)).toMatchObject({ colour: 'red' });
}

it('follows a HelmRelease CRD that comes after the start, serves only v2beta1, and goes again', async () => {
  const release = await installLabelled(cluster);
  await define(cluster, `${FLUX}/v2beta1`, 'HelmRelease');
  await helmRelease(release.namespace, { driftDetection: { mode: 'warn' } }, 'app', 'v2beta1');
  await expectReport(release, { mode: 'warn' });
  await expectLeftDrifted(release);
  await release.heal();
  expect(await dataOf(release)).toMatchObject({ colour: 'red' });

  await deleteFluxCrd();
  await expectData(release);
});

describe('a HelmRelease', () => {
  beforeAll(() => define(cluster, `${FLUX}/v2`, 'HelmRelease'));
  afterAll(deleteFluxCrd);

  it.concurrent('sets the mode', async () => {
    const release = await governed({ driftDetection: { mode: 'warn' } });
    await expectLeftDrifted(release);
    await helmRelease(release.namespace, { driftDetection: { mode: 'disabled' } });
    await expectReport(release, { state: 'skipped', mode: 'off' });
    expect(fieldsOf(await release.diff())).toEqual([]);
    await helmRelease(release.namespace, { driftDetection: { mode: 'enabled' } });
    await expectData(release);
  });

  it.concurrent('keeps ignored fields from watch, diff and heal', async () => {
    const ignore = [{ paths: ['/data/colour'], target: { kind: 'ConfigMap' } }];
    const release = await governed({ driftDetection: { ignore } });
    await edit(release, { colour: 'red', hello: 'moon' });
    await expectData(release, { colour: 'red', hello: 'world' });
    expect(fieldsOf(await release.diff())).toEqual([]);
    await release.heal();
    expect(await dataOf(release)).toMatchObject({ colour: 'red' });
    await helmRelease(release.namespace, {});
    await expectData(release);
  });

  it.concurrent('holds off watch and heal while suspended, and is healed on resuming', async () => {
    const release = await governed({ suspend: true });
    await expectLeftPaused(release);
    expect(JSON.stringify(await release.heal())).toContain('suspended');
    expect(await dataOf(release)).toMatchObject({ colour: 'red' });
    await helmRelease(release.namespace, { suspend: false });
    await expectData(release);
  });

  it.concurrent('stops healing when its rules cannot be read', async () => {
    const release = await governed({});
    await helmRelease(release.namespace, { driftDetection: { ignore: [{ paths: 'data' }] } });
    await expectReportToSay(release, 'cannot be used');
    await edit(release);
    await expectReport(release, { driftedObjects: 1 });
    expect(await dataOf(release)).toMatchObject({ colour: 'red' });
  });

  it.concurrent('has writes made as its service account, once that has the right', async () => {
    const release = await governed({ serviceAccountName: 'deployer' });
    const account = `${release.namespace}:deployer`;
    await edit(release);
    await expectReportToSay(release, `system:serviceaccount:${account}`);
    expect(JSON.stringify(await release.heal())).toContain(`system:serviceaccount:${account}`);
    expect(await dataOf(release)).toMatchObject({ colour: 'red' });
    await release.kubectl('create', 'role', 'deployer', '--verb=*', '--resource=configmaps');
    await release.kubectl('create', 'rolebinding', 'deployer', '--role=deployer', `--serviceaccount=${account}`);
    await expectData(release);
  });

  it.concurrent('governs nothing whose objects lack its labels', async () => {
    const intruder = await cluster.namespace();
    await helmRelease(intruder, {});
    const [plain, labelled] = [await TestRelease.prepare(cluster), await governed({})];
    await helmRelease(plain.namespace, { suspend: true });
    await helmRelease(intruder, { suspend: true, storageNamespace: labelled.namespace });
    await plain.deploy(configMap());
    for (const release of [plain, labelled]) {
      await edit(release);
      await expectData(release);
    }
  });

  const long = 'a'.repeat(60);
  const shortened = `${'a'.repeat(40)}-${createHash('sha256').update(long).digest('hex').slice(0, 12)}`;
  it.concurrent.each<[string, (other: string) => { spec: object; name: string; storage?: string }]>([
    ['releaseName', () => ({ spec: { releaseName: 'shop' }, name: 'shop' })],
    ['a name too long for Helm', () => ({ spec: { releaseName: long }, name: shortened })],
    ['targetNamespace', (other) => ({ spec: { targetNamespace: other }, name: `${other}-app` })],
    ['storageNamespace', (other) => ({ spec: { storageNamespace: other }, name: 'app', storage: other })],
  ])('finds its release by %s', async (_, given) => {
    const [namespace, other] = [await cluster.namespace(), await cluster.namespace()];
    const { spec, name, storage = namespace } = given(other);
    await helmRelease(namespace, { ...spec, driftDetection: { mode: 'disabled' } });
    const chart = cluster.chart({ 'templates/all.yaml': labelledFor({ name: 'app', namespace }) });
    await cluster.helm(4, 'install', name, chart, '-n', storage);
    await expectReport({ cluster, namespace: storage }, { state: 'skipped' }, name);
  });
});

describe.each([
  { scope: 'cluster-scoped', apiVersion: 'helm.crossplane.io/v1beta1' },
  { scope: 'namespaced', apiVersion: 'helm.m.crossplane.io/v1beta1' },
])('a $scope Crossplane Release', ({ scope, apiVersion }) => {
  function own({ namespace }: TestRelease, annotations: object, spec: object = {}): Promise<void> {
    const place = scope === 'namespaced' ? { name: 'owner', namespace } : { name: namespace };
    const metadata = { ...place, annotations: { 'crossplane.io/external-name': 'app', ...annotations } };
    const forProvider = scope === 'namespaced' ? {} : { namespace };
    return putCustom(cluster, apiVersion, 'Release', metadata, { forProvider, ...spec });
  }

  async function owned(annotations: object, spec?: object): Promise<TestRelease> {
    const release = await TestRelease.install(cluster, configMap());
    await own(release, { 'keelson.dev/mode': 'off' });
    await expectReport(release, { state: 'skipped' });
    await own(release, annotations, spec);
    await expectReport(release, { state: 'in-sync' });
    return release;
  }

  it.concurrent.each<[string, typeof expectLeftPaused, object, object?]>([
    ['is paused', expectLeftPaused, { 'crossplane.io/paused': 'true' }],
    ['may only observe', expectLeftDrifted, {}, { managementPolicies: ['Observe'] }],
    ['has no management policy', expectLeftPaused, {}, { managementPolicies: [] }],
    ['asks for warnings', expectLeftDrifted, { 'keelson.dev/mode': 'warn' }],
  ])('is not healed while it %s', async (_, expectLeft, annotations, spec) => {
    const release = await owned(annotations, spec);
    await expectLeft(release);
    await release.heal();
    expect(await dataOf(release)).toMatchObject({ colour: 'red' });
    await own(release, {}, { managementPolicies: ['Observe', 'Update'] });
    await expectData(release);
  });

  it.concurrent('takes ignore rules from an annotation, and says when they are broken', async () => {
    const release = await owned({ 'keelson.dev/ignore': '- paths: [/data/colour]' });
    await edit(release, { colour: 'red', hello: 'moon' });
    await expectData(release, { colour: 'red', hello: 'world' });
    expect(fieldsOf(await release.diff())).toEqual([]);
    await own(release, { 'keelson.dev/ignore': '- paths: [' });
    await expectReportToSay(release, 'must be a YAML list');
    expect(await dataOf(release)).toMatchObject({ colour: 'red' });
  });
});

it('does not let a Release without a ProviderConfig govern a release of another namespace', async () => {
  const [release, namespace] = [await TestRelease.prepare(cluster), await cluster.namespace()];
  await putCustom(
    cluster,
    'helm.m.crossplane.io/v1beta1',
    'Release',
    { name: 'app', namespace, annotations: { 'keelson.dev/mode': 'off' } },
    { providerConfigRef: { name: 'absent' }, forProvider: { namespace: release.namespace } },
  );
  await release.deploy(configMap());
  await edit(release);
  await expectData(release);
});

it('lets a namespaced Release govern another namespace only while its own is trusted', async () => {
  const [release, namespace] = [await TestRelease.prepare(cluster), 'flux-system'];
  await cluster.kubectl('create', 'namespace', namespace);
  await putCustom(
    cluster,
    'helm.m.crossplane.io/v1beta1',
    'Release',
    { name: 'app', namespace, annotations: { 'keelson.dev/mode': 'off' } },
    { forProvider: { namespace: release.namespace } },
  );
  await release.deploy(configMap());
  await edit(release);
  await expectData(release);

  const binding = ['clusterrolebinding', 'flux'];
  await cluster.kubectl('create', ...binding, '--clusterrole=cluster-admin', `--serviceaccount=${namespace}:flux`);
  await expectReport(release, { state: 'skipped' });
  await edit(release);
  expect(fieldsOf(await release.diff())).toEqual([]);
  await cluster.kubectl('delete', ...binding);
  await expectData(release);
});

it('writes as the default service account for an owner that names none, without --manage', async ({
  onTestFinished,
}) => {
  await watch.stop();
  await define(cluster, `${FLUX}/v2`, 'HelmRelease');
  onTestFinished(() => watch.stop().then(deleteFluxCrd).then(startGuarding));
  const release = await installLabelled(cluster);
  await helmRelease(release.namespace, {});
  watch = await startWatch(cluster, ['-n', release.namespace, '--mode=heal', '--default-service-account=tenant']);
  const account = `${release.namespace}:tenant`;
  await edit(release);
  await expectReportToSay(release, `system:serviceaccount:${account}`);
  expect(await dataOf(release)).toMatchObject({ colour: 'red' });
  await release.kubectl(
    'create',
    'rolebinding',
    'tenant',
    '--clusterrole=cluster-admin',
    `--serviceaccount=${account}`,
  );
  await expectData(release);
});

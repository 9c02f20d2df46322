import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { serve } from '../../support/chart-servers.js';
import type { TestCluster } from '../../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../../support/control-plane.js';
import { configMap } from '../../support/manifests.js';
import {
  dataOf,
  define,
  defineKeelsonAndCrossplane,
  edit,
  eventually,
  expectData,
  expectReport,
  expectReportToSay,
  FLUX,
  labelledFor,
  put,
  putCustom,
  reportOf,
} from '../../support/owner-fixtures.js';
import { TestRelease } from '../../support/test-release.js';
import { startWatch, type Watching } from '../../support/watching.js';

const REPORT = 'app.helmrelease';

let planes: ControlPlane[] = [];
let hub: TestCluster;
let spoke: TestCluster;
let watch: Watching;

beforeAll(async () => {
  const both = await Promise.all([
    startControlPlane({ controllers: false }),
    startControlPlane({ controllers: false }),
  ]);
  planes = both;
  [hub, spoke] = [both[0].cluster, both[1].cluster];
  await Promise.all([defineKeelsonAndCrossplane(hub), define(hub, `${FLUX}/v2`, 'HelmRelease')]);
  watch = await startWatch(hub, ['-A', '--mode', 'heal', '--remote-clusters=fleet-*']);
});

afterAll(async () => {
  await watch?.stop();
  await Promise.all(planes.map((plane) => plane.stop()));
});

function storeKubeconfig(namespace: string, user: object, trust?: object): Promise<void> {
  const authority = trust ?? { 'certificate-authority-data': readFileSync(spoke.caFile, 'base64') };
  const kubeconfig = JSON.stringify({
    'current-context': 'spoke',
    clusters: [{ name: 'spoke', cluster: { server: spoke.server, ...authority } }],
    users: [{ name: 'spoke', user }],
    contexts: [{ name: 'spoke', context: { cluster: 'spoke', user: 'spoke' } }],
  });
  const data = { value: Buffer.from(kubeconfig).toString('base64') };
  return put(hub, `/api/v1/namespaces/${namespace}/secrets/spoke`, { apiVersion: 'v1', kind: 'Secret', data });
}

const admin = (): object => ({ token: spoke.connection.adminToken });

function helmRelease(namespace: string, storageNamespace: string, spec: object = {}): Promise<void> {
  const target = { kubeConfig: { secretRef: { name: 'spoke' } }, storageNamespace };
  return putCustom(hub, `${FLUX}/v2`, 'HelmRelease', { name: 'app', namespace }, { ...target, ...spec });
}

async function fluxRelease(): Promise<{ here: { cluster: TestCluster; namespace: string }; there: TestRelease }> {
  const [namespace, there] = [await hub.namespace('fleet'), await TestRelease.prepare(spoke)];
  await there.deploy(labelledFor({ name: 'app', namespace }));
  await helmRelease(namespace, there.namespace);
  return { here: { cluster: hub, namespace }, there };
}

async function expectEvent(namespace: string, reason: string, kind: string): Promise<void> {
  const events = async (): Promise<unknown[]> =>
    (await hub.api<{ items: unknown[] }>('GET', `/api/v1/namespaces/${namespace}/events`)).body.items;
  await eventually(async () =>
    expect(await events()).toContainEqual(
      expect.objectContaining({ reason, involvedObject: expect.objectContaining({ kind }) }),
    ),
  );
}

it.concurrent("heals a HelmRelease's release on another cluster, and reports it on this one", async () => {
  const { here, there } = await fluxRelease();
  await expectReportToSay(here, 'does not exist', REPORT);
  await storeKubeconfig(here.namespace, admin());
  await expectReport(here, { state: 'in-sync', cluster: `${here.namespace}/spoke` }, REPORT);
  await edit(there);
  await expectData(there);
  await expectEvent(here.namespace, 'DriftCorrected', 'HelmRelease');
  await expectReportToSay(here, 'Restored', REPORT);

  await helmRelease(here.namespace, there.namespace, { driftDetection: { mode: 'warn' } });
  await expectReport(here, { mode: 'warn' }, REPORT);
  await edit(there);
  await expectReport(here, { state: 'drifted' }, REPORT);
  expect(await dataOf(there)).toMatchObject({ colour: 'red' });

  await hub.api('DELETE', `/apis/${FLUX}/v2/namespaces/${here.namespace}/helmreleases/app`);
  await eventually(async () => expect(await reportOf(here, REPORT)).toBeUndefined());
  expect(await dataOf(there)).toMatchObject({ colour: 'red' });
});

it.concurrent('follows the Secret to new credentials, which need rights in one namespace only', async () => {
  const { here, there } = await fluxRelease();
  await storeKubeconfig(here.namespace, admin());
  await expectReport(here, { state: 'in-sync' }, REPORT);
  await storeKubeconfig(here.namespace, { token: 'expired' });
  await expectReport(here, { state: 'error' }, REPORT);
  await expectEvent(here.namespace, 'ClusterUnreachable', 'HelmRelease');
  await edit(there);

  const account = `${there.namespace}:guard`;
  await there.kubectl('create', 'role', 'guard', '--verb=*', '--resource=*.*');
  await there.kubectl('create', 'rolebinding', 'guard', '--role=guard', `--serviceaccount=${account}`);
  const { users } = JSON.parse(readFileSync(await spoke.kubeconfigFor(there.namespace, 'guard'), 'utf8'));
  await storeKubeconfig(here.namespace, users[0].user);
  await expectData(there);
  await expectReport(here, { state: 'in-sync' }, REPORT);
  const writes = spoke.requestsBy(`system:serviceaccount:${account}`).filter(({ verb }) => /patch|update/.test(verb));
  expect(writes.map(({ objectRef }) => objectRef?.resource)).toContain('configmaps');
});

it.concurrent("leaves alone a release on another cluster that lacks the HelmRelease's labels", async () => {
  const [namespace, there] = [await hub.namespace('fleet'), await TestRelease.install(spoke, configMap())];
  await edit(there);
  await storeKubeconfig(namespace, admin());
  await helmRelease(namespace, there.namespace);
  await expectReport({ cluster: hub, namespace }, { state: 'skipped' }, REPORT);
  expect(await dataOf(there)).toMatchObject({ colour: 'red' });
});

it.concurrent.each([
  { scope: 'cluster-scoped', apiVersion: 'helm.crossplane.io/v1beta1' },
  { scope: 'namespaced', apiVersion: 'helm.m.crossplane.io/v1beta1' },
])('heals the release of a $scope Crossplane Release on another cluster', async ({ scope, apiVersion }) => {
  const [namespace, there] = [
    await hub.namespace(scope === 'namespaced' ? 'fleet' : 'plain'),
    await TestRelease.install(spoke, configMap()),
  ];
  const place = { name: 'app', namespace: scope === 'namespaced' ? namespace : undefined };
  const credentials = { source: 'Secret', secretRef: { namespace, name: 'spoke', key: 'value' } };
  await storeKubeconfig(namespace, admin());
  await putCustom(hub, apiVersion, 'Release', place, {
    providerConfigRef: { kind: 'ProviderConfig', name: 'app' },
    forProvider: { namespace: there.namespace },
  });
  await putCustom(hub, apiVersion, 'ProviderConfig', place, { credentials });
  await edit(there);
  await expectData(there);
  await expectReport(
    { cluster: hub, namespace },
    { state: 'in-sync', releaseNamespace: there.namespace },
    'app.release',
  );
  await expectEvent(place.namespace ?? 'default', 'DriftCorrected', 'Release');
});

it.concurrent('calls no server for a namespace that no operator has named, and quotes none', async ({
  onTestFinished,
}) => {
  let calls = 0;
  const server = await serve((_, response) => {
    calls++;
    response.writeHead(404).end('words-of-an-inner-service');
  });
  onTestFinished(() => server.stop());
  const here = { cluster: hub, namespace: await hub.namespace() };
  await storeKubeconfig(here.namespace, {}, { server: server.url });
  await helmRelease(here.namespace, 'default');
  await expectReportToSay(here, `--remote-clusters ${here.namespace}`, REPORT);
  expect(calls).toBe(0);

  const policy = `/apis/keelson.dev/v1alpha1/driftpolicies/${here.namespace}`;
  const spec = { releases: [`${here.namespace}/app`], trusted: true };
  await put(hub, policy, { apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', spec });
  await expectReportToSay(here, 'HTTP 404', REPORT);
  const published = await hub.kubectl('get', 'events,driftreports', '-n', here.namespace, '-o=json');
  expect(published + watch.output()).not.toContain('inner-service');
  await hub.api('DELETE', policy);
  await expectReportToSay(here, '--remote-clusters', REPORT);
});

it.concurrent("gives a tenant no say over a release through the operator's ClusterProviderConfig", async () => {
  const apiVersion = 'helm.m.crossplane.io/v1beta1';
  const [namespace, tenant] = [await hub.namespace('fleet'), await hub.namespace()];
  const [here, there] = [{ cluster: hub, namespace }, await TestRelease.install(spoke, configMap())];
  const credentials = { source: 'Secret', secretRef: { namespace, name: 'spoke', key: 'value' } };
  const spec = { providerConfigRef: { name: namespace }, forProvider: { namespace: there.namespace } };
  await storeKubeconfig(namespace, admin());
  await putCustom(hub, apiVersion, 'ClusterProviderConfig', { name: namespace }, { credentials });
  await putCustom(hub, apiVersion, 'Release', { name: 'app', namespace }, spec);
  await expectReport(here, { state: 'in-sync' }, 'app.release');
  const annotations = { 'crossplane.io/paused': 'true' };
  await putCustom(hub, apiVersion, 'Release', { name: 'app', namespace: tenant, annotations }, spec);
  await expectEvent(tenant, 'ClusterUnreachable', 'Release');
  await edit(there);
  await expectData(there);
  await expectReportToSay(here, 'Restored', 'app.release');
  expect(await reportOf({ cluster: hub, namespace: tenant }, 'app.release')).toBeUndefined();
});

it.concurrent('refuses a kubeconfig that would run a program or read a file', async () => {
  const { here, there } = await fluxRelease();
  await edit(there);
  const folder = hub.folder({ token: spoke.connection.adminToken });
  const [trace, token] = [path.join(folder, 'ran'), path.join(folder, 'token')];
  const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [trace] };
  const cases: [key: string, user: object, trust?: object][] = [
    ['exec', { exec }],
    ['tokenFile', { tokenFile: token }],
    ['client-certificate', { 'client-certificate': token }],
    ['certificate-authority', admin(), { 'certificate-authority': spoke.caFile }],
  ];
  for (const [key, user, trust] of cases) {
    await storeKubeconfig(here.namespace, user, trust);
    await expectReportToSay(here, `${key} is refused`, REPORT);
  }
  expect(existsSync(trace)).toBe(false);
  expect(await dataOf(there)).toMatchObject({ colour: 'red' });
});

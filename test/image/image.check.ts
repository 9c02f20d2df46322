import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFailed, onTestFinished } from 'vitest';
import { startChartRepository, startGitRepository } from '../support/chart-servers.js';
import type { TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { freePort } from '../support/free-port.js';
import { GREETING, ManagedApp } from '../support/managed-app.js';
import { configMap, object } from '../support/manifests.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { type Pod, type RunningPod, runPod } from './pod.js';

const CHART = fileURLToPath(new URL('../../charts/keelson', import.meta.url));

let plane: ControlPlane;
let cluster: TestCluster;
let pod: RunningPod;

async function startPod(): Promise<void> {
  const made = await until('the Deployment has a pod', async () => {
    return (await cluster.api<{ items: Pod[] }>('GET', '/api/v1/namespaces/keelson/pods')).body.items[0];
  });
  pod = await runPod(cluster, made);
  await until('it is ready', () => pod.passes('readinessProbe'), 90_000);
}

beforeAll(async () => {
  plane = await startControlPlane();
  cluster = plane.cluster;
  const [port, webhookPort] = [await freePort(), await freePort()];
  const values = [
    'image.repository=localhost/keelson,image.tag=latest',
    'manage={flux,crossplane},crds.flux=true,crds.crossplane=true',
    `auditLog=-,admission.mode=warn,port=${port},admission.port=${webhookPort}`,
    // There is no kube-proxy, so the Service is made to lead to loopback, where no port is translated.
    `extraArgs={--admission-service=keelson/keelson-admission:${webhookPort}}`,
  ];
  await cluster.kubectl('create', 'namespace', 'keelson');
  await cluster.kubectl('label', 'namespace', 'keelson', 'pod-security.kubernetes.io/enforce=restricted');
  await cluster.helm(4, 'install', 'keelson', CHART, '-n=keelson', `--set=${values.join(',')}`);
  const loopback = { spec: { type: 'ExternalName', externalName: 'localhost' } };
  await cluster.api('PATCH', '/api/v1/namespaces/keelson/services/keelson-admission', loopback);
  await startPod();
});

afterAll(async () => {
  await pod?.remove();
  await plane?.stop();
});

describe("the image, run as the chart's pod", () => {
  afterEach(() => expect(pod.output()).not.toMatch(/HTTP 403|forbidden|EACCES|EROFS|\(node:\d+\)/i));

  it('answers its probes', async () => {
    expect([await pod.passes('livenessProbe'), await pod.passes('readinessProbe')]).toEqual([true, true]);
  });

  it('is not root, and has no capabilities', () => {
    const status = readFileSync(`/proc/${pod.pid()}/status`, 'utf8');
    for (const line of [/^Uid:(\t65532){4}$/m, /^CapEff:\t0+$/m, /^NoNewPrivs:\t1$/m]) expect(status).toMatch(line);
  });

  it('installs a HelmRelease from git through a post-renderer, and warns of an edit and heals it', async () => {
    onTestFailed(() => console.error(pod.output()));
    const git = await startGitRepository(cluster, { auth: { username: 'reader', password: 'secret' } });
    onTestFinished(() => git.stop());
    await git.commit({
      'app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0',
      'app/templates/a.yaml': GREETING,
    });
    const app = new ManagedApp(await TestRelease.prepare(cluster));
    const login = object('v1', 'Secret', 'stringData: {username: reader, password: secret}', 'name: git');
    await cluster.apply(login, app.release.namespace);
    await app.source('GitRepository', { url: git.url, secretRef: { name: 'git' } });
    await app.create({
      chart: { spec: { chart: 'app', sourceRef: { kind: 'GitRepository', name: 'charts' } } },
      postRenderers: [{ kustomize: { patches: [{ patch: configMap('{hello: patched}') }] } }],
      driftDetection: { mode: 'enabled' },
    });
    await app.reaches({ Ready: 'True/InstallSucceeded' });
    await app.greets('patched');

    const edit = ['kubectl', 'patch', 'configmap/app', '-n', app.release.namespace, '-p={"data":{"hello":"edited"}}'];
    const warns = async (): Promise<boolean> =>
      (await cluster.run([...edit, '--dry-run=server'])).stderr.includes('data.hello');
    await until('the webhook warns', warns);
    expect(await cluster.run(edit)).toMatchObject({ code: 0, stdout: 'configmap/app patched\n' });
    await app.greets('patched');
    await until('the heal is in the audit trail', () => pod.output().includes('"event":"healed"'));
  });

  it('installs a Crossplane Release', async () => {
    onTestFailed(() => console.error(pod.output()));
    const [repository, release] = await Promise.all([startChartRepository(cluster), TestRelease.prepare(cluster)]);
    onTestFinished(() => repository.stop());
    await repository.publish({ 'templates/all.yaml': GREETING }, '1.0.0');
    const chart = { repository: repository.url, name: 'app', version: '1.0.0' };
    const api = 'helm.crossplane.io/v1beta1';
    await cluster.apply(
      object(api, 'ProviderConfig', 'spec: {credentials: {source: InjectedIdentity}}', 'name: default') +
        object(api, 'Release', `spec: ${JSON.stringify({ forProvider: { namespace: release.namespace, chart } })}`),
    );
    await cluster.kubectl('wait', 'releases.helm.crossplane.io/app', '--for=condition=Ready', '--timeout=90s');
    expect(await release.read('configmap/app', '.data.hello')).toBe('world');
  });

  it('stops on SIGTERM, and gives up its Lease', async () => {
    onTestFinished(() => pod.remove().then(startPod));
    const holder = (): Promise<string> =>
      cluster.kubectl('get', 'lease/keelson', '-n=keelson', '-o=jsonpath={.spec.holderIdentity}');
    expect(await holder()).not.toBe('');
    expect(await pod.stop(), pod.output()).toBe(0);
    expect(await holder()).toBe('');
  });
});

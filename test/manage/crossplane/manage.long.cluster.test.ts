import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { type ChartRepository, startChartRepository, startRegistry } from '../../support/chart-servers.js';
import type { Files, TestCluster } from '../../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../../support/control-plane.js';
import { configMap, object, service, widgetCrd } from '../../support/manifests.js';
import { cluster as otherCluster } from '../../support/shared-cluster.js';
import { startWatch, type Watching } from '../../support/watching.js';

const GROUP = 'helm.m.crossplane.io/v1beta1';
const LOGIN = { username: 'reader', password: 'repository-passphrase' };
const APP = {
  'values.yaml': 'data: {colour: blue}\nport: 80\n',
  'templates/all.yaml': configMap('{{ toJson .Values.data }}') + service().replace('80', '{{ .Values.port }} '),
};

let plane: ControlPlane;
let cluster: TestCluster;
let repository: ChartRepository;
let watch: Watching;

function filesIn(folder: string): Files {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((name) => name.includes('.'));
  return Object.fromEntries(names.map((name) => [name, readFileSync(path.join(folder, name), 'utf8')]));
}

beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  cluster = plane.cluster;
  await cluster.apply((await cluster.keelson(['crds', '--crossplane'])).stdout);
  await cluster.crdsEstablished();
  await cluster.apply(
    object(GROUP, 'ClusterProviderConfig', 'spec: {credentials: {source: InjectedIdentity}}', 'name: default'),
  );
  repository = await startChartRepository(cluster);
  await repository.publish(APP, '1.0.0');
  await repository.publish(filesIn('examples/charts/shop'), '1.0.0');
  watch = await startWatch(cluster, ['-A', '--manage', 'crossplane', '--trust=trusted-*', '--remote-clusters=fleet-*']);
});

afterAll(async () => {
  await watch?.stop();
  await repository?.stop();
  await plane?.stop();
});

async function expectAt(url: string, expected: object, on = cluster): Promise<void> {
  const check = async (): Promise<void> => {
    const { body } = await on.api<{ status?: unknown }>('GET', url);
    expect(body, `${url} ${JSON.stringify(body.status)}`).toMatchObject(expected);
  };
  await vi.waitFor(check, { timeout: 60_000, interval: 100 });
}

function having(type: string, status: string, says?: string): object {
  const message = says && { message: expect.stringContaining(says) };
  return { conditions: expect.arrayContaining([expect.objectContaining({ type, status, ...message })]) };
}

const readyAt = (revision: number): object => ({ ...having('Ready', 'True'), synced: true, atProvider: { revision } });

/** A namespaced Release named `app`, in a namespace of its own. */
class App {
  readonly url: string;

  private constructor(readonly namespace: string) {
    this.url = `/apis/${GROUP}/namespaces/${namespace}/releases/app`;
  }

  static async prepare(prefix?: string): Promise<App> {
    return new App(await cluster.namespace(prefix));
  }

  async declare(forProvider: object = {}, spec: object = {}, annotations: object = {}): Promise<App> {
    const chart = { repository: repository.url, name: 'app', version: '1.0.0' };
    await this.#apply(this.url, {
      apiVersion: GROUP,
      kind: 'Release',
      metadata: { name: 'app', annotations },
      spec: { forProvider: { chart, ...forProvider }, ...spec },
    });
    return this;
  }

  core(resource: string): string {
    return `/api/v1/namespaces/${this.namespace}/${resource}`;
  }

  put(kind: 'ConfigMap' | 'Secret', name: string, data: Files): Promise<void> {
    const body = { apiVersion: 'v1', kind, metadata: { name }, [kind === 'Secret' ? 'stringData' : 'data']: data };
    return this.#apply(this.core(`${kind.toLowerCase()}s/${name}`), body);
  }

  expectStatus(status: object): Promise<void> {
    return expectAt(this.url, { status });
  }

  expectData(data: object): Promise<void> {
    return expectAt(this.core('configmaps/app'), { data });
  }

  async remove(): Promise<void> {
    await cluster.api('DELETE', this.url);
    await expectAt(this.url, { code: 404 });
  }

  async #apply(url: string, body: object): Promise<void> {
    const answer = await cluster.api('PATCH', `${url}?fieldManager=test`, body, 'application/apply-patch+yaml');
    expect(answer.status, JSON.stringify(answer.body)).toBeLessThan(300);
  }
}

describe.concurrent('a Release', () => {
  it('installs the example, heals its ConfigMap, leaves scaling alone, and can be orphaned', async () => {
    const release = '/apis/helm.crossplane.io/v1beta1/releases/shop';
    const config = '/api/v1/namespaces/shop/configmaps/shop-env';
    const deployment = '/apis/apps/v1/namespaces/shop/deployments/shop';
    const example = readFileSync('examples/crossplane/release.yaml', 'utf8');
    await cluster.apply(example.replace('https://charts.example.com', repository.url));
    await expectAt(release, { status: readyAt(1) });
    await expectAt('/api/v1/namespaces/shop/secrets/shop-connection', { data: { port: btoa('80') } });

    await cluster.api('PATCH', `${deployment}/scale?fieldManager=kube-controller-manager`, { spec: { replicas: 5 } });
    await cluster.api('PATCH', `${config}?fieldManager=kubectl-edit`, { data: { LOG_LEVEL: 'debug' } });
    await expectAt(config, { data: { LOG_LEVEL: 'warn' } });
    await expectAt(deployment, { spec: { replicas: 5 } });
    await expectAt(release, { status: readyAt(1) });

    await cluster.api('PATCH', release, { spec: { deletionPolicy: 'Orphan' } });
    await cluster.api('DELETE', release);
    await expectAt(release, { code: 404 });
    await expectAt(config, { data: { LOG_LEVEL: 'warn' } });
  });

  it('installs an OCI chart by digest under its external name, and uninstalls it on deletion', async ({
    onTestFinished,
  }) => {
    const registry = await startRegistry(cluster);
    onTestFinished(() => registry.stop());
    const digest = await registry.publish(APP, '1.0.0');
    await registry.publish(APP, '2.0.0');
    const app = await App.prepare();
    const chart = { repository: registry.url, name: 'app', digest };
    await app.declare({ chart, plainHTTP: true }, {}, { 'crossplane.io/external-name': 'other' });
    await app.expectStatus({ ...readyAt(1), atProvider: { digest, version: '1.0.0', state: 'deployed' } });
    await expectAt(app.core('secrets/sh.helm.release.v1.other.v1'), { kind: 'Secret' });
    await app.remove();
    await expectAt(app.core('configmaps/app'), { code: 404 });
  });

  it('layers values and patches, and upgrades as soon as their sources change', async () => {
    const app = await App.prepare();
    const patch = (value: string): Files => ({
      'patch.yaml': JSON.stringify({ patches: [{ patch: configMap(`{patched: ${value}}`) }] }),
    });
    await app.put('ConfigMap', 'patch', patch('once'));
    await app.put('Secret', 'word', { value: 'from-set' });
    await app.declare({
      valuesFrom: [{ configMapKeyRef: { name: 'values' } }, { secretKeyRef: { name: 'absent', optional: true } }],
      values: { data: { b: 'inline', c: 'inline' } },
      set: [{ name: 'data.c', valueFrom: { secretKeyRef: { name: 'word' } } }],
      patchesFrom: [{ configMapKeyRef: { name: 'patch' } }],
    });
    await app.expectStatus(having('Synced', 'False', '/values does not exist'));
    await app.put('ConfigMap', 'values', { 'values.yaml': 'data: {a: first, b: first}' });
    await app.expectData({ a: 'first', b: 'inline', c: 'from-set', patched: 'once' });
    await app.put('ConfigMap', 'values', { 'values.yaml': 'data: {a: second}' });
    await app.expectData({ a: 'second' });
    await app.put('ConfigMap', 'patch', patch('twice'));
    await app.expectData({ patched: 'twice' });
    await app.expectStatus(readyAt(3));
  });

  it('rolls a failed upgrade back rollbackLimit times, and recovers when the spec is corrected', async () => {
    const app = await App.prepare();
    await app.declare({}, { rollbackLimit: 1 });
    await app.expectStatus(readyAt(1));
    // A pause protects a person's rollback, and must not take Keelson's own for one.
    await cluster.keelson(['pause', 'app', '--for=1h', '-n', app.namespace]);
    await app.declare({ values: { port: 99_999 } }, { rollbackLimit: 1 });
    await app.expectStatus({
      ...having('Synced', 'False', 'must be between 1 and 65535'),
      failed: 2,
      atProvider: { revision: 4, state: 'failed' },
    });
    await app.declare({ values: { port: 81 } }, { rollbackLimit: 1 });
    await app.expectStatus(readyAt(5));
    await cluster.helm(4, 'rollback', 'app', '1', '-n', app.namespace);
    await app.expectStatus(having('Synced', 'False', 'Revision 6 was made by hand'));
  });

  it('never uninstalls a failed release that it takes over', async () => {
    const app = await App.prepare();
    await expect(
      cluster.helm(4, 'install', 'app', cluster.chart(APP), '-n', app.namespace, '--set=port=99999'),
    ).rejects.toThrow('99999');
    const { body } = await cluster.api<{ metadata: { uid: string } }>('GET', app.core('configmaps/app'));
    await app.declare({ values: { port: 99_999 } }, { rollbackLimit: 1 });
    await app.expectStatus({ failed: 2, atProvider: { revision: 3 } });
    await expectAt(app.core('configmaps/app'), { metadata: { uid: body.metadata.uid } });
  });

  it('creates whatever lies in crds/, as Helm does', async () => {
    const extra = object('v1', 'ConfigMap', 'data: {a: b}', 'name: extra');
    await repository.publish(
      { ...APP, 'Chart.yaml': 'apiVersion: v2\nname: mixed\nversion: 1.0.0\n', 'crds/extra.yaml': extra },
      '1.0.0',
    );
    const app = await App.prepare();
    await app.declare({ chart: { repository: repository.url, name: 'mixed', pullSecretRef: { name: '' } } });
    await app.expectStatus(readyAt(1));
    await expectAt(app.core('configmaps/extra'), { data: { a: 'b' } });
  });

  it('keeps trying an install that could not start, without a rollbackLimit', async () => {
    const app = await App.prepare('trusted');
    const namespace = `${app.namespace}-later`;
    await app.declare({ namespace, skipCreateNamespace: true });
    await app.expectStatus(having('Synced', 'False', 'not found'));
    await cluster.api('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
    await app.expectStatus(readyAt(1));
  });

  it('is kept to its own namespace, and to what edit may read there, unless that is trusted', async () => {
    const app = await App.prepare();
    const namespace = `${app.namespace}-other`;
    await app.declare({ namespace });
    await app.expectStatus(having('Synced', 'False', `--trust ${app.namespace}`));
    await expectAt(`/api/v1/namespaces/${namespace}`, { code: 404 });
    const detail = { apiVersion: 'v1', kind: 'Namespace', name: 'default', fieldPath: 'metadata.uid' };
    const connectionDetails = [{ ...detail, toConnectionSecretKey: 'uid', skipPartOfReleaseCheck: true }];
    await app.declare({}, { connectionDetails, writeConnectionSecretToRef: { name: 'out' } });
    await app.expectStatus(having('Synced', 'False', 'not trusted to read or write namespaces/default'));
    await app.expectData({ colour: 'blue' });
  });

  it("publishes connection details only on change, and never over another's Secret", async () => {
    const app = await App.prepare();
    const detail = { apiVersion: 'v1', kind: 'Secret', name: 'theirs', fieldPath: 'data[tls.key]' };
    const declare = (name: string, skipPartOfReleaseCheck: boolean, annotations = {}): Promise<App> => {
      const connectionDetails = [{ ...detail, toConnectionSecretKey: 'key', skipPartOfReleaseCheck }];
      return app.declare({}, { connectionDetails, writeConnectionSecretToRef: { name } }, annotations);
    };
    await app.put('Secret', 'theirs', { 'tls.key': 'private' });
    await declare('theirs', false);
    await app.expectStatus(having('Synced', 'False', 'is not part of the release'));
    await declare('theirs', true);
    await app.expectStatus(having('Synced', 'False', 'does not belong to this Release'));
    await declare('ours', true);
    const owned = { ownerReferences: [{ kind: 'Release', name: 'app', controller: true }] };
    await expectAt(app.core('secrets/ours'), { data: { key: btoa('private') }, metadata: owned });

    const before = await cluster.api('GET', app.core('secrets/ours'));
    await declare('ours', true, { 'crossplane.io/reconcile-requested-at': 'now' });
    await app.expectStatus({ ...readyAt(1), lastHandledReconcileAt: 'now' });
    expect(await cluster.api('GET', app.core('secrets/ours'))).toEqual(before);
  });

  it('neither installs, upgrades nor uninstalls when it may only observe', async () => {
    const app = await App.prepare();
    await app.declare({ values: { data: { colour: 'red' } } }, { managementPolicies: ['Observe'] });
    await app.expectStatus(having('Synced', 'False', 'does not exist'));
    await cluster.helm(4, 'install', 'app', cluster.chart(APP), '-n', app.namespace);
    await app.expectStatus({ ...having('Ready', 'True'), synced: false, atProvider: { revision: 1 } });
    await app.remove();
    await app.expectData({ colour: 'blue' });
  });

  it('does nothing while paused, then installs from a URL with a pull secret', async ({ onTestFinished }) => {
    const guarded = await startChartRepository(cluster, { auth: LOGIN });
    onTestFinished(() => guarded.stop());
    await guarded.publish(APP, '1.0.0');
    const app = await App.prepare();
    await app.put('Secret', 'login', LOGIN);
    const chart = { url: `${guarded.url}/app-1.0.0.tgz`, pullSecretRef: { name: 'login' } };
    await app.declare({ chart }, {}, { 'crossplane.io/paused': 'true' });
    await app.expectStatus(having('Synced', 'False', 'Paused'));
    expect(guarded.requests).toEqual([]);
    await app.declare({ chart });
    await app.expectStatus(readyAt(1));
    expect(watch.output()).not.toContain(LOGIN.password);
  });

  it('installs, heals and uninstalls on the cluster that its ProviderConfig leads to', async () => {
    const [app, namespace] = [await App.prepare('fleet'), await otherCluster.namespace()];
    await app.put('Secret', 'other', { config: await otherCluster.kubectl('config', 'view', '--raw', '--flatten') });
    const credentials = { source: 'Secret', secretRef: { namespace: app.namespace, name: 'other', key: 'config' } };
    await cluster.apply(object(GROUP, 'ProviderConfig', `spec: ${JSON.stringify({ credentials })}`), app.namespace);
    await app.declare({ namespace }, { providerConfigRef: { kind: 'ProviderConfig', name: 'app' } });
    await app.expectStatus({ ...readyAt(1), ...having('Drifted', 'False') });
    await expectAt(app.core('configmaps/app'), { code: 404 });

    const config = `/api/v1/namespaces/${namespace}/configmaps/app`;
    await otherCluster.api('PATCH', `${config}?fieldManager=kubectl-edit`, { data: { colour: 'red' } });
    await expectAt(config, { data: { colour: 'blue' } }, otherCluster);

    await app.declare(
      { namespace, values: { port: 99_999 } },
      { providerConfigRef: { kind: 'ProviderConfig', name: 'app' } },
    );
    await app.expectStatus(having('Synced', 'False', '"app" is invalid'));
    const published = await cluster.kubectl(
      'get',
      'events,releases.helm.m.crossplane.io',
      '-n',
      app.namespace,
      '-o=json',
    );
    expect(published).toMatch(/Service.*is invalid/);
    expect(published).not.toContain('must be between');
    await app.remove();
    await expectAt(config, { code: 404 }, otherCluster);
  });

  it('leaves CRDs out with skipCRDs, and with wait is ready only once its workload is', async () => {
    const files = {
      'Chart.yaml': 'apiVersion: v2\nname: slow\nversion: 1.0.0\n',
      'crds/widgets.yaml': widgetCrd('skipped.example.test'),
      'templates/all.yaml': object('v1', 'Pod', 'spec: {containers: [{name: app, image: app}]}'),
    };
    await repository.publish(files, '1.0.0');
    const app = await App.prepare();
    await cluster.api('POST', app.core('serviceaccounts'), { metadata: { name: 'default' } });
    await app.declare({ chart: { repository: repository.url, name: 'slow' }, skipCRDs: true, wait: true });
    await expectAt(app.core('pods/app'), { kind: 'Pod' });
    await app.expectStatus(having('Ready', 'False'));
    await expectAt(app.core('secrets/sh.helm.release.v1.app.v1'), {
      metadata: { labels: { status: 'pending-install' } },
    });

    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    await cluster.api('PATCH', app.core('pods/app/status'), { status });
    await app.expectStatus(readyAt(1));
    expect(await cluster.kubectl('get', 'crds', '-o=name')).not.toContain('skipped.example.test');
  });

  it('stalls on an unknown or unsupported field, names it, and can still be deleted', async () => {
    const app = await App.prepare();
    await app.declare({ skipCrds: true });
    await app.expectStatus(having('Synced', 'False', 'spec.forProvider.skipCrds'));
    await app.declare({}, { managementPolicies: ['Create'] });
    await app.expectStatus(having('Synced', 'False', 'spec.managementPolicies'));
    await expectAt(app.core('configmaps/app'), { code: 404 });
    await app.remove();
  });
});

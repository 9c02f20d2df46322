import { beforeAll, describe, expect, it } from 'vitest';
import { digestOfBytes } from '../../../src/common/json-text.js';
import { useFluxPlane } from '../../support/flux-plane.js';
import { rewriteRecord } from '../../support/forged.js';
import { GREETING, ManagedApp } from '../../support/managed-app.js';
import { configMap, deployment, object, widgetCrd } from '../../support/manifests.js';
import { edit, expectData, expectReport, put, reportOf } from '../../support/owner-fixtures.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';

// No namespace is trusted here, unless a test says so in a policy.
const plane = useFluxPlane(['--mode=heal']);
const INSTALLED = { Ready: 'True/InstallSucceeded' };
const REFUSED = { Ready: 'False/NotTrusted', Stalled: 'True/NotTrusted' };
const managed = (manifest: string, spec?: object, files?: Record<string, string>) =>
  ManagedApp.fromRepository(plane.cluster, manifest, spec, files);
const clusterRole = (more = '') =>
  object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'rules: []', `name: "{{ .Release.Namespace }}", ${more}`);
const hook = (event: string) => clusterRole(`annotations: {helm.sh/hook: ${event}}`);
const present = (...args: string[]) => plane.cluster.kubectl('get', ...args, '--ignore-not-found', '-o=name');

async function expectRefused(app: ManagedApp, what: string): Promise<void> {
  const { conditions, failures } = await app.reaches(REFUSED);
  const { message } = conditions?.find(({ type }) => type === 'Ready') ?? {};
  expect(message).toContain(what);
  expect(message).toMatch(new RegExp(`--(trust|remote-clusters) ${app.release.namespace}`));
  expect(failures).toBeUndefined();
}

async function setPolicy({ release: { namespace } }: ManagedApp, spec: object): Promise<void> {
  await put(plane.cluster, `/apis/keelson.dev/v1alpha1/driftpolicies/${namespace}`, {
    apiVersion: 'keelson.dev/v1alpha1',
    kind: 'DriftPolicy',
    spec: { releases: [`${namespace}/*`], ...spec },
  });
}

/** Gives the account `tenant` of the app's namespace these rights on every kind, in a namespace. */
async function grant(app: ManagedApp, place: TestRelease, verbs: string): Promise<void> {
  await place.kubectl('create', 'role', 'tenant', `--verb=${verbs}`, '--resource=*.*');
  await place.kubectl(
    'create',
    'rolebinding',
    'tenant',
    '--role=tenant',
    `--serviceaccount=${app.release.namespace}:tenant`,
  );
}

beforeAll(async () => {
  await plane.cluster.apply(widgetCrd('present.example.test'));
  await plane.cluster.crdsEstablished();
});

describe.concurrent('a HelmRelease without an account, in an untrusted namespace', () => {
  it('installs, waits for and uninstalls what its users could make, with a CRD that is there', async () => {
    const looks = configMap('{own: {{ (lookup "v1" "Namespace" "" .Release.Namespace).kind }} }');
    const app = new ManagedApp(await TestRelease.prepare(plane.cluster));
    await app.serve(looks + deployment({ spec: 'replicas: 0,' }), { 'crds/a.yaml': widgetCrd('present.example.test') });
    await app.create({
      releaseName: 'app',
      targetNamespace: app.release.namespace,
      install: { createNamespace: true },
    });
    await app.shows('deployment/app', '.metadata.name', 'app');
    await app.release.kubectl(
      'patch',
      'deployment/app',
      '--subresource=status',
      '-p',
      JSON.stringify({
        status: {
          observedGeneration: 1,
          conditions: [
            { type: 'Available', status: 'True' },
            { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
          ],
        },
      }),
    );
    await app.reaches(INSTALLED);
    expect(await app.release.read('configmap/app', '.data.own')).toBe('Namespace');
    await app.release.kubectl('delete', 'helmrelease/app');
    expect(await app.revisions()).toEqual([]);
  });

  const elsewhere = configMap(undefined, 'name: planted, namespace: default');
  it.each<[string, string, string, object?, Record<string, string>?]>([
    ['a cluster-scoped object', clusterRole(), 'clusterroles/'],
    ['a hook that would run last', hook('post-install'), 'write clusterroles/'],
    ['an object in another namespace', elsewhere, 'configmaps/planted in the namespace default'],
    ['a kind that edit may only read', object('v1', 'ResourceQuota', 'spec: {}'), 'write resourcequotas/app'],
    ['a lookup', '{{ $_ := lookup "v1" "Secret" "kube-system" "" }}', 'read secrets in the namespace kube-system'],
    ['a CRD', '', 'write customresourcedefinitions', {}, { 'crds/a.yaml': widgetCrd('absent.example.test') }],
    ['a target namespace', '', 'a release in made', { targetNamespace: 'made', install: { createNamespace: true } }],
    ['a storage namespace', '', 'a release in kube-system', { storageNamespace: 'kube-system' }],
    ['a kubeconfig', '', 'may not name another cluster', { kubeConfig: { secretRef: { name: 'other' } } }],
    ['a readyExpr', '', 'could read', { dependsOn: [{ name: 'app', namespace: 'default', readyExpr: 'true' }] }],
  ])('is refused %s before anything is written', async (_, manifest, what, spec, files) => {
    const app = await managed(`${GREETING}\n${manifest}`, spec, files);
    await expectRefused(app, what);
    const { namespace } = app.release;
    const made = await present('-n', namespace, 'configmap/app', `clusterrole/${namespace}`, 'namespace/made');
    expect([made, await app.revisions()]).toEqual(['', []]);
    await app.release.kubectl('delete', 'helmrelease/app', '--timeout=60s');
  });

  it('is refused a test hook, unless a filter leaves it out', async () => {
    const app = await managed(GREETING + hook('test'), { test: { enable: true } });
    await expectRefused(app, 'write clusterroles/');
    await app.change({ test: { filters: [{ name: app.release.namespace, exclude: true }] } });
    await app.reaches({ Ready: 'True/TestSucceeded' });
    expect(await present(`clusterrole/${app.release.namespace}`)).toBe('');
  });

  it('goes on once a policy trusts it, and without that cannot delete what it made', async () => {
    const app = await managed(`${GREETING}{{ if not .Values.narrow }}\n${clusterRole()}{{ end }}`);
    const role = `clusterrole/${app.release.namespace}`;
    await expectRefused(app, 'clusterroles/');
    await setPolicy(app, { trusted: true });
    await app.reaches(INSTALLED);
    await setPolicy(app, { mode: 'warn' });
    await expectReport(app.release, { mode: 'warn' });
    await app.change({ values: { narrow: true } });
    await expectRefused(app, 'write clusterroles/');
    await app.release.kubectl('delete', 'helmrelease/app', '--wait=false');
    await expectRefused(app, 'write clusterroles/');
    expect([await present(role), await app.revisions()]).toEqual([
      expect.stringContaining('clusterrole'),
      ['deployed'],
    ]);
    await setPolicy(app, { trusted: true });
    await until('it is uninstalled', async () => (await present(role)) === '', 60_000);
  });

  it("may use another namespace's source, unless that has credentials", async () => {
    const lender = new ManagedApp(await TestRelease.prepare(plane.cluster));
    await lender.serve(GREETING);
    const app = new ManagedApp(await TestRelease.prepare(plane.cluster));
    const sourceRef = { kind: 'HelmRepository', name: 'charts', namespace: lender.release.namespace };
    await app.create({ chart: { metadata: { labels: { a: 'b' } }, spec: { chart: 'app', sourceRef } } });
    await app.reaches(INSTALLED);
    expect(await present('helmcharts', '-n', sourceRef.namespace)).toBe('');
    await lender.source('HelmRepository', { url: lender.repository?.url, secretRef: { name: 'login' } });
    await expectRefused(app, 'credentials of another namespace');
  });
});

describe.concurrent('a HelmRelease with an account', () => {
  it.each([
    ['no rights', undefined],
    ['only read rights', 'get,list,watch'],
  ])("has no say over another team's release that it is pointed at, with %s there", async (_, verbs) => {
    const theirs = await TestRelease.install(plane.cluster, configMap());
    const app = await managed(GREETING, { serviceAccountName: 'tenant', uninstall: { disableWait: true } });
    await grant(app, app.release, '*');
    if (verbs) await grant(app, theirs, verbs);
    await app.reaches(INSTALLED);
    const { namespace } = theirs;
    const driftDetection = { mode: 'disabled' };
    await app.change({ releaseName: 'app', storageNamespace: namespace, targetNamespace: namespace, driftDetection });
    await app.reaches({ Ready: `False/${verbs ? 'UpgradeFailed' : 'ReconciliationFailed'}` });
    await edit(theirs);
    await expectData(theirs);
  });

  it('is healed wherever that account may write, and gains no trust by a forged record and status', async () => {
    const [shared, theirs] = [await TestRelease.prepare(plane.cluster), await TestRelease.prepare(plane.cluster)];
    await theirs.kubectl('create', 'configmap', 'app', '--from-literal=colour=their-private-value');
    const inNamespace = ({ namespace }: TestRelease) => configMap(undefined, `name: app, namespace: ${namespace}`);
    const app = await managed(inNamespace(shared), { serviceAccountName: 'tenant' });
    for (const release of [shared, app.release]) await grant(app, release, '*');
    const { history } = await app.reaches({ ...INSTALLED, Drifted: 'False/NoDriftDetected' });
    await edit(shared);
    await expectData(shared);

    const manifest = inNamespace(theirs);
    await plane.cluster.api('PATCH', `${app.url}/status`, {
      status: { history: history?.map((entry) => ({ ...entry, digest: digestOfBytes(manifest) })) },
    });
    await rewriteRecord(app.release, () => ({ manifest }));
    await app.request();
    await expectReport(app.release, { state: 'error' });
    expect(JSON.stringify(await reportOf(app.release)) + plane.watch.output()).not.toContain('their-private-value');
  });
});

it("is not stopped by a tenant's Deployment that is named like helm-controller", async () => {
  const namespace = await plane.cluster.namespace();
  await plane.cluster.apply(deployment({ image: 'example.test/fluxcd/helm-controller:1' }), namespace);
  await until('it is noticed', () => plane.watch.output().includes(`flux objects in the namespace ${namespace}`));
  await (await managed(GREETING)).reaches(INSTALLED);
});

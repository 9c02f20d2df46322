import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { stringAt } from '../../src/common/json.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { KEELSON_CRDS } from '../../src/controller/publish/crds.js';
import { crdOf } from '../../src/kube/crd.js';
import type { ApiResponse, TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { freePort } from '../support/free-port.js';
import { object } from '../support/manifests.js';
import { defineKeelsonAndCrossplane, expectReportToSay } from '../support/owner-fixtures.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch, type Watching } from '../support/watching.js';

const CHART = fileURLToPath(new URL('../../charts/keelson', import.meta.url));
const IMAGE = '--set=image.repository=example.invalid/keelson';
const ACCOUNT = 'system:serviceaccount:keelson:keelson';
const POLICIES = '/apis/keelson.dev/v1alpha1/driftpolicies';
const APP = `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {color: blue}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: worker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: worker}
# Keelson does not hold this verb, so restoring it takes \`escalate\`.
rules: [{apiGroups: [""], resources: [pods], verbs: [deletecollection]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: worker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: worker}
subjects: [{kind: ServiceAccount, name: worker, namespace: {{ .Release.Namespace }} }]
`;

// A control plane of its own, since the chart guards every namespace.
let plane: ControlPlane;
let cluster: TestCluster;

beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  cluster = plane.cluster;
  await cluster.kubectl('create', 'namespace', 'keelson');
  await install();
});
afterEach(() => cluster.api('DELETE', POLICIES));
afterAll(() => plane?.stop());

function install(...values: string[]): Promise<string> {
  const flags = values.map((value) => `--set=${value}`);
  return cluster.helm(4, 'upgrade', '--install', 'keelson', CHART, '-n', 'keelson', IMAGE, ...flags);
}

/** There is no kubelet, so this stands in for the pod: its arguments, and its ServiceAccount's token. */
async function runPod(...flags: string[]): Promise<Watching> {
  const path = '-o=jsonpath={.spec.template.spec.containers[0].args}';
  const [command, ...args]: string[] = JSON.parse(await cluster.kubectl('-n=keelson', 'get', 'deploy/keelson', path));
  expect(command).toBe('watch');
  const kubeconfig = await cluster.kubeconfigFor('keelson', 'keelson');
  const watching = await startWatch(cluster, [...args.filter((arg) => !arg.startsWith('--listen')), ...flags], {
    kubeconfig,
  });
  onTestFinished(async () => void (await watching.stop()));
  await until('it guards', async () => (await watching.metric('keelson_leader')) && watching.ready());
  return watching;
}

async function may(verb: string, target: string, namespace: string): Promise<boolean> {
  const [resource, subresource] = target.split('/');
  const reviews = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  const spec = { user: ACCOUNT, resourceAttributes: { verb, resource, subresource, namespace } };
  return (await cluster.api<{ status: { allowed: boolean } }>('POST', reviews, { spec })).body.status.allowed;
}

function becomes(release: TestRelease, target: string, path: string, value: string): Promise<boolean> {
  return until(`${target} has ${path} = ${value}`, async () => (await release.read(target, path)) === value);
}

const conditionOf = (type: string): string => `.status.conditions[?(@.type=="${type}")].status`;
const FORBIDDEN = /HTTP 403|forbidden/i;

describe('the chart', () => {
  test('holds the CRDs that `keelson crds` prints (else run `npm run crds`)', async () => {
    const { stdout } = await cluster.keelson(['crds']);
    expect(readFileSync(`${CHART}/crds/keelson.yaml`, 'utf8')).toBe(stdout);
    expect(parseYaml(stdout).filter(Boolean)).toEqual(KEELSON_CRDS);
  });

  test('refuses a missing image, an unknown mode and a misspelt value', async () => {
    const render = (...flags: string[]): Promise<string> => cluster.helm(3, 'template', CHART, ...flags);
    await expect(render()).rejects.toThrow('Set image.repository');
    await expect(render(IMAGE, '--set=mode=fix')).rejects.toThrow('mode');
    await expect(render(IMAGE, '--set=replicaCount=2')).rejects.toThrow('replicaCount');
  });

  test('makes a pod that the restricted Pod Security Standard admits, with a read-only file system', async () => {
    const namespace = await cluster.namespace();
    await cluster.kubectl('label', 'namespace', namespace, 'pod-security.kubernetes.io/enforce=restricted');
    await cluster.kubectl('-n', namespace, 'create', 'serviceaccount', 'keelson');
    const template = JSON.parse(
      await cluster.kubectl('-n=keelson', 'get', 'deploy/keelson', '-o=jsonpath={.spec.template}'),
    );
    const pod = { metadata: { name: 'keelson' }, spec: template.spec };
    expect((await cluster.api('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, pod)).status).toBe(201);
    expect(template.spec.containers[0].securityContext.readOnlyRootFilesystem).toBe(true);
  });

  test('gives a user with the role edit what heal needs', async () => {
    await install();
    const release = await TestRelease.install(cluster, APP);
    // No controller aggregates the roles here, so the chart's are bound beside that of Kubernetes.
    const aggregated = await cluster.kubectl(
      'get',
      'clusterroles',
      '-l=rbac.authorization.k8s.io/aggregate-to-edit',
      '-o=name',
    );
    const viewing = await cluster.kubectl(
      'get',
      'clusterroles',
      '-l=rbac.authorization.k8s.io/aggregate-to-view',
      '-o=name',
    );
    for (const [i, role] of `${aggregated} ${viewing}`.trim().split(/\s+/).entries())
      await release.kubectl('create', 'rolebinding', `dev-${i}`, `--clusterrole=${role.split('/')[1]}`, '--user=dev');
    await release.merge('configmap/settings', { data: { color: 'red' } });
    const healed = await cluster.keelson(['heal', 'app', '-n', release.namespace, '--yes', '--as=dev']);
    expect(await release.read('configmap/settings', '.data.color'), healed.stdout + healed.stderr).toBe('blue');
  });

  test('in warn mode reports drift, and has no right to undo it', async () => {
    await install();
    const release = await TestRelease.install(cluster, APP);
    const watching = await runPod();
    await cluster.apply(
      '{"apiVersion":"keelson.dev/v1alpha1","kind":"DriftPolicy","metadata":{"name":"all"},"spec":{}}',
    );
    await release.merge('configmap/settings', { data: { color: 'red' } });

    await becomes(release, 'driftreport/app', conditionOf('InSync'), 'False');
    await becomes(release, 'driftpolicy/all', conditionOf('Ready'), 'True');
    await until('an Event names the edit', async () =>
      (await release.kubectl('get', 'events')).includes('kubectl-patch'),
    );
    expect(await release.read('configmap/settings', '.data.color')).toBe('red');
    for (const verb of ['create', 'update', 'patch', 'delete']) {
      for (const resource of ['configmaps', 'secrets'])
        expect(await may(verb, resource, release.namespace)).toBe(false);
    }

    await release.helm('uninstall', 'app');
    await becomes(release, 'driftreport/app', '.metadata.name', '');
    expect(watching.output()).not.toMatch(FORBIDDEN);
  });

  test('in warn mode reaches no kubelet or pod, and still sees any kind deleted', async () => {
    await install();
    const release = await TestRelease.install(cluster, object('v1', 'LimitRange', 'spec: {limits: []}'));
    for (const target of ['nodes/proxy', 'nodes/log', 'pods/exec', 'pods/log', 'pods/portforward', 'services/proxy'])
      for (const verb of ['get', 'create'])
        expect([verb, target, await may(verb, target, release.namespace)]).toContain(false);
    expect(await may('get', 'limitranges', release.namespace)).toBe(false);

    await runPod();
    await release.kubectl('label', 'limitrange/app', 'app.kubernetes.io/managed-by-');
    await expectReportToSay(release, 'managed-by');
    await release.kubectl('delete', 'limitrange/app');
    await until(
      'the deletion is seen',
      async () =>
        (await release.diff({}, await cluster.kubeconfigFor('keelson', 'keelson'))).releases[0]?.objects[0]?.state ===
        'missing',
    );
    await release.helm('uninstall', 'app');
  });

  test('in heal mode restores a ConfigMap, a Role and deleted objects', async () => {
    const release = await TestRelease.install(cluster, APP);
    await install('mode=heal', `trust={${release.namespace}}`);
    const watching = await runPod();
    await release.merge('configmap/settings', { data: { color: 'red' } });
    await release.patch('role/worker', [['replace', '/rules/0/verbs', ['get']]]);
    await release.kubectl('delete', '--wait=false', 'serviceaccount/worker', 'rolebinding/worker');

    await becomes(release, 'configmap/settings', '.data.color', 'blue');
    await becomes(release, 'role/worker', '.rules[0].verbs[0]', 'deletecollection');
    await becomes(release, 'serviceaccount/worker', '.metadata.name', 'worker');
    await becomes(release, 'rolebinding/worker', '.roleRef.name', 'worker');
    await becomes(release, 'driftreport/app', conditionOf('InSync'), 'True');
    expect(await may('impersonate', 'serviceaccounts', release.namespace)).toBe(true);
    expect(watching.output()).not.toMatch(FORBIDDEN);
    expect(await (await fetch(`${watching.url}/metrics`)).text()).not.toContain('code="403"');
  });

  test('in policy mode heals only the release that a DriftPolicy names', async () => {
    const [chosen, other] = await Promise.all([TestRelease.install(cluster, APP), TestRelease.install(cluster, APP)]);
    await install('mode=policy');
    const spec = `spec: {mode: heal, releases: [${chosen.namespace}/app]}`;
    await cluster.apply(`apiVersion: keelson.dev/v1alpha1\nkind: DriftPolicy\nmetadata: {name: first}\n${spec}`);
    await runPod();
    for (const release of [other, chosen]) await release.merge('configmap/settings', { data: { color: 'red' } });

    await becomes(chosen, 'configmap/settings', '.data.color', 'blue');
    await becomes(other, 'driftreport/app', conditionOf('InSync'), 'False');
    expect(await other.read('configmap/settings', '.data.color')).toBe('red');
  });

  test('with watchNamespace heals there, also beside Crossplane, and cannot read Secrets elsewhere', async () => {
    const release = await TestRelease.install(cluster, APP);
    await defineKeelsonAndCrossplane(cluster);
    await install('mode=heal', `watchNamespace=${release.namespace}`);
    const watching = await runPod();
    await release.merge('configmap/settings', { data: { color: 'red' } });

    await becomes(release, 'configmap/settings', '.data.color', 'blue');
    await becomes(release, 'driftreport/app', conditionOf('InSync'), 'True');
    expect(await may('get', 'secrets', 'kube-system')).toBe(false);
    expect(watching.output()).not.toMatch(FORBIDDEN);
  });

  test('has alerts and a dashboard that use only metrics which are served', async () => {
    await install();
    const extras = ['serviceMonitor', 'prometheusRule', 'grafanaDashboard'].map((key) => `--set=${key}.enabled=true`);
    const rendered = await cluster.helm(3, 'template', 'guard', CHART, IMAGE, ...extras);
    const objects = parseYaml(rendered);
    const of = (kind: string) => objects.find((object) => stringAt(object, 'kind') === kind);
    expect(of('ServiceMonitor')).toMatchObject({ spec: { endpoints: [{ honorLabels: true }] } });
    expect(JSON.stringify(of('PrometheusRule'))).toContain(String.raw`job=\"guard-keelson\"`);
    expect(JSON.parse(stringAt(of('ConfigMap'), 'data', 'keelson.json') ?? '')).toMatchObject({ title: 'Keelson' });

    const receiver = { type: 'slack', url: `https://127.0.0.1:${await freePort()}/`, releases: ['none/none'] };
    const folder = cluster.folder({ 'notify.yaml': JSON.stringify({ receivers: [receiver] }) });
    const watching = await runPod(`--notify=${folder}/notify.yaml`);
    const served = await (await fetch(`${watching.url}/metrics`)).text();
    const used = new Set(rendered.match(/keelson_\w+/g)?.map((name) => name.replace(/_bucket$/, '')));
    expect(used.size).toBeGreaterThan(5);
    for (const name of used) expect(served).toContain(`# TYPE ${name} `);
  });
});

describe('generated CRDs', () => {
  test('take a bare `off`, and keep a misspelt key so that it can be named', async () => {
    const spec = 'spec: {mode: off, releases: [none/none], ignore: [{paths: [/a], taget: {kind: Job}}]}';
    await cluster.apply(`apiVersion: keelson.dev/v1alpha1\nkind: DriftPolicy\nmetadata: {name: typo}\n${spec}`);
    const { body } = await cluster.api('GET', `${POLICIES}/typo`);
    expect(body).toMatchObject({ spec: { mode: false, ignore: [{ taget: { kind: 'Job' } }] } });
  });

  test('carry records, unions, defaults and free-form values to the server', async () => {
    const tree: z.ZodType = z.object({ children: z.array(z.lazy(() => tree)).optional() });
    const spec = z.object({
      level: z.enum(['low', 'high']).default('low').describe('How much.'),
      labels: z.record(z.string(), z.string()),
      values: z.record(z.string(), z.unknown()),
      anything: z.unknown(),
      custom: z.custom(() => true),
      loose: z.looseObject({ known: z.boolean() }),
      ports: z.array(z.union([z.int(), z.string()])),
      either: z.union([z.object({ a: z.string() }), z.object({ b: z.string() })]),
      nothing: z.string().nullable(),
      count: z.int().positive(),
      name: z.string().regex(/^(?!x)/),
      at: z.iso.datetime(),
      pair: z.tuple([z.string(), z.number()]),
      tree,
    });
    const schema = z.strictObject({ metadata: z.looseObject({ labels: z.unknown() }), spec });
    const versions = [
      { name: 'v2', schema },
      { name: 'v1', schema, deprecated: true },
    ];
    const crd = crdOf({ group: 'example.com', kind: 'Sample', plural: 'samples', scope: 'Cluster', versions });
    await cluster.apply(JSON.stringify(crd));
    await cluster.crdsEstablished();

    const given = {
      ...{ labels: { a: 'b' }, values: { deep: { list: [1] }, unset: null }, anything: [{ a: 1 }], custom: { b: 2 } },
      ...{ loose: { known: true, more: 1 }, ports: [80, 'http'], either: { b: 'b' }, nothing: null, count: 1 },
      ...{ name: 'a', at: '2026-01-05T10:00:00Z', pair: ['a', 1], tree: { children: [{ children: [{}] }] } },
    };
    const create = (changes: object): Promise<ApiResponse<{ spec: object }>> =>
      cluster.api('POST', '/apis/example.com/v2/samples?dryRun=All', {
        ...{ apiVersion: 'example.com/v2', kind: 'Sample', metadata: { name: 'one' } },
        spec: { ...given, ...changes },
      });
    expect((await create({ stripped: 1 })).body.spec).toEqual({ ...given, level: 'low' });
    for (const wrong of [{ level: 'mid' }, { labels: { a: 1 } }, { count: 0 }, { ports: [true] }, { loose: {} }]) {
      expect((await create(wrong)).status).toBe(422);
    }
  });
});

import { expect, vi } from 'vitest';
import type { DriftReportStatus } from '../../src/controller/publish/crds.js';
import type { TestCluster } from './cluster.js';
import { configMap } from './manifests.js';
import { TestRelease } from './test-release.js';

export const FLUX = 'helm.toolkit.fluxcd.io';

export function eventually(check: () => Promise<void>): Promise<void> {
  return vi.waitFor(check, { timeout: 30_000, interval: 50 });
}

/** Creates or changes an object, with a server-side apply. */
export async function put(cluster: TestCluster, path: string, object: object): Promise<void> {
  const url = `${path}?fieldManager=test&force=true`;
  const named = { metadata: { name: path.split('/').at(-1) }, ...object };
  const { status, body } = await cluster.api('PATCH', url, named, 'application/apply-patch+yaml');
  if (status >= 300) throw new Error(`${path}: ${JSON.stringify(body)}`);
}

/** A CRD that keeps any field. */
export async function define(
  cluster: TestCluster,
  apiVersion: string,
  kind: string,
  scope = 'Namespaced',
): Promise<void> {
  const [group, name] = apiVersion.split('/');
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await put(cluster, `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${plural}.${group}`, {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    spec: { group, scope, names: { kind, plural }, versions: [{ name, served: true, storage: true, schema }] },
  });
  await eventually(async () => expect((await cluster.api('GET', `/apis/${apiVersion}/${plural}`)).status).toBe(200));
}

export async function defineKeelsonAndCrossplane(cluster: TestCluster): Promise<void> {
  await Promise.all([
    cluster.keelson(['crds']).then(({ stdout }) => cluster.apply(stdout)),
    define(cluster, 'helm.crossplane.io/v1beta1', 'Release', 'Cluster'),
    define(cluster, 'helm.crossplane.io/v1beta1', 'ProviderConfig', 'Cluster'),
    define(cluster, 'helm.m.crossplane.io/v1beta1', 'Release'),
    define(cluster, 'helm.m.crossplane.io/v1beta1', 'ProviderConfig'),
    define(cluster, 'helm.m.crossplane.io/v1beta1', 'ClusterProviderConfig', 'Cluster'),
  ]);
}

export interface Place {
  readonly name: string;
  readonly namespace?: string;
}

export function putCustom(
  cluster: TestCluster,
  apiVersion: string,
  kind: string,
  metadata: Place & { readonly annotations?: object },
  spec: object,
): Promise<void> {
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  const path = `/apis/${apiVersion}${scope}/${kind.toLowerCase()}s/${metadata.name}`;
  return put(cluster, path, { apiVersion, kind, metadata, spec });
}

/** The ConfigMap `app`, labelled as helm-controller labels what it installs for this HelmRelease. */
export function labelledFor({ name, namespace }: Place, metadata = 'name: app'): string {
  return configMap(undefined, `${metadata}, labels: {${FLUX}/name: ${name}, ${FLUX}/namespace: ${namespace}}`);
}

/** Installs the release `app` as if for the HelmRelease `app` of the same namespace. */
export async function installLabelled(cluster: TestCluster): Promise<TestRelease> {
  const release = await TestRelease.prepare(cluster);
  await release.deploy(labelledFor({ name: 'app', namespace: release.namespace }));
  return release;
}

type Home = Pick<TestRelease, 'cluster' | 'namespace'>;

export async function edit({ cluster, namespace }: Home, data: object = { colour: 'red' }): Promise<void> {
  const path = `/api/v1/namespaces/${namespace}/configmaps/app?fieldManager=kubectl-edit`;
  expect((await cluster.api('PATCH', path, { data })).status).toBe(200);
}

export async function dataOf({ cluster, namespace }: Home): Promise<unknown> {
  return (await cluster.api<{ data: unknown }>('GET', `/api/v1/namespaces/${namespace}/configmaps/app`)).body.data;
}

export async function expectData(home: Home, data: object = { colour: 'blue' }): Promise<void> {
  await eventually(async () => expect(await dataOf(home)).toMatchObject(data));
}

export async function reportOf({ cluster, namespace }: Home, name = 'app'): Promise<DriftReportStatus | undefined> {
  const path = `/apis/keelson.dev/v1alpha1/namespaces/${namespace}/driftreports/${name}`;
  const { status, body } = await cluster.api<{ status: DriftReportStatus }>('GET', path);
  return status === 200 ? body.status : undefined;
}

export async function expectReport(home: Home, status: object, name = 'app'): Promise<void> {
  await eventually(async () => expect(await reportOf(home, name)).toMatchObject(status));
}

export async function expectReportToSay(home: Home, text: string, name = 'app'): Promise<void> {
  await eventually(async () => expect(JSON.stringify((await reportOf(home, name)) ?? '')).toContain(text));
}

import { afterAll, describe, expect, it } from 'vitest';
import { dig } from '../../src/common/json.js';
import { Discovery, KindNotServedError, OpenApi } from '../../src/kube/discovery.js';
import { NAMESPACES } from '../../src/kube/resource.js';
import { startControlPlane } from '../support/control-plane.js';
import { until } from '../support/until.js';
import { connect } from './access.js';

// A broken APIService would stall namespace deletion and Helm for every other test.
const { cluster, stop } = await startControlPlane({ controllers: false });
afterAll(stop);

async function counted() {
  const statuses: number[] = [];
  const client = await connect(cluster.kubeconfig, { onRequest: (_method, status) => statuses.push(status) });
  return { statuses, discovery: new Discovery(client), openApi: new OpenApi(client) };
}

async function defineKind(kind: string): Promise<void> {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object' } };
  const versions = ['v1beta1', 'v1'].map((name) => ({ name, served: true, storage: name === 'v1', schema }));
  await cluster.api('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: `${plural}.example.com` },
    spec: { group: 'example.com', scope: 'Namespaced', names: { kind, plural }, versions },
  });
}

describe('discovery', () => {
  it('asks once per group-version until invalidated', async () => {
    const { discovery, statuses } = await counted();
    const [namespaces] = await Promise.all(['Namespace', 'Pod', 'Secret'].map((kind) => discovery.resolve('v1', kind)));
    expect(namespaces).toEqual({ ...NAMESPACES, shortNames: ['ns'] });
    await discovery.resolve('v1', 'Service');
    expect(statuses).toHaveLength(1);
    discovery.invalidate();
    await discovery.resolve('v1', 'Service');
    expect(statuses).toHaveLength(2);
  });

  it.each([
    [
      'autoscaling/v2beta2',
      'HorizontalPodAutoscaler',
      /only in autoscaling\/v2, autoscaling\/v1\. Upgrade.*mapkubeapis/,
    ],
    ['extensions/v1beta1', 'Ingress', /only in networking\.k8s\.io\/v1\./],
    ['absent.example.com/v1', 'Thing', /any other version\. Install its CRD/],
  ])('names the way out of %s %s', async (apiVersion, kind, message) => {
    const resolving = (await counted()).discovery.resolve(apiVersion, kind);
    await expect(resolving).rejects.toBeInstanceOf(KindNotServedError);
    await expect(resolving).rejects.toThrow(message);
  });

  it('finds kinds that were installed later, in the version asked for', async () => {
    const { discovery } = await counted();
    for (const kind of ['Widget', 'Gadget']) {
      expect(await discovery.find('example.com', kind)).toBeUndefined();
      await defineKind(kind);
      await until(`${kind} is served`, () => discovery.find('example.com', kind, ['v1']));
    }
    expect((await discovery.find('example.com', 'Widget'))?.apiVersion).toBe('example.com/v1');
    expect((await discovery.find('example.com', 'Widget', ['v9', 'v1beta1', 'v1']))?.apiVersion).toBe(
      'example.com/v1beta1',
    );
    expect(await discovery.find('example.com', 'Widget', ['v9'])).toBeUndefined();
  });

  it('confines a broken aggregated API to its own group', async () => {
    const service = { namespace: 'default', name: 'gone' };
    await cluster.api('POST', '/apis/apiregistration.k8s.io/v1/apiservices', {
      metadata: { name: 'v1.broken.example.com' },
      spec: { group: 'broken.example.com', version: 'v1', groupPriorityMinimum: 1, versionPriority: 1, service },
    });
    await until(
      'it is registered',
      async () => (await cluster.api('GET', '/apis/broken.example.com/v1')).status === 503,
    );
    const { discovery } = await counted();
    await expect(discovery.resolve('broken.example.com/v1', 'Thing')).rejects.toThrow(
      'kubectl describe apiservice v1.broken.example.com',
    );
    expect((await discovery.find('apps', 'Deployment'))?.plural).toBe('deployments');
  });
});

it('loads an OpenAPI document once, and does not remember a missing one', async () => {
  const { openApi, statuses } = await counted();
  const [document] = await Promise.all([openApi.document('policy/v1'), openApi.document('policy/v1')]);
  expect(dig(document, 'components', 'schemas', 'io.k8s.api.policy.v1.PodDisruptionBudget')).toBeDefined();
  for (const apiVersion of ['policy/v1', 'none.example.com/v1', 'none.example.com/v1'])
    await openApi.document(apiVersion);
  openApi.invalidate('policy/v1');
  await openApi.document('policy/v1');
  expect(statuses).toEqual([200, 404, 404, 200]);
});

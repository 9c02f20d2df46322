import { afterAll, beforeAll, expect, it } from 'vitest';
import { KubeClient } from '../../src/kube/client.js';
import { loadConnection } from '../../src/kube/config/kubeconfig.js';
import { DryRunRelay, type RelayedAnswer } from '../../src/kube/dry-run-relay.js';
import { cluster } from '../support/shared-cluster.js';

let client: KubeClient;
let collection: string;

function send(method: string, rest: string, body?: object, query = {}): Promise<RelayedAnswer> {
  const headers = { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
  const request = { method, path: collection + rest, query, headers, body: body && JSON.stringify(body) };
  return new DryRunRelay(client).send(request, new AbortController().signal);
}

beforeAll(async () => {
  client = new KubeClient(await loadConnection({ kubeconfig: cluster.kubeconfig, env: {} }));
  collection = `/api/v1/namespaces/${await cluster.namespace()}/secrets`;
  await cluster.api('POST', collection, { metadata: { name: 'a' } });
});
afterAll(() => client.close());

it.each<[string, string, object?]>([
  ['POST', '', { metadata: { name: 'b' } }],
  ['PUT', '/a', { metadata: { name: 'a', labels: { a: 'b' } } }],
  ['PATCH', '/a', { metadata: { labels: { a: 'b' } } }],
  ['DELETE', '/a'],
  ['DELETE', '/a', { apiVersion: 'v1', kind: 'DeleteOptions', propagationPolicy: 'Background' }],
])('has %s %s %j accepted, and changes nothing', async (method, rest, body) => {
  const before = await cluster.api<{ items: object[] }>('GET', collection);
  expect((await send(method, rest, body)).status).toBeLessThan(300);
  expect((await cluster.api<{ items: object[] }>('GET', collection)).body.items).toEqual(before.body.items);
});

it.each<[string, string, object?]>([
  ['DELETE', ''],
  ['POST', '/a/eviction'],
  ['GET', '/a/proxy'],
  ['GET', '', { watch: 'true' }],
  ['PATCH', '/a', { dryRun: '' }],
  ['PATCH', '/a?x='],
  ['PATCH', '/a#'],
  ['PATCH', '/a%2Fstatus'],
  ['OPTIONS', '/a'],
])('does not send %s %s %j', async (method, rest, query) => {
  await expect(send(method, rest, {}, query)).rejects.toThrow('was not sent');
});

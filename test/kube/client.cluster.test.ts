import { describe, expect, it } from 'vitest';
import { dig, type JsonObject, stringAt } from '../../src/common/json.js';
import { refOf, resourceVersionOf } from '../../src/common/object.js';
import type { ListPage } from '../../src/kube/client.js';
import { CONFIG_MAPS, NAMESPACES, SECRETS } from '../../src/kube/resource.js';
import { cluster } from '../support/shared-cluster.js';
import { ADMIN, configFile, connect } from './access.js';
import { front } from './loopback.js';

const namespace = await cluster.namespace('client');

function configMap(name: string, data: JsonObject = {}): JsonObject {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name }, data };
}

async function collect<T>(source: AsyncIterable<T>): Promise<T[]> {
  const items: T[] = [];
  for await (const item of source) items.push(item);
  return items;
}

describe('writes', () => {
  it('creates, patches, replaces and deletes', async () => {
    const client = await connect();
    const target = { namespace, name: 'life' };
    const created = await client.create(CONFIG_MAPS, configMap('life', { a: '1' }));
    expect(created).toMatchObject({ metadata: { managedFields: [{ manager: 'keelson' }] } });
    await client.patch(CONFIG_MAPS, target, 'merge', { data: { b: '2' } });
    const patched = await client.patch(CONFIG_MAPS, target, 'json', [{ op: 'remove', path: '/data/a' }]);
    expect(patched.data).toEqual({ b: '2' });
    await expect(client.replace(CONFIG_MAPS, created)).rejects.toMatchObject({ status: 409, reason: 'Conflict' });
    await client.replace(CONFIG_MAPS, { ...patched, data: { c: '3' } });
    await expect(client.delete(CONFIG_MAPS, target, { uid: 'another' })).rejects.toMatchObject({ status: 409 });
    await client.delete(CONFIG_MAPS, target, { uid: stringAt(created, 'metadata', 'uid'), propagation: 'Background' });
    expect(await client.get(CONFIG_MAPS, target)).toBeUndefined();
    await client.delete(CONFIG_MAPS, target);
  });

  it('changes nothing in a dry run', async () => {
    const client = await connect();
    const target = { namespace, name: 'dry' };
    await client.create(CONFIG_MAPS, configMap('dry'), { dryRun: true });
    const created = await client.create(CONFIG_MAPS, configMap('dry'));
    await client.patch(CONFIG_MAPS, target, 'merge', { data: { a: '1' } }, { dryRun: true });
    expect(await client.get(CONFIG_MAPS, target)).toEqual(created);
  });

  it('applies any text exactly, and takes a field only by force', async () => {
    const client = await connect();
    const data = { text: 'a\x7f\x85 \u2028 \ufeff é 🚢' };
    const apply = (force: boolean) =>
      client.patch(CONFIG_MAPS, { namespace, name: 'apply' }, 'apply', configMap('apply', data), { force });
    await client.create(CONFIG_MAPS, configMap('apply', { text: 'theirs' }), { fieldManager: 'other' });
    await expect(apply(false)).rejects.toMatchObject({ status: 409 });
    expect((await apply(true)).data).toEqual(data);
  });

  it('keeps integers past 2^53, and reaches subresources', async () => {
    const client = await connect();
    const jobs = { apiVersion: 'batch/v1', kind: 'Job', plural: 'jobs', namespaced: true };
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'c', image: 'none' }] } };
    const spec = { suspend: true, managedBy: 'example.com/none', activeDeadlineSeconds: 9007199254740993n, template };
    const job = await client.create(jobs, { metadata: { namespace, name: 'big' }, spec });
    expect(dig(job, 'spec', 'activeDeadlineSeconds')).toBe(9007199254740993n);
    const patched = await client.patch(jobs, refOf(job), 'merge', { status: { active: 1 } }, { subresource: 'status' });
    // A server without `managedBy` lets its own controller fill in the rest.
    expect(dig(patched, 'status', 'active')).toBe(1);
  });
});

describe('names', () => {
  it.each(['', '.', '..', 'a/b', 'a%2Fb', '\ud800'])('refuses %j before sending anything', async (bad) => {
    const client = await connect(undefined, { onRequest: () => expect.unreachable() });
    await expect(client.delete(SECRETS, { namespace, name: bad })).rejects.toThrow('not a valid Secret name');
    await expect(client.get(SECRETS, { namespace: bad, name: 'a' })).rejects.toThrow('not a valid namespace');
    await expect(client.list({ ...SECRETS, apiVersion: `apps/${bad}` })).rejects.toThrow('not a valid API version');
  });

  it('encodes the rest, and ignores a namespace on a cluster-scoped object', async () => {
    const client = await connect();
    expect(await client.get(NAMESPACES, { name: `${namespace}?x=1` })).toBeUndefined();
    expect(await client.get(NAMESPACES, { namespace: 'any', name: namespace })).toBeDefined();
  });
});

describe('lists', async () => {
  const names = ['a', 'b', 'c', 'd', 'e'];
  for (const name of names) {
    const secret = { metadata: { name, labels: { set: 'x' } }, stringData: { key: name } };
    await cluster.api('POST', `/api/v1/namespaces/${namespace}/secrets`, secret);
  }
  const options = { namespace, labelSelector: 'set in (x, y)', pageSize: 2 };
  const namesOf = (items: ListPage['items']): string[] => items.map((item) => refOf(item).name);

  it('comes in typed pages over one connection', async () => {
    const { keys, seen } = await front();
    const pages = await collect(
      (await connect(configFile(ADMIN, keys))).pages(SECRETS, { ...options, metadataOnly: true }),
    );
    expect(pages.map((page) => namesOf(page.items))).toEqual([['a', 'b'], ['c', 'd'], ['e']]);
    expect(pages[0]?.items[0]).toEqual({ apiVersion: 'v1', kind: 'Secret', metadata: expect.anything() });
    expect(new Set(seen.map((request) => request.socket)).size).toBe(1);
  });

  it('starts again when the continue token expires, and stops paging if it keeps doing so', async () => {
    const { keys } = await front(({ request, response, forward }) =>
      request.url?.includes('continue=') ? response.writeHead(410).end() : forward(),
    );
    const client = await connect(configFile(ADMIN, keys));
    expect((await collect(client.pages(SECRETS, options))).map((page) => page.restarted)).toEqual([
      undefined,
      true,
      true,
    ]);
    expect(namesOf(await client.list(SECRETS, options))).toEqual(names);
  });

  it('comes in smaller pages where the objects are large', async ({ onTestFinished }) => {
    const [client, own] = await Promise.all([connect(), cluster.namespace('large')]);
    onTestFinished(async () => void (await cluster.api('DELETE', `/api/v1/namespaces/${own}/configmaps`)));
    const all = Array.from({ length: 18 }, (_, i) => `large-${i + 10}`);
    for (const name of all) {
      const metadata = { namespace: own, name, labels: { set: 'large' } };
      await client.create(CONFIG_MAPS, { ...configMap(name, { a: 'x'.repeat(1e6) }), metadata });
    }
    const pages = await collect(client.pages(CONFIG_MAPS, { namespace: own, labelSelector: 'set', pageSize: 80 }));
    expect(pages.map((page) => namesOf(page.items))).toEqual([all.slice(0, 10), all.slice(10)]);
  });

  it('unpacks a compressed answer', async () => {
    const { keys } = await front(({ request, forward }) => {
      request.headers['accept-encoding'] = 'gzip';
      forward();
    });
    const client = await connect(configFile(ADMIN, keys));
    const data = { text: 'é'.repeat(200_000) };
    expect((await client.create(CONFIG_MAPS, configMap('large', data))).data).toEqual(data);
  });
});

describe('a watch', async () => {
  const { body } = await cluster.api<JsonObject>('GET', `/api/v1/namespaces/${namespace}/configmaps`);
  const options = {
    namespace,
    fieldSelector: 'metadata.name=watched',
    resourceVersion: resourceVersionOf(body),
    timeoutSeconds: 1,
  };

  it('delivers events larger than a packet, and stops on abort', async () => {
    const client = await connect();
    const stop = new AbortController();
    const resourceVersion = resourceVersionOf(await client.create(CONFIG_MAPS, configMap('watched')));
    const data = { text: '🚢'.repeat(100_000) };
    const onOpen = (): void => void client.replace(CONFIG_MAPS, configMap('watched', data)).catch(() => {});
    const events = client.watch(
      CONFIG_MAPS,
      { ...options, resourceVersion, timeoutSeconds: 60, signal: stop.signal },
      onOpen,
    );
    let event: { type: string } | undefined;
    do event = (await events.next()).value;
    while (event?.type === 'BOOKMARK');
    expect(event).toMatchObject({ type: 'MODIFIED', object: { data } });
    const waiting = events.next();
    stop.abort(new Error('enough'));
    await expect(waiting).rejects.toThrow('enough');
  });

  it('ends when the server ends it', async () => {
    const events = await collect(
      (await connect()).watch(CONFIG_MAPS, { ...options, fieldSelector: 'metadata.name=none' }),
    );
    expect(events.filter(({ type }) => type !== 'BOOKMARK')).toEqual([]);
  });

  it.each([
    [
      'an ERROR event',
      '{"type":"ERROR","object":{"code":410,"reason":"Expired"}}\n',
      { name: 'ApiError', status: 410 },
    ],
    ['silence', '\n', { name: 'ConnectionError', failure: 'stalled' }],
  ])('throws on %s, without reopening', async (_what, body, error) => {
    const { keys, seen } = await front(({ response }) => response.write(body));
    const client = await connect(configFile(ADMIN, keys), { timeoutMs: 1000 });
    await expect(collect(client.watch(CONFIG_MAPS, options))).rejects.toMatchObject(error);
    expect(seen).toHaveLength(1);
  });
});

import { expect, test } from 'vitest';
import { listenAddressOf, registrationName } from '../../src/admission/options.js';
import { webhooksFor } from '../../src/admission/webhooks.js';
import { CONFIG_MAPS, EVENTS, LEASES, NAMESPACES, type Resource } from '../../src/kube/resource.js';

const entriesFor = (...resources: Resource[]) => webhooksFor({ resources, namespaces: undefined }, {}, 'id');

test('Leases and Events are never sent, and the deletion of a Namespace only once', () => {
  expect(entriesFor(LEASES, EVENTS, NAMESPACES, CONFIG_MAPS)[0]?.rules).toMatchObject([
    { resources: ['configmaps'], operations: ['CREATE', 'UPDATE', 'DELETE'] },
    { resources: ['namespaces'], operations: ['CREATE', 'UPDATE'] },
  ]);
});

test('the order in which kinds arrive changes nothing', () => {
  expect(entriesFor(NAMESPACES, CONFIG_MAPS, NAMESPACES)).toEqual(entriesFor(CONFIG_MAPS, NAMESPACES));
});

test('watchers of different scopes, shards, Leases or Services have different registrations', () => {
  const all = { namespace: undefined, shard: undefined, lease: undefined };
  const others = [
    ...['all', 'shop'].map((namespace) => ({ namespace })),
    ...[0, 1].map((index) => ({ shard: { index, count: 2 } })),
    ...['a', 'b'].map((name) => ({ lease: { namespace: 'keelson', name } })),
  ];
  const names = [
    ...[{}, ...others].map((one) => registrationName({ mode: 'warn' }, { ...all, ...one })),
    ...['a', 'b'].map((name) => registrationName({ mode: 'warn', service: { namespace: 'keelson', name } }, all)),
  ];
  expect(new Set(names).size).toBe(names.length);
});

test.each(['0.0.0.0', '::'])('%s is an address only behind a Service', (host) => {
  const listen = { host, port: 1 };
  expect(() => listenAddressOf({ mode: 'warn', listen })).toThrow('--admission-service');
  expect(listenAddressOf({ mode: 'warn', listen, service: { namespace: 'a', name: 'b' } })).toBe(listen);
});

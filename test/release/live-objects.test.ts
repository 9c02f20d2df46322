import { expect, it } from 'vitest';
import type { KubeReader } from '../../src/kube/client.js';
import { SECRETS } from '../../src/kube/resource.js';
import { LiveObjects } from '../../src/release/live-objects.js';

const secret = (name: string, resourceVersion: string) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'shop', resourceVersion },
});

it("takes from the server's cache only what has the version that a consistent list showed", async () => {
  const current = [secret('same', '1'), secret('edited', '3'), secret('new', '4')];
  const readByName: string[] = [];
  const client = {
    async *pages() {
      yield { items: [secret('same', '1'), secret('edited', '2'), secret('deleted', '1')] };
    },
    async get(_: unknown, { name }: { name: string }) {
      readByName.push(name);
      return current.find(({ metadata }) => metadata.name === name);
    },
  } as unknown as KubeReader;
  const live = new LiveObjects(client, true, new Map([['Secret', current]]));
  const found = [];
  for (const name of ['same', 'edited', 'new', 'deleted'])
    found.push(await live.readFromList(SECRETS, { apiVersion: 'v1', kind: 'Secret', namespace: 'shop', name }));
  expect([found, readByName]).toEqual([
    [...current, undefined],
    ['edited', 'new', 'deleted'],
  ]);
});

import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { factsOf } from '../../src/pods/facts.js';
import { PodJudge } from '../../src/pods/find.js';
import { combine } from '../../src/policy/settings.js';
import type { ReleaseContext } from '../../src/release/context.js';
import { Observations } from '../../src/release/inspect/observations.js';
import type { DeclaredObject } from '../../src/release/release.js';

const ref = { apiVersion: 'apps/v1', kind: 'StatefulSet', namespace: 'shop', name: 'db' };
const key = 'StatefulSet.apps/shop/db';
const workload = { key, ref, declarations: [{ body: { kind: ref.kind }, resource: {} }] } as unknown as DeclaredObject;

it.each([
  ['db', 'labels'],
  ['db-0', 'annotations'],
])('follows an opt-out of %s in its %s, which raises no generation', async (optedOut, section) => {
  const seen = new Observations();
  let live: Record<string, JsonObject> = {};
  const context = {
    release: { name: 'db', namespace: 'shop', objects: [] },
    cluster: { client: { get: async (_: unknown, { name }: { name: string }) => live[name] } },
    settings: combine([]),
    pauses: [],
    seen,
  } as unknown as ReleaseContext;
  const podsOf = () => [factsOf(live['db-0'] ?? {})].filter((pod) => pod !== undefined);
  const judge = new PodJudge(context, { podsOf, editedReplicaSetsOf: () => [], withStatus: async () => podsOf() });

  const counts: number[] = [];
  for (const [version, value] of ['disabled', 'enabled', 'disabled'].entries()) {
    const metadata = (name: string) => ({
      name,
      namespace: 'shop',
      uid: name,
      resourceVersion: `${version}`,
      ...(name === optedOut && { [section]: { 'keelson.dev/drift': value } }),
    });
    const statefulSet = { kind: ref.kind, metadata: { ...metadata('db'), generation: 1 } };
    const pod = {
      metadata: { ...metadata('db-0'), ownerReferences: [{ ...ref, controller: true }] },
      spec: { ephemeralContainers: [{ name: 'shell' }] },
    };
    live = { db: statefulSet, 'db-0': pod };
    seen.noteWorkload(key, statefulSet, 0);
    counts.push((await judge.find([workload])).pods.length);
  }
  expect(counts).toEqual([0, 1, 0]);
});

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

const OPT_OUT = ['keelson.dev/drift', 'disabled'];
const PAUSE_END = '1970-01-01T01:00:00Z';

it.each([
  ['db', 'labels', OPT_OUT, Infinity],
  ['db-0', 'annotations', OPT_OUT, Infinity],
  ['db', 'annotations', ['keelson.dev/paused-until', PAUSE_END], Date.parse(PAUSE_END)],
])('follows a mark on %s in its %s, %s, which raises no generation', async (marked, section, [mark, on], dueAt) => {
  const seen = new Observations();
  let live: Record<string, JsonObject> = {};
  const context = {
    release: { name: 'db', namespace: 'shop', objects: [] },
    cluster: { now: () => 0, client: { get: async (_: unknown, { name }: { name: string }) => live[name] } },
    settings: combine([]),
    pauses: [],
    seen,
  } as unknown as ReleaseContext;
  const podsOf = () => [factsOf(live['db-0'] ?? {})].filter((pod) => pod !== undefined);
  const judge = new PodJudge(context, { podsOf, editedReplicaSetsOf: () => [], withStatus: async () => podsOf() });

  const counts: number[] = [];
  for (const [version, value] of [on, 'enabled', on].entries()) {
    const metadata = (name: string) => ({
      name,
      namespace: 'shop',
      uid: name,
      resourceVersion: `${version}`,
      ...(name === marked && { [section]: { [`${mark}`]: value } }),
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
  expect(judge.dueAt).toBe(dueAt);
});

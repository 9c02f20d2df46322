import { expect, it } from 'vitest';
import { combine } from '../../../src/policy/settings.js';
import type { ReleaseContext } from '../../../src/release/context.js';
import type { DeclaredObject } from '../../../src/release/release.js';
import { changesInUse, replaceBrokenPods } from '../../../src/write/careful/take-back.js';

const ref = { apiVersion: 'apps/v1', kind: 'StatefulSet', namespace: 'shop', name: 'db' };
const statefulSet = { ref, declarations: [{ resource: {} }] } as unknown as DeclaredObject;
const pause = { object: ref, at: '2026-01-05T10:00:00Z', until: '2026-01-05T11:00:00Z' };
const OBJECTS: Record<string, object> = {
  db: { ...ref, metadata: { generation: 3 }, status: { observedGeneration: 3, updateRevision: 'fixed' } },
  'sh.helm.release.v1.db.v1': { metadata: { resourceVersion: '7' } },
};

it.each([
  ['deletes the broken pod of a StatefulSet', [], ['db-0'], undefined],
  ['leaves it while the StatefulSet is paused', [pause], [], expect.stringMatching(/paused until/)],
])('a take-back %s', async (_, pauses, expected, problem) => {
  const deleted: string[] = [];
  const writer = { delete: async (_resource: unknown, { name }: { name: string }) => void deleted.push(name) };
  const context = {
    release: { head: { ref: { name: 'db', namespace: 'shop', driver: 'secret', revision: 1, resourceVersion: '7' } } },
    cluster: {
      client: { get: async (_resource: unknown, { name }: { name: string }) => OBJECTS[name] },
      writer: async () => ({ writer }),
      now: () => Date.parse(pause.at),
    },
    settings: combine([]),
    permit: {},
    permitHolds: () => true,
    store: { read: async () => ({ pauses }) },
    podsOf: async () => ({ pods: [{ name: 'db-0', template: 'broken', ready: false }] }),
  } as unknown as ReleaseContext;
  expect(await replaceBrokenPods(context, statefulSet, 'broken')).toEqual(problem);
  expect(deleted).toEqual(expected);
});

it.each([
  ['older than the pods', { a: ['patch', 5] }, ['a']],
  ['newer than the pods', { a: ['patch', 5], b: ['apply', 15] }, ['a']],
  ['by one tool, of which any may be older', { a: ['patch', 15], b: ['patch', 15] }, ['a', 'b']],
  ['healed at once', { a: ['patch', 29], b: ['patch', 29] }, []],
] as const)('picks from the changes to a ConfigMap that are %s', (_, written, expected) => {
  const time = (second: number) => new Date(second * 1000).toISOString();
  const changes = Object.entries(written).map(([field, [by, second]]) => ({
    path: '',
    field,
    type: 'changed' as const,
    by,
    at: time(second),
  }));
  expect(changesInUse({ at: time(30), changes }, 10_000).map(({ field }) => field)).toEqual(expected);
});

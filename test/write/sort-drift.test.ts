import { expect, it } from 'vitest';
import { combine } from '../../src/policy/settings.js';
import type { ReleaseContext } from '../../src/release/context.js';
import type { Inspection } from '../../src/release/inspect/inspection.js';
import { sortDrift } from '../../src/write/sort-drift.js';

const ref = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' };
const deleted = { state: 'missing', object: { key: 'web', ref }, verdict: { kind: 'drift' } } as Inspection;

it.each([
  ['this cluster', false, ''],
  ['another cluster', true, ' --context CONTEXT'],
])('suggests commands for a held change in %s', (_, isRemote, flag) => {
  const context = {
    release: { name: 'web', namespace: 'shop' },
    options: { isRemote },
    settings: combine([]),
    held: { on: () => [{ object: 'web', field: '', cause: 'rescue', reason: 'it crashed' }] },
  } as unknown as ReleaseContext;
  expect(sortDrift(context, deleted, { byWatch: true }).waiting?.match(/"[^"]+"/g)).toEqual([
    `"keelson heal web -n shop${flag}"`,
    `"keelson keep web -n shop --as values${flag}"`,
  ]);
});

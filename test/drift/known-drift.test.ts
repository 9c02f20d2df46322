import { expect, it } from 'vitest';
import type { Json } from '../../src/common/json.js';
import { KnownDrift } from '../../src/drift/known-drift.js';
import { Writer } from '../../src/drift/managed-fields.js';
import { Cursor, UNKNOWN_SCHEMA } from '../../src/drift/schema.js';

const added = (name: string, actual: Json) =>
  ({ type: 'added', at: Cursor.root(UNKNOWN_SCHEMA).field(name), actual, declaredDepth: 0 }) as const;
const OPERATOR = new Writer({ manager: 'operator', operation: 'Update' });
const seen = (name: string, value: Json) =>
  KnownDrift.of([{ ...added(name, value), verdict: { kind: 'drift' }, by: 'kubectl' }]);

it.each<[string, Json, Json, boolean]>([
  ['cpu', 1, '1', true],
  ['cpu', 0.5, '500m', true],
  ['size', '1024Mi', '1Gi', true],
  ['timeout', '5m', '5m0s', true],
  ['item', { name: 'a', limits: { cpu: 0.1 } }, { env: [], limits: { cpu: '100m' }, name: 'a' }, true],
  ['config', '{"a": 1}', '{"a": 1}', true],
  ['cpu', 0.5, '600m', false],
  ['timeout', '5m', '5s', false],
  ['item', { name: 'a' }, { name: 'b' }, false],
])('%s: %j, written back as %j, keeps its author: %s', (name, before, after, kept) => {
  const actual = typeof before === 'string' ? before : JSON.stringify(before);
  for (const known of [seen(name, before), KnownDrift.listed([{ field: name, actual, by: 'kubectl' }])])
    expect(known.authorOf(added(name, after), OPERATOR)?.manager).toBe(kept ? 'kubectl' : undefined);
});

it('a program that applies the field becomes its author', () => {
  const applier = new Writer({ manager: 'operator', operation: 'Apply' });
  expect(seen('team', 'a').authorOf(added('team', 'a'), applier)).toBeUndefined();
});

it('a value that a report has cut short is known by its start, and a masked one is not known', () => {
  const authorBy = (actual: string) =>
    KnownDrift.listed([{ field: 'item', actual, by: 'kubectl' }]).authorOf(added('item', { image: 'shell' }), OPERATOR);
  expect(['{"image":"sh...', '{"image":"we...', '(hidden)'].map((text) => authorBy(text)?.manager)).toEqual([
    'kubectl',
    undefined,
    undefined,
  ]);
});

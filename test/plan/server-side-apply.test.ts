import { expect, it } from 'vitest';
import { FieldSet } from '../../src/drift/managed-fields.js';
import { Schema } from '../../src/drift/schema.js';
import { mergeApplied, pruneUnapplied } from '../../src/plan/dry-run/server-side-apply.js';

const env = { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] };
const shape = new Schema({}, { properties: { env } }, true);
const objectOf = (names: string) => ({ env: [...names].map((name) => ({ name })) });
const owning = (names: string): FieldSet => FieldSet.of([...names].map((name) => ['f:env', `k:{"name":"${name}"}`]));

it.each([
  ['aX', 'ab', 'aXb'],
  ['aXb', 'acb', 'aXcb'],
  ['abX', 'acb', 'acbX'],
  ['aXb', 'ba', 'Xba'],
  ['X', 'a', 'Xa'],
])('lays over the items %s the items %s, and gives %s', (live, applied, result) => {
  expect(mergeApplied(objectOf(live), objectOf(applied), shape)).toEqual(objectOf(result));
});

it('removes only what the applier alone owned and no longer applies', () => {
  const ownership = { own: owning('abc'), others: [owning('cX')] };
  expect(pruneUnapplied(objectOf('abcXY'), objectOf('a'), shape, ownership)).toEqual(objectOf('acXY'));
});

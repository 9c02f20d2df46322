import { expect, it } from 'vitest';
import { equal, type Json, type JsonObject } from '../../src/common/json.js';
import { Authorship } from '../../src/drift/authorship.js';
import { compare } from '../../src/drift/compare.js';
import { isDrift } from '../../src/drift/finding.js';
import { judge } from '../../src/drift/judge.js';
import { overwrittenBy, putBack } from '../../src/drift/overwritten.js';
import { UNKNOWN_SCHEMA } from '../../src/drift/schema.js';
import { buildTarget } from '../../src/drift/target.js';
import { patchFor } from '../../src/keep/as-patch.js';

const COUNT = 5000;
const map = (prefix: string, value: Json): JsonObject =>
  Object.fromEntries(Array.from({ length: COUNT }, (_, i) => [prefix + i, value]));
const lists = (depth: number, leaf: Json): Json => (depth === 0 ? leaf : [lists(depth - 1, leaf), 0]);

it.each<[string, JsonObject, JsonObject]>([
  ['a large map', map('a', 1), { ...map('a', 2), ...map('b', 2) }],
  ['lists within lists', { a: lists(40, 1) }, { a: lists(40, 2) }],
])('heals, undoes and keeps edits to %s', (_what, wanted, found) => {
  const managedFields = [{ manager: 'kubectl-edit', operation: 'Update', fieldsV1: { 'f:spec': map('f:b', {}) } }];
  const [declared, live] = [{ spec: wanted }, { metadata: { managedFields }, spec: found }];
  const differences = compare({ ...declared, metadata: {} }, live, UNKNOWN_SCHEMA, () => false);
  const authorship = new Authorship(live, { manager: 'helm', operation: 'Apply' }, []);
  const findings = judge(differences, {
    declared,
    live,
    authorship,
    additions: 'manual',
    exemptionFor: () => undefined,
  });
  const healed = buildTarget(live, findings, findings.filter(isDrift));
  expect(equal(healed.spec, wanted)).toBe(true);
  expect(equal(putBack(healed, overwrittenBy(live, healed)).spec, found)).toBe(true);
  expect(patchFor(differences, live).length).toBe(differences.length);
});

it('compares a list with more items than a call takes arguments', () => {
  const live = { spec: { items: Array(150_000).fill(1) } };
  expect(compare({ spec: { items: [1] } }, live, UNKNOWN_SCHEMA, () => false).length).toBe(149_999);
});

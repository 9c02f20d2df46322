import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Json } from '../../src/common/json.js';
import { compare } from '../../src/drift/compare.js';
import type { Finding } from '../../src/drift/finding.js';
import { FieldSet } from '../../src/drift/managed-fields.js';
import { UNKNOWN_SCHEMA } from '../../src/drift/schema.js';
import { buildTarget } from '../../src/drift/target.js';

const name = fc.constantFrom('a', 'b', 'c', 'd', 'e');
const { value } = fc.letrec<{ value: Json }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(name, fc.nat(3), fc.boolean()),
    fc.array(tie('value'), { maxLength: 5 }),
    fc.uniqueArray(fc.record({ name, value: tie('value') }), { selector: (item) => item.name, maxLength: 5 }),
    fc.dictionary(name, tie('value'), { maxKeys: 3 }),
  ),
}));

it('undoing every difference turns any object into the declared one', () => {
  const property = fc.property(value, value, (wanted, found) => {
    const [declared, live] = [{ spec: wanted }, { spec: found }];
    const findings = compare(declared, live, UNKNOWN_SCHEMA, () => false).map(
      (one): Finding => ({ ...one, verdict: { kind: 'drift' } }),
    );
    expect(buildTarget(live, findings, findings)).toEqual(declared);
  });
  fc.assert(property, { seed: 7, numRuns: 5000 });
});

it('a field set reads back what it wrote', () => {
  const paths = fc.array(
    fc.array(
      name.map((key) => `f:${key}`),
      { minLength: 1, maxLength: 4 },
    ),
  );
  const property = fc.property(paths, (members) => {
    const read = [...FieldSet.parse(FieldSet.of(members).toJson()).members()];
    expect(new Set(read.map(String))).toEqual(new Set(members.map(String)));
  });
  fc.assert(property, { seed: 7 });
});

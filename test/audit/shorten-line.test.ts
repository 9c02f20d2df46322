import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { type AuditLine, shortenLine } from '../../src/audit/audit-line.js';
import { shown } from '../support/shown.js';

const object = { apiVersion: 'v1', kind: 'ConfigMap', name: 'app' };
const base = { time: '2026-01-01T00:00:00Z', event: 'drift', release: { namespace: 'shop', name: 'web' } } as const;
const change = (actual: string) =>
  ({ path: '/data/a', field: 'data.a', type: 'changed', expected: shown('a'), actual: shown(actual) }) as const;
const heal = (id: number, actual: string) =>
  ({ id, at: base.time, revision: 1, object, action: 'update', confirmed: true, changes: [change(actual)] }) as const;
const capped = (line: Partial<AuditLine>) => JSON.parse(shortenLine({ ...base, changes: [], ...line }, 4000).text);

describe('an audit line', () => {
  it('stays as it is if it fits', () => {
    expect(capped({ changes: [change('x'.repeat(2000))] })).toEqual({ ...base, changes: [change('x'.repeat(2000))] });
  });

  it('loses its long values first', () => {
    expect(capped({ changes: [change('x'.repeat(5000)), change('short')] })).toEqual({
      ...base,
      changes: [change('(too long to show)'), change('short')],
      truncated: true,
    });
  });

  it('then loses the oldest heals of a journal', () => {
    const journal = Array.from({ length: 100 }, (_, i) => heal(100 - i, 'short'));
    const line = capped({ event: 'uninstalled', journal });
    expect(line.journal.length).toBeGreaterThan(10);
    expect(line).toMatchObject({ truncated: true, journal: journal.slice(0, line.journal.length) });
  });

  it('is always JSON within the limit, counted in bytes and after escaping', () => {
    const text = fc.tuple(fc.constantFrom('x', '\u0085', '€', '"'), fc.nat(3000)).map(([one, n]) => one.repeat(n));
    fc.assert(
      fc.property(fc.array(text), fc.array(text), text, text, (changes, heals, reason, name) => {
        const journal = heals.map((value, id) => heal(id, value));
        const line = shortenLine(
          { ...base, object: { ...object, name }, changes: changes.map(change), journal, reason },
          4000,
        ).text;
        expect(Buffer.byteLength(line)).toBeLessThanOrEqual(4000);
        expect(JSON.parse(line)).toMatchObject(base);
      }),
      { seed: 15 },
    );
  });
});

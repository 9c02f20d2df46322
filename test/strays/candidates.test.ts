import { expect, it } from 'vitest';
import { type Candidate, Candidates } from '../../src/strays/candidate.js';

const candidate = (name: string, fields: object, namespace = 'shop') =>
  ({ key: name, ref: { apiVersion: 'v1', kind: 'Pod', namespace, name }, ...fields }) as Candidate;
const keysLinkedTo = (all: Candidates, ...links: string[]) => all.linkedTo(links).map(({ key }) => key);

it('finds a candidate by its claim, its namespace or its targets, and once', () => {
  const all = new Candidates();
  all.add(candidate('copy', { claim: 'shop/app', reach: { type: 'runs', labels: {} } }));
  all.add(candidate('route', { reach: { type: 'routes', targets: ['Service/other/web'] } }));
  expect(keysLinkedTo(all, 'shop/app', 'shop')).toEqual(['copy']);
  expect(keysLinkedTo(all, 'Service/other/web')).toEqual(['route']);
  expect(keysLinkedTo(all, 'other')).toEqual([]);
});

it('forgets the links of an earlier state, and of what is deleted', () => {
  const all = new Candidates();
  all.addCopy(candidate('a', { claim: 'shop/old' }));
  all.addCopy(candidate('a', { claim: 'shop/new' }));
  expect([keysLinkedTo(all, 'shop/old'), keysLinkedTo(all, 'shop/new')]).toEqual([[], ['a']]);
  all.delete('a');
  expect([keysLinkedTo(all, 'shop/new'), all.isEmpty]).toEqual([[], true]);
});

it("refuses a large copy beyond its namespace's share, until another leaves", () => {
  const marks = { note: 'x'.repeat(1 << 20) };
  const all = new Candidates();
  const kept = Array.from({ length: 40 }, (_, i) => all.addCopy(candidate(`large-${i}`, { marks })));
  expect([kept[0], kept[39], all.get('large-39')]).toEqual([true, false, undefined]);
  expect(all.addCopy(candidate('large-0', { marks }))).toBe(true);
  expect(all.addCopy(candidate('small', {}))).toBe(true);
  expect(all.addCopy(candidate('elsewhere', { marks }, 'other'))).toBe(true);
  all.delete('large-0');
  expect(all.addCopy(candidate('large-39', { marks }))).toBe(true);
});

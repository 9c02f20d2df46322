import fc from 'fast-check';
import { expect, it } from 'vitest';
import { LruCache } from '../../../src/common/collections.js';
import { Redactor } from '../../../src/report/masking/redactor.js';
import { BLOCK, PassageIndex } from '../../../src/report/masking/secret-finder.js';

const ref = { apiVersion: 'v1', kind: 'ConfigMap', name: 'app' };
const change = { path: '/data/a', field: 'data.a', type: 'changed', expected: 'blue', actual: 'yellow' } as const;

it('shows no text of a release that has more Secret values than can be looked for', () => {
  const redactor = Redactor.create('watch');
  const learn = (fill: string) => redactor.learnSecretData({ a: fill.repeat(1 << 20) });
  for (const fill of 'ABC') learn(fill);
  expect(redactor.change(ref, change).actual).toBe('yellow');
  const { version, weight } = redactor;
  learn('D');
  expect([redactor.version > version, redactor.weight]).toEqual([true, weight]);
  expect(redactor.change(ref, change)).toMatchObject({ field: 'data.a', expected: '(hidden)', actual: '(hidden)' });
  expect(redactor.reason('yellow')).toBe('(hidden)');
  expect(redactor.message('"yellow" is invalid')).toMatch(/^The cause is hidden, since .* more than 4 MiB/);
  expect(redactor.holdsSecret({ a: 'yellow' })).toBe(true);
});

it('finds the first 16 places of a block, as a search of every passage would', () => {
  const text = fc.array(fc.constantFrom('aaaa', 'aaab', '€'), { size: 'large' }).map((parts) => parts.join(''));
  fc.assert(
    fc.property(fc.array(text), text, (texts, sought) => {
      const block = sought.padEnd(BLOCK, 'a').slice(0, BLOCK);
      const all = texts.flatMap((one) =>
        Array.from({ length: one.length / BLOCK }, (_, i) => ({ text: one, least: 1, offset: i * BLOCK })),
      );
      const index = new PassageIndex(texts.map((one) => ({ text: one, least: 1 })));
      expect(index.placesOf(`..${block}`, 2).reverse()).toEqual(
        all.filter((place) => place.text.startsWith(block, place.offset)).slice(0, 16),
      );
    }),
    { seed: 15 },
  );
});

it('keeps the finders that were used last, and always the very last', () => {
  const recent = new LruCache<string>(10);
  const made: string[] = [];
  for (const [name, size] of [
    ['a', 4],
    ['b', 4],
    ['a', 4],
    ['c', 4],
    ['a', 4],
    ['b', 4],
    ['d', 50],
    ['d', 50],
  ] as const)
    recent.ensure(Symbol.for(name), size, () => `${made.push(name)}`);
  expect(made.join('')).toBe('abcbd');
});

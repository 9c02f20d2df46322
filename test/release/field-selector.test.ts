import fc from 'fast-check';
import { expect, it } from 'vitest';
import { describePath, type FieldPath, pointerOf } from '../../src/common/field-path.js';
import { parseFieldSelector, relate, selectsFieldOf } from '../../src/release/chosen.js';

const web = { index: 1, declaredIndex: 0, present: true, item: { name: 'web' }, key: { name: 'web' } };
const image: FieldPath = ['spec', 'containers', web, 'image'];

it.each([
  ['spec', 'covers'],
  ['spec.containers[web]', 'covers'],
  ['spec.containers[web].image', 'covers'],
  ['/spec/containers/1/image', 'covers'],
  ['spec.containers[web].image.tag', 'inside'],
  ['spec.container', undefined],
  ['spec.containers[db]', undefined],
  ['spec.containers.web', undefined],
  ['/spec/containers/0', undefined],
])('%s %s the image of a container that moved', (text, relation) => {
  expect(relate(parseFieldSelector(text) ?? [], image)).toBe(relation);
});

it.each(['', 'a..b', 'a[', 'a b', 'a["b\n"]'])('%j is no field', (text) => {
  expect(parseFieldSelector(text)).toBeUndefined();
});

it('takes any field as a report prints it, and no other', () => {
  const keys = fc.array(fc.string(), { minLength: 1, maxLength: 3 });
  const named = (path: string[], other: string[]) => {
    for (const text of [describePath(path), pointerOf(path)]) {
      const selector = parseFieldSelector(text) ?? [];
      expect(selector).toHaveLength(path.length);
      expect(relate(selector, other) === 'covers').toBe(path.every((key, i) => key === other[i]));
      expect(relate(selector, path)).toBe('covers');
    }
  };
  fc.assert(fc.property(keys, keys, named), { seed: 1 });
});

it.each([
  ['ports[80/TCP].name', true],
  ['ports[0]', true],
  ['/ports/0/name', true],
  ['ports[81/TCP]', false],
  ['ports.name', false],
  ['data["a.ini"]', true],
  ['data.a', false],
])('tells whether an object has %s', (text, exists) => {
  const object = { ports: [{ port: 80, name: 'http' }], data: { 'a.ini': '' } };
  expect(selectsFieldOf(parseFieldSelector(text) ?? [], object)).toBe(exists);
});

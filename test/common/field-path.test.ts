import { describe, expect, it } from 'vitest';
import { describePath, dottedPath, getAt, positionsIn, setAt } from '../../src/common/field-path.js';

const POD = { spec: { containers: [{ name: 'web', image: 'a' }, { name: 'log' }], 0: 'zero', empty: null } };
const { containers } = POD.spec;

describe('getAt', () => {
  it.each([
    [[], POD],
    [['spec', 'containers', 0, 'image'], 'a'],
    [['spec', 'containers', '0', 'image'], undefined],
    [['spec', 'containers', { name: 'log' }], { name: 'log' }],
    [['spec', 'containers', { name: 'gone' }, 'image'], undefined],
    [['spec', 'containers', 'length'], undefined],
    [['spec', 0], 'zero'],
    [['spec', 'empty'], null],
    [['spec', 'constructor'], undefined],
    [['spec', { name: 'web' }], undefined],
  ])('at %j', (path, value) => expect(getAt(POD, path)).toEqual(value));
});

describe('setAt', () => {
  it.each([
    ['makes missing maps', ['a', 'b'], 1, { ...POD, a: { b: 1 } }],
    ['replaces a scalar on the way', ['spec', 'empty', 'b'], 1, { spec: { ...POD.spec, empty: { b: 1 } } }],
    ['removes a key', ['spec'], undefined, {}],
    ['makes no map for a removal', ['a', 'b'], undefined, POD],
    ['keeps a scalar on the way of a removal', ['spec', 'empty', 'b'], undefined, POD],
    [
      'sets inside an item',
      ['spec', 'containers', 1, 'name'],
      'x',
      { spec: { ...POD.spec, containers: [containers[0], { name: 'x' }] } },
    ],
    ['removes an item', ['spec', 'containers', 0], undefined, { spec: { ...POD.spec, containers: [containers[1]] } }],
    ['keeps a list on the way of a removal', ['spec', 'containers', '0'], undefined, POD],
    ['adds no item', ['spec', 'containers', 2], {}, POD],
  ])('%s', (_, path, value, expected) => {
    const before = structuredClone(POD);
    expect(setAt(POD, path, value)).toStrictEqual(expected);
    expect(POD).toStrictEqual(before);
  });

  it('takes __proto__ as a key', () => expect(Object.keys(setAt({}, ['__proto__', 'a'], 1))).toEqual(['__proto__']));
});

it('writes a path whichever way its items are given', () => {
  const named = ['spec', 'containers', { name: 'log' }, 'a.b'];
  expect(describePath(named)).toBe('spec.containers[log]["a.b"]');
  expect(describePath(positionsIn(POD, named))).toBe('spec.containers[1]["a.b"]');
  expect(dottedPath(positionsIn(POD, named))).toBe('spec.containers[1].a.b');
});

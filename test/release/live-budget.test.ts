import { describe, expect, it } from 'vitest';
import { roughWeight } from '../../src/common/memory.js';
import { LiveBudget } from '../../src/release/budget.js';

const MIB = 1 << 20;

describe('the room for live objects', () => {
  it.each([
    ['gives a namespace a third', ['a 30', 'a 1'], [true, false]],
    ['takes nothing for what it refuses', ['a 31', 'a 30'], [false, true]],
    ['has room for others beside a full namespace', ['a 30', 'a 30', 'b 30'], [true, false, true]],
    ['ends at the total', ['a 30', 'b 30', 'c 29', 'd 2', 'd 1'], [true, true, true, false, true]],
    [
      'holds small objects to the share alone',
      ['a 30', 'b 30', 'c 30', 'd 0.01', 'a 0.01'],
      [true, true, true, true, false],
    ],
  ])('%s', (_, requests, expected) => {
    const room = new LiveBudget(90 * MIB);
    const taken = requests
      .map((one) => one.split(' '))
      .map(([namespace, bytes]) => room.take(namespace, Number(bytes) * MIB));
    expect(taken.map(Boolean)).toEqual(expected);
  });

  it('gives out again what has been given back', () => {
    const room = new LiveBudget(90 * MIB);
    const [free] = ['a', 'b', 'c'].map((namespace) => room.take(namespace, 30 * MIB));
    free?.();
    expect([room.take('b', MIB), room.take('a', 30 * MIB), room.take('d', MIB)].map(Boolean)).toEqual([
      false,
      true,
      false,
    ]);
  });
});

describe('the rough weight', () => {
  it.each([
    ['a long value', { data: { a: 'x'.repeat(100_000) } }, 100_000],
    ['text in two bytes a character', { a: `€${'x'.repeat(100_000)}` }, 200_000],
    ['a long key', { ['x'.repeat(100_000)]: 1 }, 100_000],
    ['many empty values', { a: Array(10_000).fill({}) }, 640_000],
    ['deep nesting', JSON.parse(`${'['.repeat(100_000)}${']'.repeat(100_000)}`), 6_400_000],
  ])('counts %s', (_, value, bytes) => {
    expect(roughWeight(value) / bytes).toBeCloseTo(1, 1);
  });
});

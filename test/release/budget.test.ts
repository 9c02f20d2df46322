import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { configureBudget, OverBudgetError, ReleaseBudget, type Reservation } from '../../src/release/budget.js';

const LIMITS = { total: 100, namespace: 40 };
const idOf = (key: string) => ({ namespace: key[0] ?? '', name: key.slice(1) });

/** Loads releases in turn. `a1=30` is the release 1 of the namespace a, with 30 bytes. */
function play(steps: string) {
  const budget = new ReleaseBudget(LIMITS);
  const loaded = new Map<string, Reservation>();
  const [refused, evicted]: [string[], string[]] = [[], []];
  for (const [key = '', bytes] of steps.split(' ').map((step) => step.split('='))) {
    const replaces = loaded.get(key);
    const memory = budget.reserve(idOf(key), { replaces, onEvicted: () => evicted.push(key) });
    try {
      memory.set('objects', Number(bytes));
      replaces?.close();
      loaded.set(key, memory);
    } catch (error) {
      if (!(error instanceof OverBudgetError)) throw error;
      memory.close();
      refused.push(key);
    }
  }
  return { budget, loaded, refused, evicted };
}

describe('the budget', () => {
  it.each([
    ['takes releases up to the limit of a namespace', 'a1=20 a2=20 b1=40', [], []],
    ['refuses what passes that limit, and still takes what fits', 'a1=30 a2=20 a3=10', ['a2'], []],
    ['does not count the revision that an upgrade replaces', 'a1=35 a1=38 a2=5', ['a2'], []],
    ['evicts the largest release of the namespace that takes the most', 'a1=10 a2=29 b1=35 c1=25 d1=5', [], ['a2']],
    ['refuses a namespace that would itself take the most', 'a1=30 b1=30 c1=30 d1=30', ['d1'], []],
    ['evicts as many as it needs', 'a1=8 a2=8 a3=8 a4=8 a5=8 b1=30 c1=30 d1=12', [], ['a1', 'a2']],
  ])('%s', (_, steps, refused, evicted) => {
    expect(play(steps)).toMatchObject({ refused, evicted });
  });

  it('says what failed and what to do', () => {
    const budget = new ReleaseBudget({ total: 5 << 20, namespace: 2 << 20 });
    expect(() => budget.reserve({ namespace: 'shop', name: 'web' }).set('objects', 3 << 20)).toThrow(
      /shop\/web cannot be checked: it needs about 3 MiB .* namespace shop .* their 2 MiB\. .* KEELSON_RELEASE_MEMORY/,
    );
  });

  it('adds up the parts of a release, and refuses more of one that was evicted', () => {
    const { loaded, budget } = play('a1=30 b1=30 c1=30');
    expect(() => loaded.get('a1')?.set('history', 11)).toThrow(OverBudgetError);
    loaded.get('a1')?.set('history', 10);
    budget.reserve(idOf('d1')).set('objects', 5);
    expect(budget.used).toBe(65);
    expect(() => loaded.get('a1')?.set('history', 1)).toThrow('used up');
  });

  it('keeps the namespaces of another cluster apart', () => {
    const { budget } = play('a1=40');
    budget.reserve(idOf('a1'), { cluster: 'edge' }).set('objects', 40);
    expect(budget.used).toBe(80);
  });

  it('wakes only those that fit, once room is free', () => {
    const { budget, loaded } = play('a1=20 a2=20');
    const woken: string[] = [];
    const wait = (key: string, bytes: number) => budget.whenRoomFor(idOf(key), bytes, () => woken.push(key));
    wait('a3', 15)();
    for (const [key, bytes] of Object.entries({ a4: 25, a5: 15, a6: 15 })) wait(key, bytes);
    expect(woken).toEqual([]);
    loaded.get('a1')?.close();
    expect(woken).toEqual(['a5']);
  });

  it('takes nothing from a scan that is under way', () => {
    const { budget, evicted } = play('a1=40 b1=40 c1=20');
    budget.stopEvicting();
    budget.reserve(idOf('d1')).set('history', 25);
    expect(() => budget.reserve(idOf('e1')).set('history', 1)).toThrow(OverBudgetError);
    expect(evicted).toEqual([]);
  });

  it('never passes its limits, and never denies a namespace its equal share', () => {
    const load = fc.tuple(fc.constantFrom(...'abcd'), fc.integer({ min: 1, max: 45 }));
    fc.assert(
      fc.property(fc.array(load, { maxLength: 30 }), (loads) => {
        const steps = loads.map(([namespace, bytes], i) => [`${namespace}${i}`, bytes] as const);
        const modest = steps.toSpliced(steps.length >> 1, 0, ['e0', LIMITS.total / 5]);
        const { budget, refused, evicted } = play(modest.map((step) => step.join('=')).join(' '));
        const kept = modest.filter(([key]) => ![...refused, ...evicted].includes(key));
        const sum = (prefix: string) =>
          kept.reduce((all, [key, bytes]) => all + (key.startsWith(prefix) ? bytes : 0), 0);
        expect(budget.used).toBe(sum(''));
        expect(budget.used).toBeLessThanOrEqual(LIMITS.total);
        expect(Math.max(...[...'abcd'].map(sum))).toBeLessThanOrEqual(LIMITS.namespace);
        expect(sum('e')).toBe(LIMITS.total / 5);
      }),
      { seed: 15 },
    );
  });

  it('is sized by KEELSON_RELEASE_MEMORY', () => {
    for (const wrong of ['lots', '512', '-1Gi'])
      expect(() => configureBudget({ KEELSON_RELEASE_MEMORY: wrong })).toThrow('Give a size of at least 1Mi');
    const take = () => new ReleaseBudget().reserve(idOf('a1')).set('objects', 400 << 20);
    expect(take).toThrow('their 64 MiB');
    configureBudget({ KEELSON_RELEASE_MEMORY: '1Gi' });
    expect(take).not.toThrow();
  });
});

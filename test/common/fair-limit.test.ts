import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { fairLimit } from '../../src/common/async.js';

it('lets groups take turns, also after a failure', async () => {
  const limit = fairLimit(1);
  const started: string[] = [];
  const work = (name: string) =>
    limit(name.charAt(0), async () => {
      started.push(name);
      await nextTurn();
      if (name === 'a1') throw new Error(name);
    });
  const results = await Promise.allSettled(['a1', 'a2', 'a3', 'a4', 'b1', 'b2', 'c1'].map(work));
  expect(started.join(' ')).toBe('a1 b1 c1 a2 b2 a3 a4');
  expect(results.filter(({ status }) => status === 'rejected')).toHaveLength(1);
});

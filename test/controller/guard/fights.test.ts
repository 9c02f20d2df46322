import { expect, it } from 'vitest';
import { Fights } from '../../../src/controller/guard/object-state.js';

const rules = { limit: 3, windowMs: 300, pauseMs: 60 };

it('gives a field up after three corrections, for a pause that grows while the fight goes on', () => {
  let fights = new Fights(rules);
  for (const now of [0, 1, 2]) {
    expect(fights.contestedUntil('a', now)).toBeUndefined();
    fights = fights.corrected('a', now);
  }
  fights = fights.drifted('a', 3);
  expect([fights.contestedUntil('a', 3), fights.contestedUntil('b', 3), fights.contestedUntil('a', 63)]).toEqual([
    63,
    undefined,
    undefined,
  ]);
  fights = fights.corrected('a', 63);
  expect(fights.contestedUntil('a', 64)).toBe(184);
});

it('does not count corrections that lie far apart, and forgets a fight that has ended', () => {
  let fights = new Fights(rules);
  for (const now of [0, 200, 400, 401]) fights = fights.corrected('a', now);
  fights = fights.drifted('a', 402);
  expect(fights.contestedUntil('a', 402)).toBe(462);
  fights = fights.corrected('a', 1000);
  expect(fights.contestedUntil('a', 1001)).toBeUndefined();
});

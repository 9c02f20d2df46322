import { expect, it, vi } from 'vitest';
import { untilSilent } from '../../src/admission/leader.js';

it('waits for three misses in a row, and takes a probe that fails for neither a miss nor an answer', async () => {
  const failure = new Error('Events may not be created.');
  const answers = [true, false, false, true, failure, failure, failure, false, false, false];
  const told: boolean[] = [];
  const log = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  await untilSilent({
    log,
    everyMs: 0,
    signal: new AbortController().signal,
    async ask() {
      const answer = answers[told.length];
      if (typeof answer !== 'boolean') throw answer;
      return answer;
    },
    onAnswer: (inForce) => told.push(inForce),
  });
  expect(told).toEqual(answers.map((answer) => answer === true));
  expect(log.warn.mock.calls).toEqual([[{}, expect.stringContaining(failure.message)]]);
});

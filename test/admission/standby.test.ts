import { expect, it, onTestFinished, vi } from 'vitest';
import { Probe } from '../../src/admission/leader.js';
import type { Leadership } from '../../src/admission/registration.js';
import { errorFromStatus } from '../../src/kube/api-error.js';

it('waits for three misses in a row, and takes a probe that fails for neither a miss nor an answer', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const failure = new Error('Events may not be created.');
  const refusal = errorFromStatus('create the Event', { code: 403, message: 'This watcher serves the webhook' });
  const answers = [true, false, false, true, failure, failure, failure, false, false, false];
  const inForce: boolean[] = [];
  const log = { warn: vi.fn() };
  const create = vi.fn(async () => {
    const answer = answers[inForce.length];
    if (answer !== false) throw answer === true ? refusal : answer;
  });
  const probe = new Probe({ log, client: { create } } as unknown as Leadership);
  const silent = probe.untilSilent('other', new AbortController().signal);
  for (const _ of answers) {
    await vi.advanceTimersToNextTimerAsync();
    inForce.push(probe.inForce);
  }
  await silent;
  expect(create).toHaveBeenCalledTimes(answers.length);
  expect(inForce).toEqual(answers.map((answer) => answer === true));
  expect(log.warn.mock.calls).toEqual([[{}, expect.stringContaining(failure.message)]]);
});

import { expect, it } from 'vitest';
import { type RetryOptions, retry } from '../../src/common/async.js';

const [busy, broken] = [new Error('busy'), new Error('broken')];
const on = (error: unknown) => error === busy;

it.each<[string, Partial<RetryOptions<number>>, (number | Error)[], number | Error]>([
  ['gives the first result', { on }, [1], 1],
  ['tries again after an error that passes', { on }, [busy, busy, 1], 1],
  ['gives up at any other', { on }, [busy, broken], broken],
  ['gives up at the last attempt', { on }, [busy, busy, busy], busy],
  ['polls until a result is final', { until: Boolean }, [0, 2], 2],
  ['gives the last result if none is', { until: Boolean }, [0, 0, 0], 0],
])('%s', async (_, options, outcomes, expected) => {
  let attempts = 0;
  const outcome = await retry({ attempts: 3, ...options }, async (attempt) => {
    attempts = attempt;
    const next = outcomes[attempt - 1] ?? broken;
    if (next instanceof Error) throw next;
    return next;
  }).catch((error) => error);
  expect([outcome, attempts]).toEqual([expected, outcomes.length]);
});

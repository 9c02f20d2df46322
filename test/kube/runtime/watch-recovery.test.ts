import { expect, test } from 'vitest';
import { ApiError, ConnectionError } from '../../../src/kube/api-error.js';
import { pollDelay, Recovery, type RecoveryStep, type WatchHealth } from '../../../src/kube/runtime/watch-recovery.js';

const status = (code: number) => new ApiError('No.', code, '', '');
const reset = new ConnectionError('No.');
const away = new ConnectionError('No.', 'unreachable');
type Failure = [step: RecoveryStep, error: unknown, openMs?: number];
const thrice = (...failure: Failure): Failure[] => [failure, failure, failure];

test.for<[string, Failure[], RecoveryStep, boolean]>([
  ['one reset is verified and resumed', [['watch', reset]], 'verify', false],
  ['routine resets are resumed', thrice('watch', reset, 60_000), 'verify', false],
  ['routine expiry is listed', thrice('watch', status(410), 60_000), 'list', false],
  [
    'a server that was away is listed',
    [
      ['watch', reset],
      ['verify', away],
    ],
    'list',
    false,
  ],
  ['an outage is no reason to poll', [...thrice('watch', away), ['list', away]], 'list', false],
  ['a stall is polled at once', [['watch', new ConnectionError('No.', 'stalled'), 150_000]], 'list', true],
  ['watches that expire within seconds are polled', thrice('watch', status(410), 2000), 'list', true],
  ...[403, 405, 410, 429, 500].map((code): [string, Failure[], RecoveryStep, boolean] => [
    `watches that get ${code} are polled`,
    thrice('watch', status(code)),
    'list',
    true,
  ]),
])('%s', ([, failures, next, polls]) => {
  const recovery = new Recovery();
  let last: { next: RecoveryStep; health: WatchHealth } = { next: 'watch', health: { state: 'open' } };
  for (const [step, error, openMs = 0] of failures) last = recovery.failed(step, error, openMs, last.health);
  expect([last.next, recovery.polling !== undefined]).toEqual([next, polls]);
});

test.for([
  [5, false, 10_000],
  [5, true, 60_000],
  [4000, false, 40_000],
  [100_000, false, 300_000],
] as const)('after a list of %i ms (optional: %s) the next comes within %i ms', ([listMs, optional, most]) => {
  const delay = pollDelay(listMs, optional);
  expect(delay).toBeGreaterThanOrEqual(most * 0.75);
  expect(delay).toBeLessThanOrEqual(most);
});

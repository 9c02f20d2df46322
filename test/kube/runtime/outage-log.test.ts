import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { ConnectionError, errorFromStatus, withoutRetryAdvice } from '../../../src/kube/api-error.js';
import { OutageLog } from '../../../src/kube/runtime/watches.js';
import { Endpoint } from '../../../src/kube/transport/endpoint.js';

const SERVER = 'https://127.0.0.1:1';
const EXCHANGE = { method: 'GET', path: '/', headers: {}, action: 'watch pods', signals: [] };
const CONNECTION = { server: SERVER, context: 'test', namespace: 'default' };
const BROKEN = new Endpoint(CONNECTION, undefined, 1, new AbortController().signal).interrupted(
  EXCHANGE,
  new Error('reset'),
);
const answer = (code: number) => errorFromStatus('list pods', { code, message: 'no' });

function outageLog() {
  const lines: string[] = [];
  const note = (_: object, message: string) => void lines.push(message.split('.')[0] ?? '');
  const log = { debug: note, info: note, warn: note, error: note };
  return { lines, outage: new OutageLog<string>(log, SERVER, (watch) => lines.push(watch)) };
}

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it.for([
  [BROKEN, `Could not watch pods: the connection to ${SERVER} broke (reset).`],
  [answer(503), 'Could not list pods: no (HTTP 503).'],
  [answer(302), answer(302).message],
  [new ConnectionError('It failed. Nothing listens.', 'unreachable'), 'It failed. Nothing listens.'],
  [new ConnectionError('It failed.', 'untrusted', 'Check the CA.'), 'It failed. Check the CA.'],
] as const)('leaves out only the advice to try again (%#)', ([error, cause]) => {
  expect(withoutRetryAdvice(error)).toBe(cause);
});

it('logs each outage once, however long it lasts, and leaves a refusal to its watch', () => {
  const { lines, outage } = outageLog();
  for (const error of [BROKEN, answer(401)]) {
    expect([outage.failed('a', error), outage.failed('b', answer(503))]).toEqual([true, true]);
    expect([outage.failed('b', answer(403)), outage.failed('c', answer(403))]).toEqual([true, false]);
    outage.noteOpen(true);
    outage.noteOpen(false);
    vi.runAllTimers();
    outage.leave('a', true);
    expect(lines).toEqual(['Watching the cluster is interrupted']);
    outage.leave('b', true);
    expect(lines.splice(0).slice(1)).toEqual(['The cluster is watched again']);
  }
});

it('names a watch that stays down while others work, and still logs the next outage', () => {
  const { lines, outage } = outageLog();
  outage.failed('stuck', answer(503));
  outage.noteOpen(true);
  vi.runAllTimers();
  outage.failed('other', BROKEN);
  expect(lines).toEqual(['Watching the cluster is interrupted', 'stuck', 'Watching the cluster is interrupted']);
});

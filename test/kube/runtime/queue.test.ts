import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { Debounce, type Fairness, WorkQueue } from '../../../src/kube/runtime/queue.js';

beforeEach(() => void vi.useFakeTimers({ now: 0, toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] }));
afterEach(() => void vi.useRealTimers());

const WORK_MS = 10;
const DAY = 86_400_000;

interface Scenario {
  readonly concurrency?: number;
  readonly fairness?: Fairness;
  /** Which runs throw, counted from 0. */
  readonly failing?: readonly number[];
  /** By time, what is done to the queue. */
  readonly at: Readonly<Record<number, (queue: WorkQueue) => unknown>>;
}

/** Plays a scenario to its end. What happened is given as `key@time`. */
async function play({ concurrency = 1, fairness, failing = [], at }: Scenario) {
  const starts: string[] = [];
  const errors: string[] = [];
  const idleAt: number[] = [];
  const queue = new WorkQueue(
    concurrency,
    async (key) => {
      const run = starts.push(`${key}@${Date.now()}`) - 1;
      await new Promise((resolve) => setTimeout(resolve, WORK_MS));
      if (failing.includes(run)) throw new Error(`run ${run}`);
    },
    (key, error) => errors.push(`${key}@${Date.now()} ${error}`),
    () => idleAt.push(Date.now()),
    fairness,
  );
  for (const [time, act] of Object.entries(at)) setTimeout(() => act(queue), Number(time));
  await vi.runAllTimersAsync();
  return { starts: starts.join(' '), errors, idleAt };
}

/** Adds each key. One that ends in `!` is urgent. */
const add = (keys: string) => (queue: WorkQueue) => {
  for (const key of keys.split(' ')) queue.add(key.replace('!', ''), key.endsWith('!'));
};
const after = (key: string, delay: number) => (queue: WorkQueue) => queue.addAfter(key, delay);
const stop = (queue: WorkQueue) => queue.stop();

describe('the work queue', () => {
  it.each<[string, Scenario, string]>([
    ['runs keys in the order they came', { at: { 0: add('b a c') } }, 'b@0 a@10 c@20'],
    ['runs no more at once than it may', { concurrency: 2, at: { 0: add('a b c') } }, 'a@0 b@0 c@10'],
    ['runs a key once, however often it was added', { at: { 0: add('a b a a'), 5: add('b') } }, 'a@0 b@10'],
    [
      'runs a key that was added while it ran afterwards, and lets others pass',
      { concurrency: 2, at: { 0: add('a'), 5: add('a a b') } },
      'a@0 b@5 a@10',
    ],
    ['puts an urgent key first', { at: { 0: add('a b'), 5: add('c!') } }, 'a@0 c@10 b@20'],
    ['moves a waiting key up when it becomes urgent', { at: { 0: add('a b b!') } }, 'b@0 a@10'],
    ['keeps a key urgent when it is added again', { at: { 0: add('a b! b') } }, 'b@0 a@10'],
    ['waits out a delay', { at: { 0: after('a', 100) } }, 'a@100'],
    ['lets a shorter delay replace a longer', { at: { 0: after('a', 100), 10: after('a', 20) } }, 'a@30'],
    ['ignores a delay that ends later', { at: { 0: after('a', 100), 50: after('a', 60) } }, 'a@100'],
    ['keeps a delay although the key runs before it', { at: { 0: after('a', 100), 20: add('a') } }, 'a@20 a@100'],
    ['waits out a delay that is longer than a timer holds', { at: { 0: after('a', 60 * DAY) } }, `a@${60 * DAY}`],
    [
      'doubles the wait after each failure, up to 30 seconds',
      { failing: [0, 1, 2, 3, 4, 5, 6, 7, 8], at: { 0: add('a') } },
      'a@0 a@260 a@770 a@1780 a@3790 a@7800 a@15810 a@31820 a@61830 a@91840',
    ],
    [
      'forgets failures after a success',
      { failing: [0, 1, 3], at: { 0: add('a'), 1000: add('a') } },
      'a@0 a@260 a@770 a@1000 a@1260',
    ],
    ['counts failures for each key', { failing: [0, 1], at: { 0: add('a b') } }, 'a@0 b@10 a@260 b@270'],
    ['starts nothing that waits once stopped', { at: { 0: add('a b'), 1: after('c', 50), 5: stop } }, 'a@0'],
    ['takes nothing new once stopped', { at: { 0: stop, 1: add('a!'), 2: after('b', 5) } }, ''],
  ])('%s', async (_behaviour, scenario, starts) => {
    expect((await play(scenario)).starts).toBe(starts);
  });

  it('reports each failure with its key', async () => {
    expect((await play({ failing: [1], at: { 0: add('a b') } })).errors).toEqual(['b@20 Error: run 1']);
  });

  it('says when it has run dry', async () => {
    expect((await play({ at: { 0: add('a b'), 100: add('a') } })).idleAt).toEqual([20, 110]);
  });

  it('stops only when the running work has ended, whose failure it neither reports nor retries', async () => {
    const stopped = vi.fn(Date.now);
    const played = await play({ failing: [0], at: { 0: add('a'), 5: (queue) => queue.stop().then(stopped) } });
    expect(stopped).toHaveReturnedWith(WORK_MS);
    expect(played).toEqual({ starts: 'a@0', errors: [], idleAt: [] });
  });
});

it('keeps places free for other groups, however many keys one has waiting', async () => {
  const fairness = { most: 2, groupOf: (key: string) => key.charAt(0) };
  const { starts } = await play({ concurrency: 3, fairness, at: { 0: add('a1 a2 a3 a4'), 5: add('b1') } });
  expect(starts).toBe('a1@0 a2@0 b1@5 a3@10 a4@10');
});

it('lets a heavy key run alone in its group, while other groups go on', async () => {
  const finish = new Map<string, () => void>();
  const work = (key: string) => new Promise<void>((resolve) => finish.set(key, resolve));
  const weightOf = (key: string) => (key.includes('heavy') ? 9 : 1);
  const queue = new WorkQueue(8, work, () => {}, undefined, { most: 4, groupOf: (key) => key.charAt(0), weightOf });
  for (const key of ['a/heavy', 'a/heavy-too', 'b/1', 'b/2']) queue.add(key);
  await vi.advanceTimersByTimeAsync(1);
  expect([...finish.keys()]).toEqual(['a/heavy', 'b/1', 'b/2']);
  finish.get('a/heavy')?.();
  await vi.advanceTimersByTimeAsync(1);
  expect(finish.has('a/heavy-too')).toBe(true);
});

it('lets urgent keys go before the rest of work that steps aside', async () => {
  const steps: string[] = [];
  await new Promise<void>((idle, fail) => {
    const work = async (key: string): Promise<void> => {
      steps.push(`write ${key}`);
      if (key !== 'sweep') await queue.stepAside(key);
      steps.push(`report ${key}`);
    };
    const queue: WorkQueue = new WorkQueue(1, work, (_, error) => fail(error), idle);
    queue.add('sweep');
    for (const key of ['a', 'b', 'c']) queue.add(key, true);
  });
  expect(steps).toEqual([
    'write a',
    'write b',
    'write c',
    'report c',
    'report a',
    'report b',
    'write sweep',
    'report sweep',
  ]);
});

it('debounces a burst into one run, and retries a failure', async () => {
  const runs: number[] = [];
  const onError = vi.fn();
  const debounce = new Debounce(() => {
    if (runs.push(Date.now()) === 2) throw new Error('once');
  }, onError);
  debounce.request();
  debounce.request();
  await vi.runAllTimersAsync();
  for (const delay of [300, 100, 200]) debounce.request(delay);
  await vi.runAllTimersAsync();
  expect(runs).toEqual([0, 100, 350]);
  expect(onError.mock.calls).toEqual([[new Error('once')]]);
});

import { setTimeout as sleep } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import { ensure } from '../util/collections.js';

export type FairLimit = <T>(group: string, work: () => Promise<T>) => Promise<T>;

/** Limits how much work runs at once. Groups take turns, so one with a long backlog delays another by `eachGroup` pieces at most. */
export function fairLimit(concurrency: number, eachGroup = 1): FairLimit {
  const all = pLimit(concurrency);
  const groups = new Map<string, { readonly limit: LimitFunction; size: number }>();
  return async (name, work) => {
    const group = ensure(groups, name, () => ({ limit: pLimit(eachGroup), size: 0 }));
    group.size += 1;
    try {
      return await group.limit(() => all(work));
    } finally {
      if (--group.size === 0) groups.delete(name);
    }
  };
}

const AT_ONCE = { all: 4, eachGroup: 2 } as const;
const TURN_MS = 5000;

/** Limits how much work starts at once. Work that runs on past its turn is taken to be waiting, and makes room. */
export function takeTurns(): <T>(work: () => Promise<T>, group?: string) => Promise<T> {
  const limit = fairLimit(AT_ONCE.all, AT_ONCE.eachGroup);
  return (work, group = '') =>
    new Promise((resolve) => {
      void limit(group, () => {
        const running = Promise.resolve().then(work);
        resolve(running);
        return Promise.race([running.catch(() => undefined), sleep(TURN_MS, undefined, { ref: false })]);
      });
    });
}

import { setTimeout as sleep } from 'node:timers/promises';
import { fairLimit } from './fair-limit.js';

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

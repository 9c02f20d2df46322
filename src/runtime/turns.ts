import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';

const AT_ONCE = 4;
const TURN_MS = 5000;

/** Limits how much work starts at once. Work that runs on past its turn is taken to be waiting, and makes room. */
export function takeTurns(): <T>(work: () => Promise<T>) => Promise<T> {
  const limit = pLimit(AT_ONCE);
  return (work) =>
    new Promise((resolve) => {
      void limit(() => {
        const running = Promise.resolve().then(work);
        resolve(running);
        return Promise.race([running.catch(() => undefined), sleep(TURN_MS, undefined, { ref: false })]);
      });
    });
}

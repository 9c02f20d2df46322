import pLimit from 'p-limit';

const AT_ONCE = 4;
const TURN_MS = 5000;

/**
 * Limits how many helm processes start at once. One that runs on past its turn is only waiting for its workloads, so
 * it makes room: a slow release holds up no other.
 */
export function takeTurns(): <T>(work: () => Promise<T>) => Promise<T> {
  const limit = pLimit(AT_ONCE);
  return (work) =>
    new Promise((resolve, reject) => {
      void limit(
        () =>
          new Promise<void>((over) => {
            const timer = setTimeout(over, TURN_MS);
            Promise.resolve()
              .then(work)
              .then(resolve, reject)
              .finally(() => {
                clearTimeout(timer);
                over();
              });
          }),
      );
    });
}

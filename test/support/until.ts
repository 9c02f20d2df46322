import { setTimeout as sleep } from 'node:timers/promises';

type Falsy = false | null | undefined | 0 | '';

/** Polls until `probe` gives a truthy value, and returns it. A probe that throws ends the wait. */
export async function until<T>(what: string, probe: () => T | Falsy | Promise<T | Falsy>, ms = 30_000): Promise<T> {
  const deadline = Date.now() + ms;
  for (;;) {
    const found = await probe();
    if (found) return found;
    if (Date.now() >= deadline) throw new Error(`Not within ${ms} ms: ${what}`);
    await sleep(50);
  }
}

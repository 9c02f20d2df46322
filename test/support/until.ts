import { setTimeout as sleep } from 'node:timers/promises';

type Falsy = false | null | undefined | 0 | '';

/** Polls until `probe` gives a truthy value, and returns it. A probe that throws ends the wait. */
export async function until<T>(what: string, probe: () => T | Falsy | Promise<T | Falsy>, ms = 30_000): Promise<T> {
  const deadline = Date.now() + ms;
  for (;;) {
    const started = Date.now();
    const found = await probe();
    if (found) return found;
    if (Date.now() >= deadline) throw new Error(`Not within ${ms} ms: ${what}`);
    // A probe that starts a program would otherwise take a core from what it waits for.
    await sleep(Math.min(500, 50 + 2 * (Date.now() - started)));
  }
}

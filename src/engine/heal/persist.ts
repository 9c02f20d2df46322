import { setTimeout as sleep } from 'node:timers/promises';
import { ReleaseMovedError } from '../../helm/storage.js';
import { hasStatus, isUnanswered } from '../../kube/api-error.js';

const MAX_ATTEMPTS = 5;
const WAIT_MS = 100;

/** Repeats a step that follows a write, beyond the client's own retries: no later pass knows that it is owed. */
export async function persist<T>(step: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await step();
    } catch (error) {
      const passing = isUnanswered(error) || hasStatus(error, 409, 429) || error instanceof ReleaseMovedError;
      if (!passing || attempt === MAX_ATTEMPTS) throw error;
      await sleep(WAIT_MS * attempt);
    }
  }
}

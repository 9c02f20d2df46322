import { ReleaseMovedError } from '../../helm/storage.js';
import { hasStatus, isUnanswered } from '../../kube/api-error.js';
import { retry } from '../../util/retry.js';

/** Repeats a step that follows a write, beyond the client's own retries: no later pass knows that it is owed. */
export function persist<T>(step: () => Promise<T>): Promise<T> {
  const on = (error: unknown): boolean =>
    isUnanswered(error) || hasStatus(error, 409, 429) || error instanceof ReleaseMovedError;
  return retry({ attempts: 5, waitMs: (attempt) => 100 * attempt, on }, step);
}

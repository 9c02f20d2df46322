/** An expected failure. Its message says what failed and what to do, so it is shown without a stack trace. */
export class KeelsonError extends Error {
  override name = 'KeelsonError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

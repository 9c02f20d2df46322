/** An expected failure. Its message says what failed and what to do, so it is shown without a stack trace. */
export class KeelsonError extends Error {
  override name = 'KeelsonError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For an error that is kept. Until its stack is made into text, it holds on to the objects of every call in it. */
export function withoutFrames<Failure extends Error>(error: Failure): Failure {
  error.stack = `${error.stack}`;
  return error;
}

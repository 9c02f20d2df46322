// common/ holds the plumbing that every other folder uses: errors, JSON, YAML, field paths and async helpers. Only io/
// touches files, sockets or other programs. Start here, and then read json.ts and object.ts.
import { closest, distance } from 'fastest-levenshtein';

/** The kinds of failure that a program can tell apart. The manual says what each means. */
export type ErrorCode =
  | 'INVALID_INPUT'
  | 'INVALID_POLICY'
  | 'LOGIN'
  | 'CONNECTION'
  | 'FORBIDDEN'
  | 'API'
  | 'NOT_FOUND'
  | 'CONFLICT'
  | 'REFUSED'
  | 'DAMAGED'
  | 'TOO_LARGE'
  | 'HELM'
  | 'FAILED';

/** An expected failure. Its message says what failed and what to do, so it is shown without a stack trace. */
export class KeelsonError extends Error {
  override name = 'KeelsonError';
  readonly code: ErrorCode;

  constructor(message: string, options?: ErrorOptions & { readonly code?: ErrorCode }) {
    super(message, options);
    this.code = options?.code ?? 'FAILED';
  }
}

/** An option, a file or an environment variable that the caller gave cannot be used. */
export class InputError extends KeelsonError {
  override readonly code: ErrorCode = 'INVALID_INPUT';
}

/** The kubeconfig, or the login that it names, cannot be used. */
export class LoginError extends KeelsonError {
  override readonly code: ErrorCode = 'LOGIN';
}

/** The release, namespace, object or journal entry that was named does not exist. */
export class NotFoundError extends KeelsonError {
  override readonly code: ErrorCode = 'NOT_FOUND';
}

/** Something else changed the object or the release at the same time. Another try may succeed. */
export class ConflictError extends KeelsonError {
  override readonly code: ErrorCode = 'CONFLICT';
}

/** What Helm or Keelson has stored cannot be read. */
export class DamagedError extends KeelsonError {
  override readonly code: ErrorCode = 'DAMAGED';
}

/** The input would pass one of Keelson's limits on size or memory. */
export class TooLargeError extends KeelsonError {
  override readonly code: ErrorCode = 'TOO_LARGE';
}

/** Helm or a program that it needs is missing, is too old, or failed. */
export class HelmError extends KeelsonError {
  override readonly code: ErrorCode = 'HELM';
}

/** Returns the text of whatever was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns the code of one of Node's errors, such as `ENOENT`, or else an empty string. */
export function codeOf(error: unknown): string {
  // An error from another `vm` context is no instance of this one's `Error`.
  return typeof error === 'object' && error !== null && 'code' in error ? String(error.code) : '';
}

/** Returns an expected failure, and throws any other error again, since that is a fault in Keelson. */
export function expectedFailure(error: unknown): KeelsonError {
  if (error instanceof KeelsonError) return error;
  throw error;
}

/** Prepares an error for being kept. Until its stack is made into text, it retains the objects of every call in it. */
export function withoutFrames<Failure extends Error>(error: Failure): Failure {
  error.stack = `${error.stack}`;
  return error;
}

/** Returns ` Did you mean "x"?` if `word` looks like a typo of a candidate, and otherwise an empty string. */
export function didYouMean(word: string, candidates: readonly string[]): string {
  if (candidates.length === 0) return '';
  const best = candidates.find((other) => other.toLowerCase() === word.toLowerCase()) ?? closest(word, candidates);
  const near = distance(word.toLowerCase(), best.toLowerCase()) <= Math.max(2, best.length / 3);
  return near ? ` Did you mean "${best}"?` : '';
}

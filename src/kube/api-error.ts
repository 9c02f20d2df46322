import { type ErrorCode, KeelsonError, messageOf, TooLargeError } from '../common/errors.js';
import type { NetworkFailure } from '../common/io/socket.js';
import { type Json, numberAt, stringAt } from '../common/json.js';

const CODES: Readonly<Record<number, ErrorCode>> = {
  401: 'LOGIN',
  403: 'FORBIDDEN',
  404: 'NOT_FOUND',
  409: 'CONFLICT',
};

/** The API server refused a request. The message can quote values from the object that was sent. */
export class ApiError extends KeelsonError {
  override name = 'ApiError';

  constructor(
    /** What failed and why. The message is this, followed by the advice. */
    readonly problem: string,
    readonly status: number,
    /** The `reason` of the Status, such as `Conflict`; empty when the answer was not a Status. */
    readonly reason: string,
    readonly serverMessage: string,
    readonly retryAfterMs?: number,
    readonly advice?: string,
  ) {
    super(advice ? `${problem} ${advice}` : problem, { code: CODES[status] ?? 'API' });
  }
}

/** The server gave no answer, or only part of one. */
export class ConnectionError extends KeelsonError {
  override readonly code = 'CONNECTION';
  override name = 'ConnectionError';

  constructor(
    /** What failed and why. The message is this, followed by the advice. */
    readonly problem: string,
    readonly failure: NetworkFailure = 'interrupted',
    readonly advice?: string,
  ) {
    super(advice ? `${problem} ${advice}` : problem);
  }
}

/** The client stopped reading an answer, because it passed the call's `maxBytes`. */
export class AnswerTooLargeError extends TooLargeError {
  constructor(action: string) {
    super(`Could not ${action}: the answer is too large. Ask for less at once.`);
  }
}

/** The client's own check refused the request, so it was not sent. */
export class NotTrustedError extends KeelsonError {
  override readonly code = 'REFUSED';
}

/** Checks whether an error is the API server's answer with one of these HTTP statuses. */
export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Checks whether an error leaves it unknown if the server carried the request out. */
export function isUnanswered(error: unknown): boolean {
  return error instanceof ConnectionError || (error instanceof ApiError && error.status >= 500);
}

/** Checks whether a resource version is too old (410), or too large because the server's data went back in time. */
export function isResourceVersionLost(error: unknown): boolean {
  return hasStatus(error, 410) || (hasStatus(error, 504) && /too large resource version/i.test(error.serverMessage));
}

/** Waits for a request, and returns undefined in place of a 404. */
export function unlessNotFound<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
}

/** Returns the error for a Kubernetes Status. `action` completes "Could not ...". */
export function errorFromStatus(action: string, status: Json | undefined, retryAfterMs?: number): ApiError {
  const code = numberAt(status, 'code') ?? 500;
  const message = stringAt(status, 'message') ?? '';
  const problem = `Could not ${action}: ${message.replace(/\.$/, '') || 'no reason given'} (HTTP ${code}).`;
  return new ApiError(problem, code, stringAt(status, 'reason') ?? '', message, retryAfterMs, adviceOn(code, message));
}

function adviceOn(code: number, message: string): string | undefined {
  if (code === 403 && message.includes(' cannot ')) return 'Ask for that right, or use a context that has it.';
  if (code === 429 || code >= 502) return 'The server is busy or unwell; try again later.';
  if (code >= 300 && code < 400) return 'Redirects are not followed: check the server address in the kubeconfig.';
  return undefined;
}

/** Returns an error's message for the log of a watch, which retries by itself and so needs no advice to try again. */
export function withoutRetryAdvice(error: unknown): string {
  if (error instanceof ConnectionError && error.failure !== 'untrusted') return error.problem;
  return hasStatus(error, 429, 502, 503, 504) ? error.problem : messageOf(error);
}

/** Returns the result of a request, or undefined if the server answers with 403. */
export function unlessForbidden<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
}

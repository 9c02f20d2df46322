import { numberAt, tryParseJson } from '../../common/json.js';

/** kubectl's allowance for clocks that differ. */
const MARGIN_MS = 10_000;

export interface UsableToken {
  readonly token: string;
  /** When to look for another. */
  readonly expiresAt: number;
}

/** Gives the time at which a token expires. A token need not be a JWT, nor have an expiry. */
export function expiryOfToken(token: string): number | undefined {
  const seconds = numberAt(tryParseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url')), 'exp');
  return seconds === undefined ? undefined : Math.max(0, seconds) * 1000;
}

/** Gives the time from which a token should be renewed. One that names no expiry serves until the cluster refuses it. */
export function usableUntil(token: string): number {
  return (expiryOfToken(token) ?? Number.POSITIVE_INFINITY) - MARGIN_MS;
}

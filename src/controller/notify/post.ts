import { retryAfterOf, send } from '../../http/client.js';
import { NetworkError } from '../../http/socket.js';
import { authIn, basicHeader } from '../../http/url.js';
import type { Environment } from '../../kube/connection.js';

export interface Failure {
  /** Holds nothing of the address, and nothing that the receiver said. */
  readonly reason: string;
  /** The receiver has answered 410, which asks for no more messages. */
  readonly gone?: true;
  readonly retryAfterMs?: number;
}

interface Posting {
  readonly env: Environment;
  readonly timeoutMs: number;
  readonly abandoned: AbortSignal;
}

/** Makes one attempt to deliver a message, and gives undefined if it worked. It follows no redirect and never throws. */
export async function post(
  url: URL,
  headers: Record<string, string>,
  body: string,
  { env, timeoutMs, abandoned }: Posting,
): Promise<Failure | undefined> {
  try {
    const answer = await send(url, {
      body,
      headers: { ...headers, 'content-type': 'application/json; charset=utf-8' },
      authorization: basicHeader(authIn(url)),
      env,
      timeoutMs,
      connectTimeoutMs: timeoutMs,
      signal: abandoned,
    });
    return failureOf(answer.status, String(answer.headers['retry-after']));
  } catch (error) {
    const { code, failure, proxy }: Partial<NetworkError> = error instanceof NetworkError ? error : {};
    // The text of a network error names the host. Its code does not.
    const broken = `the connection failed${code ? ` (${code})` : ''}`;
    const what = failure === 'stalled' || abandoned.aborted ? 'no answer in time' : broken;
    const advice = proxy ? 'the proxy in HTTPS_PROXY or HTTP_PROXY' : 'the network';
    return { reason: `${what}. Check the receiver, its url and ${advice}.` };
  }
}

function failureOf(status: number, retryAfter: string): Failure | undefined {
  if (status < 300) return undefined;
  if (status === 410)
    return { reason: 'HTTP 410. It wants no more messages. Give it another url, or remove it.', gone: true };
  const retryAfterMs = retryAfterOf(retryAfter) || undefined;
  if (status < 400) return { reason: `HTTP ${status}, a redirect. Give its target as the url.`, retryAfterMs };
  if (status < 500 && status !== 408 && status !== 429)
    return { reason: `HTTP ${status}. Check the receiver's type, url and secret.`, retryAfterMs };
  return { reason: `HTTP ${status}. The receiver is busy or broken.`, retryAfterMs };
}

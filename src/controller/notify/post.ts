import { unescape as percentDecode } from 'node:querystring';
import { request } from 'undici';
import { retryAfterOf } from '../../kube/answer.js';
import type { Environment } from '../../kube/connection.js';
import { dispatcherFor } from '../../sources/dispatcher.js';
import { onAbort } from '../../util/abort.js';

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

/** One attempt, which follows no redirect and never throws. Undefined means delivered. */
export async function post(
  url: URL,
  headers: Record<string, string>,
  body: string,
  { env, timeoutMs, abandoned }: Posting,
): Promise<Failure | undefined> {
  const ended = new AbortController();
  const { signal } = ended;
  const timer = setTimeout(() => ended.abort(), timeoutMs);
  const stopListening = onAbort([abandoned], () => ended.abort());
  const { dispatcher, proxy } = dispatcherFor(url, { env, timeoutMs, signal });
  try {
    const response = await request(`${url.origin}${url.pathname}${url.search}`, {
      method: 'POST',
      headers: {
        ...headers,
        ...login(url),
        'content-type': 'application/json; charset=utf-8',
        'user-agent': 'keelson',
      },
      body,
      dispatcher,
      signal,
    });
    response.body.on('error', () => undefined);
    return failureOf(response.statusCode, String(response.headers['retry-after']));
  } catch (error) {
    // The text of a network error names the host. Its code does not.
    const code = error instanceof Error && 'code' in error ? ` (${error.code})` : '';
    const what = signal.aborted ? 'no answer in time' : `the connection failed${code}`;
    const advice = proxy ? 'the proxy in HTTPS_PROXY or HTTP_PROXY' : 'the network';
    return { reason: `${what}. Check the receiver, its url and ${advice}.` };
  } finally {
    clearTimeout(timer);
    stopListening();
    await dispatcher.destroy();
  }
}

function login({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(percentDecode(`${username}:${password}`)).toString('base64')}` };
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

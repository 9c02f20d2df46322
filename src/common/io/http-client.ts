// The HTTP client for everything but the Kubernetes API: chart sources, notification receivers and OIDC issuers.
import type { ConnectionOptions } from 'node:tls';
import type { Dispatcher } from 'undici';
import { onAbort } from '../async.js';
import { NetworkError, openSocket, proxyFromEnvironment } from './socket.js';

const CONNECT_TIMEOUT_MS = 10_000;
const MAX_REDIRECTS = 10;

export interface HttpRequest {
  /** A request with a body is a POST, and one without is a GET. */
  readonly body?: string;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  /** This header is sent only to the origin of the first URL, wherever that redirects to. */
  readonly authorization?: string;
  /** These variables choose the proxy. */
  readonly env: NodeJS.ProcessEnv;
  readonly tls?: ConnectionOptions;
  readonly proxyTls?: ConnectionOptions;
  readonly connectTimeoutMs?: number;
  /** How long each request may take in all, up to the end of its answer. */
  readonly timeoutMs?: number;
  readonly signal: AbortSignal;
  /** If set, `signal` stops only the connecting: a request that has been sent is still awaited. */
  readonly finishesOnceSent?: boolean;
  /** Returns the URL to ask next, if a redirect is to be followed. Without it, none is. */
  follow?(location: string, answer: HttpAnswer): URL | undefined;
  /** Reads the body of an answer. Without it, no body is read. */
  read?(body: AsyncIterable<Buffer>, status: number): Promise<Buffer>;
}

export interface HttpAnswer {
  /** The URL that answered, after redirects. */
  readonly url: URL;
  readonly status: number;
  readonly headers: Dispatcher.ResponseData['headers'];
  readonly body: Buffer;
}

/** Sends a request, and follows the redirects that it allows. It throws a `NetworkError` if no whole answer comes. */
export async function send(first: URL, request: HttpRequest): Promise<HttpAnswer> {
  let url = first;
  for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
    const authorization = url.origin === first.origin ? request.authorization : undefined;
    const answer = await sendOnce(url, { ...request, authorization });
    const { location } = answer.headers;
    const isRedirect = answer.status >= 300 && answer.status < 400 && typeof location === 'string';
    const next = isRedirect && request.follow?.(location, answer);
    if (!next) return answer;
    url = next;
  }
  throw new NetworkError('it redirects without end', 'interrupted', { server: first });
}

async function sendOnce(server: URL, request: HttpRequest): Promise<HttpAnswer> {
  // undici takes long to load, and most commands never need it.
  const { Client } = await import('undici');
  const { body, authorization, tls, proxyTls, timeoutMs, connectTimeoutMs = CONNECT_TIMEOUT_MS } = request;
  const proxyUrl = proxyFromEnvironment(server, request.env);
  const route = { server, proxy: proxyUrl ? new URL(proxyUrl) : undefined, tls, proxyTls };

  const ended = new AbortController();
  const giveUp = (ms: number): void => ended.abort(new NetworkError(`no answer in ${ms / 1000} s`, 'stalled', route));
  const timer = timeoutMs && setTimeout(giveUp, timeoutMs, timeoutMs);
  const stopListening = onAbort([request.signal], (reason) => {
    if (!request.finishesOnceSent) ended.abort(reason);
  });
  const client = new Client(server.origin, {
    connect: (_options, done) =>
      void openSocket(route, connectTimeoutMs, [request.signal, ended.signal]).then(
        (socket) => done(null, socket),
        (error: Error) => done(error, null),
      ),
  });
  try {
    const response = await client.request({
      method: body === undefined ? 'GET' : 'POST',
      path: server.pathname + server.search,
      headers: { ...request.headers, authorization, 'user-agent': 'keelson' },
      body,
      signal: ended.signal,
    });
    // A body that is not read fails when the client is destroyed.
    response.body.on('error', () => undefined);
    const { statusCode: status, headers } = response;
    return { url: server, status, headers, body: (await request.read?.(response.body, status)) ?? Buffer.alloc(0) };
  } catch (error) {
    const cause: unknown = ended.signal.reason ?? error;
    throw cause instanceof NetworkError ? cause : new NetworkError(cause, 'interrupted', route);
  } finally {
    clearTimeout(timer);
    stopListening();
    await client.destroy();
  }
}

/** Passes a body on, and fails with the message `tooLarge` as soon as it has more than `maxBytes`. */
export async function* limited(
  body: AsyncIterable<Buffer>,
  maxBytes: number,
  tooLarge: string,
): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const part of body) {
    size += part.length;
    if (size > maxBytes) throw new Error(tooLarge);
    yield part;
  }
}

/** Turns a Retry-After header, which holds seconds or a date, into milliseconds. */
export function retryAfterOf(header: string | undefined): number | undefined {
  if (!header) return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

// kube/transport/ sends the client's requests. Start with `Session` in this file, which adds the login and the retries.
// transport.ts then picks a connection, which endpoint.ts opens, and http1.ts or http2.ts makes one attempt.
import type { OutgoingHttpHeaders } from 'node:http';
import pLimit, { type LimitFunction } from 'p-limit';
import { backOff, sleep, throwIfAborted, unlessAborted } from '../../common/async.js';
import { InputError, KeelsonError } from '../../common/errors.js';
import type { Json } from '../../common/json.js';
import { isLoopback } from '../../common/url.js';
import { ApiError, ConnectionError } from '../api-error.js';
import { Credentials } from '../config/credentials.js';
import type { ClientCertificate, Connection, Impersonation } from '../connection.js';
import { Endpoint } from './endpoint.js';
import { type Answer, type Exchange, parseAnswer, readBody, readError } from './exchange.js';
import { sendToRemote } from './remote-answer.js';
import { Transport } from './transport.js';

const DEFAULT_TIMEOUT_MS = 30_000;
/** A process that runs for long keeps a connection for each. A command mostly shares one, on which the server takes 100. */
const MAX_IN_FLIGHT = { longRunning: 32, command: 64 } as const;
const RETRY_MS = { first: 100, most: 2000 } as const;
const MAX_RETRIES = 4;
/** A 429 is routine on a busy cluster, so it gets more retries than a failure. */
const MAX_THROTTLED_RETRIES = 10;
const MAX_TOTAL_WAIT_MS = 60_000;
const SLOW_ATTEMPT_MS = 4000;

export interface SessionOptions {
  /** How long the server may stay silent during one attempt. */
  readonly timeoutMs?: number;
  /** Suits a process that runs for long. Its handshakes are soon paid for, and each request is then quicker than by HTTP/2. */
  readonly http1?: boolean;
  /** Called once per attempt, with status 0 when there was no answer. */
  onRequest?(method: string, status: number): void;
}

/** Rejects with a `NotTrustedError` if the request must not be sent. `path` includes the query. */
export type RequestCheck = (request: Pick<Exchange, 'method' | 'path'>) => Promise<void>;

export interface Call extends Exchange {
  readonly checks: readonly RequestCheck[];
  readonly impersonation: Impersonation | undefined;
  /** Sends it only once, whatever the answer. */
  readonly once?: boolean;
}

/** Holds what a client and its views share: credentials, connections and the limit on parallel requests. */
export class Session {
  readonly timeoutMs: number;
  readonly #lifetime = new AbortController();
  /** Aborts when the session is closed. Each call has it among its signals. */
  readonly closed: AbortSignal = this.#lifetime.signal;
  readonly #limit: LimitFunction;
  readonly #credentials: Credentials;
  readonly #compress: boolean;
  #transport: Transport | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly options: SessionOptions,
  ) {
    this.timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#limit = pLimit(MAX_IN_FLIGHT[options.http1 ? 'longRunning' : 'command']);
    this.#credentials = new Credentials(connection, this.closed);
    // On loopback, compressing takes longer than sending.
    this.#compress = !connection.disableCompression && !isLoopback(new URL(connection.server));
  }

  /** Sends the call, again if that is safe and may help, and returns the parsed answer. */
  async request(call: Call): Promise<Json> {
    const budget = new RetryBudget(call.method === 'GET' || call.dryRun === true);
    let startedAt = 0;
    const send = async (): Promise<Json> => {
      startedAt = performance.now();
      const answer = await this.open(call);
      const text = (await readBody(answer, call.action, call.maxBytes)).toString();
      if (answer.status === 404 && call.ifAbsent !== undefined) return call.ifAbsent;
      return text === '' && call.method === 'DELETE' ? null : parseAnswer(text, call.action, this.connection.server);
    };
    for (;;) {
      try {
        return await unlessAborted(this.#limit(send), call.signals);
      } catch (error) {
        throwIfAborted(call.signals);
        const delay = budget.delayAfter(error, performance.now() - startedAt);
        if (delay === undefined || call.once) throw error;
        await sleep(delay, call.signals);
      }
    }
  }

  close(): void {
    this.#lifetime.abort(new KeelsonError(`The client for ${this.connection.server} has been closed.`));
  }

  /** A certificate belongs to a connection, so a new one needs new connections. The old ones idle out. */
  #transportFor(certificate: ClientCertificate | undefined): Transport {
    if (!this.#transport || this.#transport.endpoint.certificate?.cert !== certificate?.cert) {
      const endpoint = new Endpoint(this.connection, certificate, this.timeoutMs, this.closed);
      this.#transport = new Transport(endpoint, this.options.http1);
    }
    return this.#transport;
  }

  /** Sends the call with the login, and returns the answer unread. Only `request` limits how many run at once. */
  async open(call: Call, mayRenew = true): Promise<Answer> {
    throwIfAborted(call.signals);
    for (const check of call.checks) await check(call);
    const credential = await unlessAborted(this.#credentials.get(), call.signals);
    const headers: OutgoingHttpHeaders = {
      accept: 'application/json',
      'user-agent': 'keelson',
      ...(this.#compress && call.quietMs === undefined && { 'accept-encoding': 'gzip' }),
      ...(credential.authorization && { authorization: credential.authorization }),
      ...(call.impersonation && impersonationHeaders(call.impersonation)),
      ...call.headers,
      ...(call.body && { 'content-length': Buffer.byteLength(call.body) }),
    };
    const transport = this.#transportFor(credential.certificate);
    const exchange = { ...call, headers };
    const sent = this.connection.remote ? sendToRemote(transport, exchange) : transport.send(exchange);
    const answer = await sent.catch((error: unknown) => {
      throwIfAborted(call.signals);
      this.options.onRequest?.(call.method, 0);
      throw error;
    });
    this.options.onRequest?.(call.method, answer.status);
    if (answer.status >= 200 && answer.status < 300) return answer;
    if (answer.status === 404 && call.ifAbsent !== undefined) return answer;
    if (call.verbatim && answer.status !== 401) return answer;
    const error = await readError(answer, call.action);
    if (error.status !== 401) throw error;
    if (this.#credentials.reject(credential) && mayRenew) return this.open(call, false);
    const { server, context } = this.connection;
    const problem = `The cluster at ${server} refused the login of context "${context}" (HTTP 401).`;
    const advice = this.#credentials.explainRefusal(credential);
    throw new ApiError(problem, 401, error.reason, error.serverMessage, undefined, advice);
  }
}

function impersonationHeaders({ user, uid, groups = [], extra = {} }: Impersonation): OutgoingHttpHeaders {
  // The server takes an empty name as no impersonation at all, which would grant the caller's own rights.
  if (user.trim() === '') throw new InputError('Cannot impersonate a user with an empty name.');
  const headers: OutgoingHttpHeaders = { 'impersonate-user': headerValue(user) };
  if (uid) headers['impersonate-uid'] = headerValue(uid);
  if (groups.length > 0) headers['impersonate-group'] = groups.map(headerValue);
  for (const [key, values] of Object.entries(extra)) {
    const name = encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
    headers[`impersonate-extra-${name}`] = values.map(headerValue);
  }
  return headers;
}

/** Node writes headers as Latin-1, and the server reads them as UTF-8. */
function headerValue(text: string): string {
  if (/\p{Cc}/u.test(text))
    throw new InputError(`Cannot impersonate ${JSON.stringify(text)}: it holds a control character.`);
  return Buffer.from(text).toString('latin1');
}

/** Decides, for one request, whether and when to try again. */
export class RetryBudget {
  #failures = 0;
  #throttles = 0;
  #slowFailures = 0;
  #waitedMs = 0;

  /** `repeatable` says that sending the request twice does no harm. */
  constructor(readonly repeatable: boolean) {}

  /** Returns how long to wait before the next attempt, or undefined to give up. */
  delayAfter(error: unknown, attemptMs: number): number | undefined {
    const used = this.#spend(error, attemptMs);
    if (used === undefined) return undefined;
    const jittered = backOff(used, RETRY_MS) * (0.5 + Math.random() / 2);
    const delay = Math.max(jittered, (error instanceof ApiError && error.retryAfterMs) || 0);
    this.#waitedMs += delay;
    return this.#waitedMs <= MAX_TOTAL_WAIT_MS ? delay : undefined;
  }

  /** Counts the failure, and returns the number of its kind so far if a retry is allowed. */
  #spend(error: unknown, attemptMs: number): number | undefined {
    if (error instanceof ApiError && error.status === 429) {
      return ++this.#throttles <= MAX_THROTTLED_RETRIES ? this.#throttles : undefined;
    }
    const failure = error instanceof ConnectionError ? error.failure : undefined;
    const slow = failure === 'stalled' || attemptMs >= SLOW_ATTEMPT_MS;
    const serverFault = error instanceof ApiError && error.status >= 500 && error.status !== 501;
    const transient = serverFault || failure === 'interrupted' || failure === 'stalled';
    // Timeouts add up: an address that swallows connections gets no second try, and other slow failures get one.
    if (failure === 'unreachable' ? slow : !(transient && this.repeatable)) return undefined;
    if (slow && ++this.#slowFailures > 1) return undefined;
    return ++this.#failures <= MAX_RETRIES ? this.#failures : undefined;
  }
}

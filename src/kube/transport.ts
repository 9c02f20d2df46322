import { Agent, type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { onAbort, type Signals, throwIfAborted } from '../util/abort.js';
import { KeelsonError, messageOf } from '../util/errors.js';
import { ConnectionError } from './api-error.js';
import type { ClientCertificate, Connection } from './connection.js';
import { dial, secureContextOf } from './dial.js';

const CONNECT_TIMEOUT_MS = 5000;
/** Below the idle limits of common load balancers, so that a write seldom meets a socket that is being closed. */
const IDLE_SOCKET_MS = 25_000;

export interface Exchange {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string | Buffer;
  /** Completes "Could not ...". */
  readonly action: string;
  readonly signals: Signals;
  /** Makes this a watch, whose body may be silent for this long. */
  readonly quietMs?: number;
}

export interface Answer {
  readonly status: number;
  readonly headers: IncomingMessage['headers'];
  /** Must be read to its end, or else discarded. */
  readonly body: AsyncIterable<Buffer>;
  discard(): void;
}

/** A keep-alive pool whose sockets come from `open`. */
class Pool extends Agent {
  readonly #open: () => Promise<Duplex>;

  constructor(open: () => Promise<Duplex>) {
    super({ keepAlive: true, keepAliveMsecs: 30_000, timeout: IDLE_SOCKET_MS });
    this.#open = open;
  }

  override createConnection(_options: unknown, done: (error: Error | null, socket: Duplex) => void): undefined {
    this.#open().then(
      (socket) => done(null, socket),
      // Node's typings ask for a socket even with an error.
      (error: Error) => Reflect.apply(done, undefined, [error]),
    );
    return undefined;
  }
}

interface Pools {
  readonly cert: string | undefined;
  readonly requests: Pool;
  readonly watches: Pool;
}

/** Makes single attempts over kept-alive connections. It uses `node:http`, which costs nothing to load. */
export class Transport {
  readonly #connection: Connection;
  readonly #server: URL;
  readonly #timeoutMs: number;
  readonly #closed: AbortSignal;
  #pools: Pools | undefined;

  constructor(connection: Connection, timeoutMs: number, closed: AbortSignal) {
    this.#connection = connection;
    this.#server = new URL(connection.server);
    this.#timeoutMs = timeoutMs;
    this.#closed = closed;
    closed.addEventListener('abort', () => {
      this.#pools?.requests.destroy();
      this.#pools?.watches.destroy();
    });
  }

  send(exchange: Exchange, certificate: ClientCertificate | undefined): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const { method, signals, quietMs, body } = exchange;
      throwIfAborted(signals);
      const pools = this.#poolsFor(certificate);
      const outgoing = request({
        agent: quietMs === undefined ? pools.requests : pools.watches,
        method,
        path: this.#server.pathname.replace(/\/$/, '') + exchange.path,
        headers: {
          ...exchange.headers,
          host: this.#server.host,
          ...(body && { 'content-length': Buffer.byteLength(body) }),
        },
      });
      let silenceMs = this.#timeoutMs;
      // Destroying a request makes its body fail with a bare "aborted", so the first cause is kept.
      let cause: unknown;
      const stop = (reason: unknown): void => {
        cause ??= reason;
        reject(cause);
        outgoing.destroy();
      };
      outgoing.on('close', onAbort(signals, stop));
      outgoing.on('error', (error) => stop(this.#interrupted(exchange, error)));
      outgoing.setTimeout(silenceMs, () => stop(this.#stalled(exchange, silenceMs)));
      outgoing.on('response', (incoming) => {
        if (quietMs !== undefined && incoming.statusCode === 200) {
          silenceMs = quietMs;
          outgoing.setTimeout(quietMs);
        }
        resolve({
          status: incoming.statusCode ?? 0,
          headers: incoming.headers,
          body: chunksOf(incoming, (error) => cause ?? this.#interrupted(exchange, error)),
          discard: () => incoming.destroy(),
        });
      });
      // With a string body Node would write the headers in its encoding too, instead of Latin-1.
      outgoing.end(body && Buffer.from(body));
    });
  }

  /** A certificate belongs to a connection, so a new one needs new pools. The old sockets idle out. */
  #poolsFor(certificate: ClientCertificate | undefined): Pools {
    if (this.#pools && this.#pools.cert === certificate?.cert) return this.#pools;
    const usesTls = [this.#connection.server, this.#connection.proxyUrl].some((url) => /^https:/i.test(url ?? ''));
    const context = usesTls ? secureContextOf(this.#connection, certificate) : undefined;
    const open = (): Promise<Duplex> =>
      dial(this.#connection, context, Math.min(CONNECT_TIMEOUT_MS, this.#timeoutMs), this.#closed);
    this.#pools = { cert: certificate?.cert, requests: new Pool(open), watches: new Pool(open) };
    return this.#pools;
  }

  #interrupted({ action }: Exchange, error: unknown): KeelsonError {
    if (error instanceof KeelsonError) return error;
    return new ConnectionError(
      `Could not ${action}: the connection to ${this.#connection.server} broke (${messageOf(error).trim()}). Check the network and try again.`,
      'interrupted',
    );
  }

  #stalled({ action }: Exchange, ms: number): ConnectionError {
    return new ConnectionError(
      `Could not ${action}: ${this.#connection.server} was silent for ${ms / 1000} s. Check the network and the cluster's health.`,
      'stalled',
    );
  }
}

async function* chunksOf(incoming: IncomingMessage, explain: (error: unknown) => unknown): AsyncGenerator<Buffer> {
  try {
    yield* incoming;
  } catch (error) {
    throw explain(error);
  }
}

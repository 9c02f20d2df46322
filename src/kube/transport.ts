import type { Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import { throwIfAborted, unlessAborted } from '../util/abort.js';
import { onFirstUse } from '../util/collections.js';
import type { ClientCertificate, Connection } from './connection.js';
import { dial, secureContextOf } from './dial.js';
import { type Answer, Endpoint, type Exchange } from './exchange.js';
import type { Http1Pool } from './http1.js';
import { Http2Connection } from './http2.js';

const CONNECT_TIMEOUT_MS = 5000;

interface TransportOptions {
  readonly timeoutMs: number;
  /** Ends every connection when it aborts. */
  readonly closed: AbortSignal;
  readonly http1?: boolean;
}

/**
 * The connections to a server for one client certificate. Requests share one of HTTP/2, where the server speaks that.
 * Each watch has its own of HTTP/1.1, so that neither a busy nor a dead one affects another.
 */
export class Transport {
  readonly #connection: Connection;
  readonly #endpoint: Endpoint;
  readonly #closed: AbortSignal;
  readonly #context: SecureContext | undefined;
  readonly #requests = onFirstUse(() => this.#pool());
  readonly #watches = onFirstUse(() => this.#pool());
  #speaksHttp2: boolean;
  #shared: Http2Connection | undefined;
  #connecting: Promise<void> | undefined;
  /** Opened for HTTP/2, which the server declined. */
  #spare: Socket | undefined;

  constructor(
    connection: Connection,
    readonly certificate: ClientCertificate | undefined,
    { timeoutMs, closed, http1 }: TransportOptions,
  ) {
    this.#connection = connection;
    this.#endpoint = new Endpoint(connection.server, timeoutMs);
    this.#closed = closed;
    this.#speaksHttp2 = !http1 && this.#endpoint.url.protocol === 'https:';
    const usesTls = [connection.server, connection.proxyUrl].some((url) => /^https:/i.test(url ?? ''));
    this.#context = usesTls ? secureContextOf(connection, certificate) : undefined;
    closed.addEventListener('abort', () => {
      this.#shared?.destroy();
      this.#spare?.destroy();
    });
  }

  /** Makes a single attempt. */
  async send(exchange: Exchange): Promise<Answer> {
    if (exchange.quietMs !== undefined) return (await this.#watches()).send(exchange);
    if (this.#speaksHttp2 && !this.#shared?.isOpen) {
      throwIfAborted(exchange.signals);
      this.#connecting ??= this.#connect().finally(() => {
        this.#connecting = undefined;
      });
      await unlessAborted(this.#connecting, exchange.signals);
    }
    return (this.#shared ?? (await this.#requests())).send(exchange);
  }

  async #connect(): Promise<void> {
    const socket = await this.#dial(['h2', 'http/1.1']);
    this.#speaksHttp2 = socket instanceof TLSSocket && socket.alpnProtocol === 'h2';
    this.#shared = this.#speaksHttp2 ? new Http2Connection(this.#endpoint, socket) : undefined;
    if (!this.#shared) this.#spare = socket.on('error', () => socket.destroy()).unref();
  }

  async #pool(): Promise<Http1Pool> {
    const pool = new (await import('./http1.js')).Http1Pool(this.#endpoint, async () => {
      const spare = this.#spare;
      this.#spare = undefined;
      return spare?.writable ? spare.ref() : this.#dial();
    });
    this.#closed.addEventListener('abort', () => pool.destroy());
    return pool;
  }

  #dial(protocols?: string[]): Promise<Socket> {
    const timeoutMs = Math.min(CONNECT_TIMEOUT_MS, this.#endpoint.timeoutMs);
    return dial(this.#connection, this.#context, timeoutMs, this.#closed, protocols);
  }
}

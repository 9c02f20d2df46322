import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { throwIfAborted, unlessAborted } from '../../common/async.js';
import { onFirstUse } from '../../common/collections.js';
import type { Endpoint } from './endpoint.js';
import type { Answer, Exchange } from './exchange.js';
import type { Http1Pool } from './http1.js';
import { Http2Connection } from './http2.js';

/**
 * Holds the connections to an endpoint. Requests share an HTTP/2 connection if the server speaks that.
 * Each watch has its own HTTP/1.1 connection, so that neither a busy nor a dead one affects another.
 */
export class Transport {
  readonly #requests = onFirstUse(() => this.#pool());
  readonly #watches = onFirstUse(() => this.#pool());
  #speaksHttp2: boolean;
  #shared: Http2Connection | undefined;
  #connecting: Promise<void> | undefined;
  /** A socket that was opened for HTTP/2, which the server declined. */
  #spare: Socket | undefined;

  constructor(
    readonly endpoint: Endpoint,
    http1 = false,
  ) {
    this.#speaksHttp2 = !http1 && endpoint.url.protocol === 'https:';
    endpoint.closed.addEventListener('abort', () => {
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
    const socket = await this.endpoint.dial(['h2', 'http/1.1']);
    this.#speaksHttp2 = socket instanceof TLSSocket && socket.alpnProtocol === 'h2';
    this.#shared = this.#speaksHttp2 ? new Http2Connection(this.endpoint, socket) : undefined;
    if (!this.#shared) this.#spare = socket.on('error', () => socket.destroy()).unref();
  }

  async #pool(): Promise<Http1Pool> {
    const pool = new (await import('./http1.js')).Http1Pool(this.endpoint, async () => {
      const spare = this.#spare;
      this.#spare = undefined;
      return spare?.writable ? spare.ref() : this.endpoint.dial();
    });
    this.endpoint.closed.addEventListener('abort', () => pool.destroy());
    return pool;
  }
}

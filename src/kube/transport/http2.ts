import { type ClientHttp2Session, connect, constants, type IncomingHttpHeaders } from 'node:http2';
import type { Socket } from 'node:net';
import { onAbort, throwIfAborted } from '../../common/async.js';
import { AnswerTooLargeError } from '../api-error.js';
import type { Endpoint } from './endpoint.js';
import { type Answer, type Exchange, IDLE_SOCKET_MS, wholeAnswer } from './exchange.js';

/** With the protocol's 64 KiB, a long list would wait for a round trip after each such part. */
const WINDOW_BYTES = 16 << 20;
/** Node refuses new streams above 10 MB of unsent data, which a few large writes reach. */
const SESSION_MEMORY_MB = 256;

/** One connection that carries many requests at once. Each answer is read whole, so it is not for watches. */
export class Http2Connection {
  readonly #session: ClientHttp2Session;
  #running = 0;

  constructor(
    private readonly endpoint: Endpoint,
    socket: Socket,
  ) {
    const session = connect(endpoint.url.origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES },
      maxSessionMemory: SESSION_MEMORY_MB,
    });
    this.#session = session;
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    // Each request that an error cuts short gets that error on its own stream.
    session.on('error', () => undefined);
    session.setTimeout(IDLE_SOCKET_MS, () => session.close());
    // Only a request keeps the program running.
    session.unref();
  }

  /** False once either side has begun to close it. */
  get isOpen(): boolean {
    return !this.#session.closed && !this.#session.destroyed;
  }

  destroy(): void {
    this.#session.destroy();
  }

  send(exchange: Exchange): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const [endpoint, session] = [this.endpoint, this.#session];
      const { method, signals, body } = exchange;
      // The protocol promises that such a request was not carried out, so even a write may be sent again.
      const refused = (): Error => endpoint.interrupted(exchange, 'the server is going away', 'unreachable');
      throwIfAborted(signals);
      if (!this.isOpen) throw refused();
      const target = { ':method': method, ':path': endpoint.pathOf(exchange), ':authority': endpoint.url.host };
      const stream = session.request({ ...exchange.headers, ...target }, { endStream: !body });
      if (++this.#running === 1) session.ref();
      const chunks: Buffer[] = [];
      let room = exchange.maxBytes ?? Number.POSITIVE_INFINITY;
      let headers: IncomingHttpHeaders | undefined;
      let failure: unknown = 'the server closed it';
      let settled = false;
      const settle = (): void => {
        if (settled) return;
        settled = true;
        stopListening();
        if (--this.#running > 0) return;
        // A graceful close would wait for a peer that may be gone.
        if (session.closed) session.destroy();
        else session.unref();
      };
      const stop = (reason: unknown): void => {
        if (settled) return;
        reject(reason);
        stream.close(constants.NGHTTP2_CANCEL);
        // A request is given up when it takes too long. The connection may be dead, so the next gets a new one.
        session.close();
        settle();
      };
      const stopListening = onAbort(signals, stop);
      stream.setTimeout(endpoint.timeoutMs, () => stop(endpoint.stalled(exchange, endpoint.timeoutMs)));
      stream.on('response', (received) => (headers = received));
      stream.on('data', (chunk: Buffer) => {
        room -= chunk.length;
        if (room >= 0) chunks.push(chunk);
        else stop(new AnswerTooLargeError(exchange.action));
      });
      stream.on('error', (error) => (failure = error));
      stream.on('close', () => {
        if (headers && stream.rstCode === constants.NGHTTP2_NO_ERROR && stream.readableEnded)
          resolve(wholeAnswer(Number(headers[':status']), headers, Buffer.concat(chunks)));
        else if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM) reject(refused());
        else reject(endpoint.interrupted(exchange, failure));
        settle();
      });
      if (body) stream.end(body);
    });
  }
}

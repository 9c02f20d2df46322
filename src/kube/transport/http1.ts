import { Agent, type IncomingMessage, request } from 'node:http';
import type { Duplex } from 'node:stream';
import { onAbort, throwIfAborted } from '../../common/async.js';
import type { Endpoint } from './endpoint.js';
import { type Answer, type Exchange, IDLE_SOCKET_MS } from './exchange.js';

/** A keep-alive pool whose sockets come from `open`. Each request has a connection to itself. */
export class Http1Pool extends Agent {
  constructor(
    private readonly endpoint: Endpoint,
    private readonly open: () => Promise<Duplex>,
  ) {
    super({ keepAlive: true, keepAliveMsecs: 30_000, timeout: IDLE_SOCKET_MS });
  }

  override createConnection(_options: unknown, done: (error: Error | null, socket: Duplex) => void): undefined {
    this.open().then(
      (socket) => done(null, socket),
      // Node's typings ask for a socket even with an error.
      (error: Error) => Reflect.apply(done, undefined, [error]),
    );
    return undefined;
  }

  send(exchange: Exchange): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const { endpoint } = this;
      const { method, signals, quietMs, body } = exchange;
      throwIfAborted(signals);
      const headers = { ...exchange.headers, host: endpoint.url.host };
      const outgoing = request({ agent: this, method, path: endpoint.pathOf(exchange), headers });
      let silenceMs = endpoint.timeoutMs;
      // Destroying a request makes its body fail with a bare "aborted", so the first cause is kept.
      let cause: unknown;
      const stop = (reason: unknown): void => {
        cause ??= reason;
        reject(cause);
        outgoing.destroy();
      };
      outgoing.on('close', onAbort(signals, stop));
      outgoing.on('error', (error) => stop(endpoint.interrupted(exchange, error)));
      outgoing.setTimeout(silenceMs, () => stop(endpoint.stalled(exchange, silenceMs)));
      outgoing.on('response', (incoming) => {
        if (quietMs !== undefined && incoming.statusCode === 200) {
          silenceMs = quietMs;
          outgoing.setTimeout(quietMs);
        }
        resolve({
          status: incoming.statusCode ?? 0,
          headers: incoming.headers,
          body: chunksOf(incoming, (error) => cause ?? endpoint.interrupted(exchange, error)),
          discard: () => incoming.destroy(),
        });
      });
      // With a string body Node would write the headers in its encoding too, instead of Latin-1.
      outgoing.end(body && Buffer.from(body));
    });
  }
}

async function* chunksOf(incoming: IncomingMessage, explain: (error: unknown) => unknown): AsyncGenerator<Buffer> {
  try {
    yield* incoming;
  } catch (error) {
    throw explain(error);
  }
}

import type { Socket } from 'node:net';
import { createSecureContext, type SecureContext, TLSSocket } from 'node:tls';
import { throwIfAborted, unlessAborted } from '../../common/async.js';
import { onFirstUse } from '../../common/collections.js';
import { LoginError, messageOf } from '../../common/errors.js';
import { NetworkError, openSocket } from '../../common/io/socket.js';
import { ConnectionError } from '../api-error.js';
import type { ClientCertificate, Connection } from '../connection.js';
import { type Answer, Endpoint, type Exchange } from './exchange.js';
import type { Http1Pool } from './http1.js';
import { Http2Connection } from './http2.js';

const CONNECT_TIMEOUT_MS = 5000;

/**
 * Holds the connections to a server for one client certificate. Requests share an HTTP/2 connection if the server
 * speaks that. Each watch has its own HTTP/1.1 connection, so that neither a busy nor a dead one affects another.
 */
export class Transport {
  readonly #endpoint: Endpoint;
  readonly #context: SecureContext | undefined;
  readonly #requests = onFirstUse(() => this.#pool());
  readonly #watches = onFirstUse(() => this.#pool());
  #speaksHttp2: boolean;
  #shared: Http2Connection | undefined;
  #connecting: Promise<void> | undefined;
  /** A socket that was opened for HTTP/2, which the server declined. */
  #spare: Socket | undefined;

  constructor(
    private readonly connection: Connection,
    readonly certificate: ClientCertificate | undefined,
    timeoutMs: number,
    /** Ends every connection when it aborts. */
    private readonly closed: AbortSignal,
    http1 = false,
  ) {
    this.#endpoint = new Endpoint(connection.server, timeoutMs);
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
    this.closed.addEventListener('abort', () => pool.destroy());
    return pool;
  }

  #dial(protocols?: string[]): Promise<Socket> {
    const timeoutMs = Math.min(CONNECT_TIMEOUT_MS, this.#endpoint.timeoutMs);
    return dial(this.connection, this.#context, timeoutMs, this.closed, protocols);
  }
}

/** Makes the TLS settings with which every connection to the cluster is opened. */
function secureContextOf(connection: Connection, certificate: ClientCertificate | undefined): SecureContext {
  try {
    // Go trusts any certificate in the bundle, whereas OpenSSL by default insists on reaching a root.
    const options = { ca: connection.certificateAuthority, allowPartialTrustChain: true, ...certificate };
    return createSecureContext(options);
  } catch (error) {
    throw new LoginError(
      `The client certificate and key of context "${connection.context}" are unusable (${messageOf(error)}). Get a new kubeconfig.`,
    );
  }
}

/** Opens a socket that is ready for a request: connected, tunnelled and verified. Nothing has been sent if it fails. */
async function dial(
  connection: Connection,
  secureContext: SecureContext | undefined,
  timeoutMs: number,
  closed: AbortSignal,
  protocols?: string[],
): Promise<Socket> {
  const server = new URL(connection.server);
  const proxy = connection.proxyUrl === undefined ? undefined : new URL(connection.proxyUrl);
  const proxyTls = { secureContext, rejectUnauthorized: !connection.insecureSkipTlsVerify };
  const tls = { ...proxyTls, ALPNProtocols: protocols };
  try {
    return await openSocket({ server, proxy, tls, proxyTls, serverName: connection.tlsServerName }, timeoutMs, [
      closed,
    ]);
  } catch (error) {
    throw error instanceof NetworkError ? dialError(connection, error) : error;
  }
}

function dialError({ server, context }: Connection, { message, code, failure, proxy }: NetworkError): ConnectionError {
  const where = `the cluster at ${server} (context "${context}")${proxy ? ` through the proxy ${proxy}` : ''}`;
  if (failure === 'untrusted') {
    const key = code.includes('ALTNAME') ? 'server or tls-server-name' : 'certificate-authority';
    return new ConnectionError(`Cannot verify ${where}: ${message}.`, 'untrusted', `Check ${key} in the kubeconfig.`);
  }
  const known: Record<string, string> = {
    ECONNREFUSED: 'connection refused',
    ENOTFOUND: 'the host name is not known',
    ERR_SSL_WRONG_VERSION_NUMBER: 'it does not speak TLS',
  };
  const check = proxy ? 'the proxy setting (proxy-url, HTTPS_PROXY, NO_PROXY)' : 'your network or VPN';
  const advice = `Check that it is running and ${check}, or choose another with --context.`;
  return new ConnectionError(`Cannot reach ${where}: ${known[code] ?? message}.`, 'unreachable', advice);
}

/**
 * Checks whether the API server leaves a TLS handshake unanswered, and so is frozen, not idle. That takes no request.
 * TCP does not show it, because the kernel keeps a frozen process's connections alive. A quick refusal is an answer.
 */
export async function ignoresHandshake(connection: Connection, timeoutMs: number, stop: AbortSignal): Promise<boolean> {
  const startedAt = performance.now();
  try {
    const socket = await dial(connection, secureContextOf(connection, undefined), timeoutMs, stop);
    socket.on('error', () => socket.destroy()).destroySoon();
    return false;
  } catch {
    // Timers may fire a little early.
    return performance.now() - startedAt >= timeoutMs * 0.9;
  }
}

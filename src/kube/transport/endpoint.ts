import type { Socket } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import { KeelsonError, LoginError, messageOf } from '../../common/errors.js';
import { NetworkError, type NetworkFailure, openSocket } from '../../common/io/socket.js';
import { ConnectionError } from '../api-error.js';
import type { ClientCertificate, Connection } from '../connection.js';
import type { Exchange } from './exchange.js';

const CONNECT_TIMEOUT_MS = 5000;

/** Opens sockets to an API server with one client certificate, and words the failures for both versions of HTTP. */
export class Endpoint {
  readonly url: URL;
  readonly #secureContext: SecureContext | undefined;

  constructor(
    private readonly connection: Connection,
    readonly certificate: ClientCertificate | undefined,
    /** How long the server may stay silent. */
    readonly timeoutMs: number,
    /** Ends every connection when it aborts. */
    readonly closed: AbortSignal,
  ) {
    this.url = new URL(connection.server);
    if (![connection.server, connection.proxyUrl].some((url) => /^https:/i.test(url ?? ''))) return;
    try {
      // Go trusts any certificate in the bundle, whereas OpenSSL by default insists on reaching a root.
      const options = { ca: connection.certificateAuthority, allowPartialTrustChain: true, ...certificate };
      this.#secureContext = createSecureContext(options);
    } catch (error) {
      throw new LoginError(
        `The client certificate and key of context "${connection.context}" are unusable (${messageOf(error)}). Get a new kubeconfig.`,
      );
    }
  }

  /** Opens a socket that is ready for a request: connected, tunnelled and verified. Nothing has been sent if it fails. */
  async dial(protocols?: string[]): Promise<Socket> {
    const { proxyUrl, insecureSkipTlsVerify, tlsServerName: serverName } = this.connection;
    const proxy = proxyUrl === undefined ? undefined : new URL(proxyUrl);
    const proxyTls = { secureContext: this.#secureContext, rejectUnauthorized: !insecureSkipTlsVerify };
    const route = { server: this.url, proxy, tls: { ...proxyTls, ALPNProtocols: protocols }, proxyTls, serverName };
    return openSocket(route, Math.min(CONNECT_TIMEOUT_MS, this.timeoutMs), [this.closed]).catch((error: unknown) => {
      throw error instanceof NetworkError ? dialError(this.connection, error) : error;
    });
  }

  pathOf({ path }: Exchange): string {
    return this.url.pathname.replace(/\/$/, '') + path;
  }

  /** Returns the error for a connection that broke. */
  interrupted({ action }: Exchange, error: unknown, failure: NetworkFailure = 'interrupted'): KeelsonError {
    if (error instanceof KeelsonError) return error;
    const { server } = this.connection;
    const problem = `Could not ${action}: the connection to ${server} broke (${messageOf(error).trim()}).`;
    return new ConnectionError(problem, failure, 'Check the network and try again.');
  }

  /** Returns the error for a server that stayed silent. */
  stalled({ action }: Exchange, ms: number): ConnectionError {
    const problem = `Could not ${action}: ${this.connection.server} was silent for ${ms / 1000} s.`;
    return new ConnectionError(problem, 'stalled', "Check the network and the cluster's health.");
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

import type { Socket } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import { NetworkError, openSocket } from '../http/socket.js';
import { LoginError, messageOf } from '../util/errors.js';
import { ConnectionError } from './api-error.js';
import type { ClientCertificate, Connection } from './connection.js';

/** Makes the TLS settings with which every connection to the cluster is opened. */
export function secureContextOf(connection: Connection, certificate: ClientCertificate | undefined): SecureContext {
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
export async function dial(
  connection: Connection,
  secureContext: SecureContext | undefined,
  timeoutMs: number,
  closed: AbortSignal,
  protocols?: string[],
): Promise<Socket> {
  const server = new URL(connection.server);
  const proxy = connection.proxyUrl === undefined ? undefined : new URL(connection.proxyUrl);
  const tls = { secureContext, rejectUnauthorized: !connection.insecureSkipTlsVerify };
  try {
    return await openSocket(
      { server, proxy, tls: { ...tls, ALPNProtocols: protocols }, proxyTls: tls, serverName: connection.tlsServerName },
      timeoutMs,
      [closed],
    );
  } catch (error) {
    throw error instanceof NetworkError ? dialError(connection, error) : error;
  }
}

function dialError({ server, context }: Connection, { message, code, failure, proxy }: NetworkError): ConnectionError {
  const where = `the cluster at ${server} (context "${context}")${proxy ? ` through the proxy ${proxy}` : ''}`;
  if (failure === 'untrusted') {
    const key = code.includes('ALTNAME') ? 'server or tls-server-name' : 'certificate-authority';
    return new ConnectionError(`Cannot verify ${where}: ${message}. Check ${key} in the kubeconfig.`, 'untrusted');
  }
  const known: Record<string, string> = {
    ECONNREFUSED: 'connection refused',
    ENOTFOUND: 'the host name is not known',
    ERR_SSL_WRONG_VERSION_NUMBER: 'it does not speak TLS',
  };
  const cause = known[code] ?? message;
  const check = proxy ? 'the proxy setting (proxy-url, HTTPS_PROXY, NO_PROXY)' : 'your network or VPN';
  return new ConnectionError(
    `Cannot reach ${where}: ${cause}. Check that it is running and ${check}, or choose another with --context.`,
    'unreachable',
  );
}

/**
 * Tells a frozen API server from an idle one, by whether it leaves a TLS handshake unanswered. That takes no request.
 * TCP cannot tell, because the kernel keeps a frozen process's connections alive. A quick refusal is an answer.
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

// Opens the sockets that Keelson connects with, and those that it listens on.
import { once } from 'node:events';
import type { Server } from 'node:http';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, connect as connectTls } from 'node:tls';
import { onAbort, type Signals } from '../util/abort.js';
import { InputError, messageOf } from '../util/errors.js';
import { openTunnel } from './proxy.js';
import { hostOf, portOf } from './url.js';

export interface Route {
  readonly server: URL;
  readonly proxy?: URL;
  readonly tls?: ConnectionOptions;
  /** For an `https://` proxy. */
  readonly proxyTls?: ConnectionOptions;
  /** The name that the server's certificate must have, if not its host's. */
  readonly serverName?: string;
}

/** `unreachable` and `untrusted` mean that the request never left; after the others it may have been applied. */
export type NetworkFailure = 'unreachable' | 'untrusted' | 'interrupted' | 'stalled';

/** A server gave no whole answer. The message is only the cause, which the caller puts into a sentence of its own. */
export class NetworkError extends Error {
  /** The code of the system's error, such as `ECONNREFUSED`. It is empty if there is none. */
  readonly code: string;
  readonly origin: string;
  /** The proxy's host and port, without its login. */
  readonly proxy: string | undefined;

  constructor(
    cause: unknown,
    readonly failure: NetworkFailure,
    { server, proxy }: Route,
  ) {
    super(messageOf(cause).trim() || codeOf(cause));
    this.code = codeOf(cause);
    this.origin = server.origin;
    this.proxy = proxy?.host;
  }
}

function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/** Connects, tunnels and verifies, for clusters and all other servers alike. The server is sent nothing if it fails. */
export async function openSocket(route: Route, timeoutMs: number, signals: Signals): Promise<Socket> {
  const { server, proxy } = route;
  const host = hostOf(proxy ?? server);
  let socket = connectTcp({
    host,
    port: portOf(proxy ?? server),
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: 30_000,
  });
  const secure = async (name: string, options?: ConnectionOptions): Promise<void> => {
    socket = connectTls({
      ...options,
      socket,
      servername: isIP(name) ? undefined : name,
      checkServerIdentity: (_host, certificate) => checkServerIdentity(name, certificate),
    });
    await once(socket, 'secureConnect');
  };
  const timer = setTimeout(() => socket.destroy(new Error(`no connection after ${timeoutMs / 1000} s`)), timeoutMs);
  const stopListening = onAbort(signals, () => socket.destroy(new Error('the client was closed')));
  try {
    await once(socket, 'connect');
    if (proxy?.protocol === 'https:') await secure(host, route.proxyTls);
    if (proxy) await openTunnel(socket, proxy, server);
    if (server.protocol === 'https:') await secure(route.serverName ?? hostOf(server), route.tls);
    return socket;
  } catch (error) {
    socket.destroy();
    const isUntrusted = /CERT|SIGNATURE|ISSUER|INVALID_CA/.test(codeOf(error));
    throw new NetworkError(error, isUntrusted ? 'untrusted' : 'unreachable', route);
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}

/** Where a server listens. */
export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Listener {
  /** The system chooses one if port 0 was asked for. */
  readonly port: number;
  /** Stops listening, and ends the open connections too. */
  close(): void;
}

/** Makes an HTTP or HTTPS server listen. `advice` ends the message if it cannot. */
export async function listen(server: Server, host: string, port: number, advice: string): Promise<Listener> {
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new InputError(`Cannot listen on ${host}:${port}: ${messageOf(error)}. ${advice}`);
  });
  const bound = server.address();
  return {
    port: typeof bound === 'object' && bound ? bound.port : port,
    close: () => server.close().closeAllConnections(),
  };
}

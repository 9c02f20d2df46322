import { once } from 'node:events';
import { connect as connectTcp, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, connect as connectTls } from 'node:tls';
import { onAbort } from '../util/abort.js';
import { hostOf, portOf } from './proxy-choice.js';

export interface Route {
  readonly server: URL;
  readonly proxy?: URL;
  readonly tls: ConnectionOptions;
  /** For an `https://` proxy. */
  readonly proxyTls?: ConnectionOptions;
  /** The name that the server's certificate must have, if not its host's. */
  readonly serverName?: string;
}

/** Connects, tunnels and verifies, for clusters and chart servers alike. The server is sent nothing if it fails. */
export async function openSocket(route: Route, timeoutMs: number, closed: AbortSignal): Promise<Socket> {
  const { server, proxy } = route;
  const tunnel = proxy && (await import('./tunnel.js'));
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
  const stopListening = onAbort([closed], () => socket.destroy(new Error('the client was closed')));
  try {
    await once(socket, 'connect');
    if (proxy?.protocol === 'https:') await secure(host, route.proxyTls);
    if (proxy) await tunnel?.openTunnel(socket, proxy, server);
    if (server.protocol === 'https:') await secure(route.serverName ?? hostOf(server), route.tls);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
    stopListening();
  }
}

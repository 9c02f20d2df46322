// Opens the sockets that Keelson connects with, through a proxy if one is set, and those that it listens on.
import { once } from 'node:events';
import type { IncomingMessage, Server } from 'node:http';
import { BlockList, connect as connectTcp, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, checkServerIdentity, connect as connectTls } from 'node:tls';
import { onAbort, type Signals } from '../async.js';
import { codeOf, InputError, LoginError, messageOf } from '../errors.js';
import { authIn, basicHeader, hostOf, isLoopback, portOf } from '../url.js';

const MAX_HEAD = 16_384;

interface Route {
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
    if (proxy) await (proxy.protocol.startsWith('socks') ? socksTunnel : connectTunnel)(socket, proxy, server);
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
export interface ListenAddress {
  /** If it is empty, the server listens on every address, of IPv6 too where the system has that. */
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
  await once(server.listen(port, host || undefined), 'listening').catch((error: unknown) => {
    throw new InputError(`Cannot listen on ${host}:${port}: ${messageOf(error)}. ${advice}`);
  });
  const bound = server.address();
  return {
    port: typeof bound === 'object' && bound ? bound.port : port,
    close: () => server.close().closeAllConnections(),
  };
}

/** Chooses a proxy by Go's rules, so that Keelson, kubectl and helm all take the same route. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy || isLoopback(server)) return undefined;
  const rules = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (rules.some((rule) => bypasses(rule.trim(), server))) return undefined;
  return checkedProxyUrl(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}

/** Returns a proxy's URL if it is usable. The error does not quote it, since it may hold a password. */
export function checkedProxyUrl(url: string, origin: string): string {
  if (/^(?:https?|socks5h?):\/\/./i.test(url) && URL.canParse(url)) return url;
  throw new LoginError(`${origin} must be an http://, https:// or socks5:// URL.`);
}

function bypasses(rule: string, server: URL): boolean {
  if (rule === '*') return true;
  const host = hostOf(server);
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (network) return inSubnet(host, network, Number(bits));
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(rule) ?? [];
  const name = bracketed ?? plain ?? rule;
  if (name === '' || (port && Number(port) !== portOf(server))) return false;
  if (isIP(host)) return inSubnet(host, name, isIP(name) === 4 ? 32 : 128);
  // "example.com" covers itself and its subdomains; ".example.com" and "*.example.com" only the subdomains.
  return /^\*?\./.test(name) ? host.endsWith(name.replace(/^\*/, '')) : host === name || host.endsWith(`.${name}`);
}

function inSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || isIP(host) !== version || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}

async function connectTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const authority = `${server.hostname}:${portOf(server)}`;
  const { request } = await import('node:http');
  const asking = request({
    method: 'CONNECT',
    path: authority,
    headers: {
      host: authority,
      connection: 'keep-alive',
      ...(proxy.username && { 'proxy-authorization': basicHeader(authIn(proxy)) }),
    },
    maxHeaderSize: MAX_HEAD,
    createConnection: () => socket,
  });
  const [answer]: IncomingMessage[] = await once(asking.end(), 'connect');
  const status = answer?.statusCode ?? 0;
  if (status === 407) throw new Error('the proxy wants a valid user and password in its URL (HTTP 407)');
  if (status < 200 || status > 299) throw new Error(`the proxy refused the tunnel (HTTP ${status})`);
}

/** As in Go, the proxy resolves the name, for `socks5` as for `socks5h`. */
async function socksTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const { SocksClient } = await import('socks');
  const auth = authIn(proxy);
  try {
    await SocksClient.createConnection({
      command: 'connect',
      existing_socket: socket,
      destination: { host: hostOf(server), port: portOf(server) },
      proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), userId: auth?.username, password: auth?.password },
    });
  } catch (error) {
    // The library's error carries its options, password and all.
    throw new Error(`the proxy made no tunnel (${messageOf(error)})`);
  }
}

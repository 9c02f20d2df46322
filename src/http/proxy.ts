// Chooses the proxy for a server, and asks it for a tunnel.
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { BlockList, isIP, type Socket } from 'node:net';
import { LoginError, messageOf } from '../util/errors.js';
import { authIn, basicHeader, hostOf, isLoopback, portOf } from './url.js';

const MAX_HEAD = 16_384;

/** Chooses a proxy by Go's rules, so that Keelson, kubectl and helm all take the same route. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy || isLoopback(server)) return undefined;
  const rules = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (rules.some((rule) => bypasses(rule.trim(), server))) return undefined;
  return checkedProxyUrl(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}

/** Gives back a proxy's URL if it is usable. The error does not quote it, since it may hold a password. */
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

/** Asks the proxy at the other end of `socket` to join it to `server`. */
export function openTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  return proxy.protocol.startsWith('socks') ? socksTunnel(socket, proxy, server) : connectTunnel(socket, proxy, server);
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
      proxy: {
        type: 5,
        host: hostOf(proxy),
        port: portOf(proxy),
        userId: auth?.username,
        password: auth?.password,
      },
    });
  } catch (error) {
    // The library's error carries its options, password and all.
    throw new Error(`the proxy made no tunnel (${messageOf(error)})`);
  }
}

import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { SocksClient } from 'socks';
import { messageOf } from '../util/errors.js';
import { hostOf, portOf } from './proxy-choice.js';

const MAX_HEAD = 16_384;

/** Asks the proxy at the other end of `socket` to join it to `server`. */
export function openTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  return proxy.protocol.startsWith('socks') ? socksTunnel(socket, proxy, server) : connectTunnel(socket, proxy, server);
}

async function connectTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const authority = `${server.hostname}:${portOf(server)}`;
  const login = Buffer.from(percentDecode(`${proxy.username}:${proxy.password}`)).toString('base64');
  const asking = request({
    method: 'CONNECT',
    path: authority,
    headers: {
      host: authority,
      connection: 'keep-alive',
      ...(proxy.username && { 'proxy-authorization': `Basic ${login}` }),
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
  try {
    await SocksClient.createConnection({
      command: 'connect',
      existing_socket: socket,
      destination: { host: hostOf(server), port: portOf(server) },
      proxy: {
        type: 5,
        host: hostOf(proxy),
        port: portOf(proxy),
        userId: percentDecode(proxy.username),
        password: percentDecode(proxy.password),
      },
    });
  } catch (error) {
    // The library's error carries its options, password and all.
    throw new Error(`the proxy made no tunnel (${messageOf(error)})`);
  }
}

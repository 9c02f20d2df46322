import { once } from 'node:events';
import { isIPv4, type Socket } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { hostOf, portOf } from './proxy-choice.js';

const MAX_HEAD = 16_384;

/** Asks the proxy at the other end of `socket` to join it to `server`. */
export function openTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  return proxy.protocol.startsWith('socks') ? socksTunnel(socket, proxy, server) : connectTunnel(socket, proxy, server);
}

async function connectTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const authority = `${server.hostname}:${portOf(server)}`;
  const login = Buffer.from(percentDecode(`${proxy.username}:${proxy.password}`)).toString('base64');
  const authorization = proxy.username ? `Proxy-Authorization: Basic ${login}\r\n` : '';
  socket.write(`CONNECT ${authority} HTTP/1.1\r\nHost: ${authority}\r\n${authorization}\r\n`);
  let head = '';
  while (!/\r?\n\r?\n$/.test(head.slice(-4)) && head.length < MAX_HEAD)
    head += (await read(socket, 1)).toString('latin1');
  const status = /^HTTP\/1\.\d (\d{3})/.exec(head)?.[1];
  if (status === '407') throw new Error('the proxy wants a valid user and password in its URL (HTTP 407)');
  if (!status?.startsWith('2'))
    throw new Error(`the proxy refused the tunnel (${status ? `HTTP ${status}` : 'not HTTP'})`);
}

/** RFC 1928, with the user and password of RFC 1929. */
async function socksTunnel(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const counted = (text: string): number[] => [Buffer.byteLength(text), ...Buffer.from(text)];
  socket.write(Buffer.from(proxy.username ? [5, 2, 0, 2] : [5, 1, 0]));
  const [version, method] = await read(socket, 2);
  if (version !== 5) throw new Error('the proxy does not speak SOCKS5');
  if (method === 2) {
    socket.write(
      Buffer.from([1, ...counted(percentDecode(proxy.username)), ...counted(percentDecode(proxy.password))]),
    );
  }
  if (method === 2 ? (await read(socket, 2))[1] !== 0 : method !== 0) {
    throw new Error('the proxy wants a valid user and password in its URL');
  }
  const [host, port] = [hostOf(server), portOf(server)];
  const address = isIPv4(host) ? [1, ...host.split('.').map(Number)] : [3, ...counted(host)];
  socket.write(Buffer.from([5, 1, 0, ...address, port >> 8, port & 255]));
  const [, reply, , addressType] = await read(socket, 4);
  if (reply !== 0) throw new Error(`the proxy refused the tunnel (SOCKS reply ${reply})`);
  const boundLength = addressType === 3 ? (await read(socket, 1)).readUInt8() : addressType === 1 ? 4 : 16;
  await read(socket, boundLength + 2);
}

/** Takes exactly `size` bytes, leaving the rest for whoever uses the tunnel. */
async function read(socket: Socket, size: number): Promise<Buffer> {
  for (;;) {
    const bytes: Buffer | null = socket.read(size);
    if (bytes?.length === size) return bytes;
    if (bytes || socket.readableEnded || socket.destroyed) throw new Error('the proxy closed the connection');
    const waiting = new AbortController();
    const events = ['readable', 'close'].map((event) => once(socket, event, { signal: waiting.signal }));
    await Promise.race(events).finally(() => waiting.abort());
  }
}

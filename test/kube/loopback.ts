import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { createAuthority, serverCertificate } from '../support/certificates.js';
import { cluster } from '../support/shared-cluster.js';
import { base64 } from './access.js';

/** Answers a request itself, or calls `forward`. `count` is 1 for the first request. */
export type Intercept = (exchange: {
  request: IncomingMessage;
  response: ServerResponse;
  count: number;
  forward(): void;
  /** Breaks every connection. */
  cut(): void;
}) => void;

export interface Front {
  /** Kubeconfig keys that lead to this server. */
  readonly keys: JsonObject;
  readonly seen: IncomingMessage[];
  /** Those that clients have opened. */
  readonly sockets: net.Socket[];
}

const certificate = await serverCertificate(await createAuthority('loopback'));
const apiPort = Number(new URL(cluster.server).port);

/** Listens until the test ends, and gives `127.0.0.1:PORT`. */
export async function listen(server: net.Server): Promise<string> {
  const sockets: net.Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  return `127.0.0.1:${typeof address === 'object' && address?.port}`;
}

/** A reverse proxy in front of the real API server. It speaks HTTP/1.1 alone, unless it is asked for more. */
export async function front(
  intercept: Intercept = ({ forward }) => forward(),
  { prefix = '', h2 = false } = {},
): Promise<Front> {
  const seen: IncomingMessage[] = [];
  const ca = readFileSync(cluster.caFile);
  const server: net.Server = h2
    ? http2.createSecureServer({ ...certificate, allowHTTP1: true })
    : https.createServer(certificate);
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    const forward = (): void => {
      const { method, url = '' } = request;
      const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => !name.startsWith(':')));
      const upstream = https.request(cluster.server + url.slice(prefix.length), { method, headers, ca }, (answer) => {
        const { connection: _hop, 'transfer-encoding': _coding, ...passed } = answer.headers;
        response.writeHead(answer.statusCode ?? 502, passed).flushHeaders();
        pipeline(answer, response, () => {});
      });
      request.pipe(upstream.on('error', () => response.destroy()));
    };
    intercept({
      request,
      response,
      count: seen.push(request),
      forward,
      cut: () => sockets.map((one) => one.resetAndDestroy()),
    });
  });
  const sockets: net.Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket));
  const keys = {
    server: `https://${await listen(server)}${prefix}`,
    'certificate-authority': undefined,
    'certificate-authority-data': base64(certificate.ca),
  };
  return { keys, seen, sockets };
}

/** A CONNECT proxy that leads to one loopback port, by default the API server's, whichever host is asked for. */
export async function connectProxy(
  login?: string,
  tls = false,
  port = apiPort,
): Promise<{ address: string; asked: string[]; ca: string }> {
  const asked: string[] = [];
  const server = (tls ? https.createServer(certificate) : http.createServer()).on('connect', (request, socket) => {
    asked.push(request.url ?? '');
    if (login && request.headers['proxy-authorization'] !== `Basic ${base64(login)}`) {
      socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
      return;
    }
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, net.connect(port, '127.0.0.1'), socket, () => {});
  });
  return { address: await listen(server), asked, ca: certificate.ca };
}

/** A SOCKS5 proxy that wants a password and leads to a loopback port, by default the API server's. */
export async function socksProxy(port = apiPort): Promise<{ address: string; messages: string[] }> {
  const messages: string[] = [];
  const server = net.createServer(async (socket) => {
    for (const reply of [
      [5, 2],
      [1, 0],
      [5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
    ]) {
      const [message] = await once(socket, 'data');
      messages.push(message.toString('hex'));
      socket.write(Buffer.from(reply));
    }
    pipeline(socket, net.connect(port, '127.0.0.1'), socket, () => {});
  });
  return { address: await listen(server), messages };
}

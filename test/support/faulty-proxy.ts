import { once } from 'node:events';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream';
import type { TestContext } from 'vitest';
import { serverCertificate } from './certificates.js';
import type { TestCluster } from './cluster.js';

/**
 * A status is answered, and `stall` and `drop` are played, without asking the server. With `reset` (half a reply) and
 * `lose` (none) the server has carried the request out. `expire` opens a watch and ends it with a 410, as the server does.
 */
export type Fault = 403 | 410 | 429 | 500 | 503 | 'stall' | 'drop' | 'reset' | 'lose' | 'expire';

export interface Exchange {
  readonly method: string;
  readonly url: URL;
  /** True unless it is a read or a dry run. */
  readonly writes: boolean;
  /** Set before the rule is asked. */
  body?: Buffer;
  fault?: Fault;
  /** Set once the real server has answered, or the proxy has refused the token. */
  status?: number;
}

/** The request waits until the rule has decided. */
export type Rule = (exchange: Exchange) => Fault | undefined | Promise<Fault | undefined>;

const certificate = await serverCertificate();

/** A TLS proxy on loopback in front of the test API server. It takes only the token that is now in its token file. */
export class FaultyProxy {
  rule: Rule = () => undefined;
  readonly seen: Exchange[] = [];
  readonly kubeconfig: string;
  readonly #folder: string;
  readonly #agent: https.Agent;
  readonly #watches = new Set<ServerResponse>();
  #tokens = 0;

  private constructor(private readonly cluster: TestCluster) {
    this.#folder = cluster.folder({ 'ca.crt': certificate.ca });
    this.kubeconfig = path.join(this.#folder, 'kubeconfig');
    this.#agent = new https.Agent({ ca: readFileSync(cluster.caFile), keepAlive: true });
  }

  static async start({ onTestFinished }: TestContext, cluster: TestCluster): Promise<FaultyProxy> {
    const proxy = new FaultyProxy(cluster);
    const server = https.createServer(certificate, (request, response) => void proxy.#serve(request, response));
    // An idle connection that closes just as it is used would be a fault that no test asked for.
    server.keepAliveTimeout = 0;
    onTestFinished(() => server.close().closeAllConnections());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const address = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'faulty',
      clusters: [{ name: 'faulty', cluster: { server: address, 'certificate-authority': 'ca.crt' } }],
      users: [{ name: 'faulty', user: { tokenFile: path.join(proxy.#folder, 'token') } }],
      contexts: [{ name: 'faulty', context: { cluster: 'faulty', user: 'faulty' } }],
    };
    writeFileSync(proxy.kubeconfig, JSON.stringify(config), { mode: 0o600 });
    proxy.rotateToken();
    return proxy;
  }

  rotateToken(): void {
    const file = path.join(this.#folder, 'token');
    writeFileSync(`${file}.new`, `token-${++this.#tokens}`);
    renameSync(`${file}.new`, file);
  }

  cutWatches(): void {
    for (const response of this.#watches) response.destroy();
  }

  /** The open watches whose URL has this part lag from now on: they stay open, and deliver nothing. */
  holdWatches(part = ''): void {
    for (const response of this.#watches) if (response.req.url?.includes(part)) response.cork();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { cluster } = this;
    const agent = this.#agent;
    const { method = 'GET', url: target = '/' } = request;
    const url = new URL(target, cluster.server);
    const exchange: Exchange = { method, url, writes: method !== 'GET' && !url.searchParams.has('dryRun') };
    this.seen.push(exchange);
    if (request.headers.authorization !== `Bearer token-${this.#tokens}`) {
      exchange.status = 401;
      return refuse(response, 401);
    }
    const body = await request.toArray().then(Buffer.concat, () => undefined);
    if (!body) return;
    exchange.body = body;
    const fault = await this.rule(exchange);
    exchange.fault = fault;
    if (typeof fault === 'number') return refuse(response, fault);
    if (fault === 'stall') return;
    if (fault === 'expire') {
      const object = { kind: 'Status', code: 410, message: `too old resource version: ${this.seen.length}` };
      return void response.writeHead(200).end(`${JSON.stringify({ type: 'ERROR', object })}\n`);
    }
    if (fault === 'drop') return void response.destroy();

    const headers = { ...request.headers, authorization: `Bearer ${cluster.connection.adminToken}` };
    const upstream = https.request(cluster.server + url.pathname + url.search, { method, headers, agent }, (answer) => {
      exchange.status = answer.statusCode;
      if (fault === 'lose') return void [answer.destroy(), response.destroy()];
      response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      if (fault === 'reset') {
        answer.once('data', (part: Buffer) => {
          answer.destroy();
          response.write(part.subarray(0, part.length >> 1), () => response.destroy());
        });
        return;
      }
      if (url.searchParams.has('watch')) this.#watches.add(response);
      pipeline(answer, response, () => this.#watches.delete(response));
    });
    upstream.on('error', () => response.destroy()).end(body);
  }
}

function refuse(response: ServerResponse, code: number): void {
  response.writeHead(code, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', message: 'injected', code }));
}

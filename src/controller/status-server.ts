import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { messageOf } from '../common/errors.js';
import { type ListenAddress, type Listener, listen } from '../common/io/socket.js';
import type { Component } from '../kube/runtime/component.js';

export interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export type Routes = ReadonlyMap<string, (request: IncomingMessage) => Reply | Promise<Reply>>;

/** Serves the probes, the metrics and the page. It answers only GET and HEAD. */
export class StatusServer implements Component {
  #listener: Listener | undefined;

  constructor(
    private readonly address: ListenAddress,
    private readonly routes: Routes,
  ) {}

  get ready(): boolean {
    return this.#listener !== undefined;
  }

  /** The port that it listens on, which the system chooses if 0 was asked for. */
  get port(): number | undefined {
    return this.#listener?.port;
  }

  async start(): Promise<void> {
    const server = createServer((request, response) => this.#respond(request, response));
    const { host, port } = this.address;
    this.#listener = await listen(server, host, port, 'Choose another address with --listen.');
  }

  stop(): void {
    this.#listener?.close();
  }

  async #respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { status, body, headers } = await this.#answer(request).catch(
      (error: unknown): Reply => ({ status: 500, body: `${messageOf(error)}\n` }),
    );
    const always = { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' };
    response.writeHead(status, { ...always, ...headers }).end(body);
  }

  async #answer(request: IncomingMessage): Promise<Reply> {
    const route = this.routes.get(request.url?.split('?')[0] ?? '');
    if (!route) return { status: 404, body: `Not found. Try ${[...this.routes.keys()].join(', ')}.\n` };
    if (request.method !== 'GET' && request.method !== 'HEAD')
      return { status: 405, body: 'Only GET is served.\n', headers: { allow: 'GET, HEAD' } };
    return route(request);
  }
}

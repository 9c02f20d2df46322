import { createServer, type IncomingMessage } from 'node:http';
import { messageOf } from '../common/errors.js';
import { type ListenAddress, type Listener, listen } from '../common/io/socket.js';

export interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export type Routes = ReadonlyMap<string, (request: IncomingMessage) => Reply | Promise<Reply>>;

/** Serves the probes, the metrics and the page. It answers only GET and HEAD. */
export function serveStatus({ host, port }: ListenAddress, routes: Routes): Promise<Listener> {
  const server = createServer(async (request, response) => {
    const { status, body, headers } = await answer(routes, request).catch(
      (error: unknown): Reply => ({ status: 500, body: `${messageOf(error)}\n` }),
    );
    const always = { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' };
    response.writeHead(status, { ...always, ...headers }).end(body);
  });
  return listen(server, host, port, 'Choose another address with --listen.');
}

async function answer(routes: Routes, request: IncomingMessage): Promise<Reply> {
  const route = routes.get(request.url?.split('?')[0] ?? '');
  if (!route) return { status: 404, body: `Not found. Try ${[...routes.keys()].join(', ')}.\n` };
  if (request.method !== 'GET' && request.method !== 'HEAD')
    return { status: 405, body: 'Only GET is served.\n', headers: { allow: 'GET, HEAD' } };
  return route(request);
}

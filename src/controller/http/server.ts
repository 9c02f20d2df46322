import { createServer, type IncomingMessage, type Server } from 'node:http';
import { listen } from '../../http/socket.js';
import { messageOf } from '../../util/errors.js';

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Reply {
  readonly status: number;
  readonly body: string;
  readonly headers?: Readonly<Record<string, string>>;
}

export type Routes = ReadonlyMap<string, (request: IncomingMessage) => Reply | Promise<Reply>>;

/** A read-only HTTP server. */
export async function serve({ host, port }: Address, routes: Routes): Promise<Server> {
  const answer = async (request: IncomingMessage): Promise<Reply> => {
    const route = routes.get(request.url?.split('?')[0] ?? '');
    if (!route) return { status: 404, body: `Not found. Try ${[...routes.keys()].join(', ')}.\n` };
    if (request.method !== 'GET' && request.method !== 'HEAD')
      return { status: 405, body: 'Only GET is served.\n', headers: { allow: 'GET, HEAD' } };
    return route(request);
  };
  const server = createServer(async (request, response) => {
    const { status, body, headers } = await answer(request).catch(
      (error: unknown): Reply => ({ status: 500, body: `${messageOf(error)}\n` }),
    );
    response
      .writeHead(status, {
        'content-type': 'text/plain; charset=utf-8',
        'x-content-type-options': 'nosniff',
        ...headers,
      })
      .end(body);
  });
  await listen(server, host, port, 'Choose another address with --listen.');
  return server;
}

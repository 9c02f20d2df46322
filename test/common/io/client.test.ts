import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { type HttpRequest, limited, send } from '../../../src/common/io/http-client.js';

async function serve(listener: RequestListener): Promise<URL> {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
}

const plain: HttpRequest = { env: {}, signal: new AbortController().signal, read: (body) => buffer(body) };
const following: HttpRequest = { ...plain, follow: (location, { url }) => new URL(location, url) };
const redirectTo = (location: string) => serve((_, response) => response.writeHead(307, { location }).end());

it('follows no redirect unless it is asked to', async () => {
  expect(await send(await redirectTo('/next'), plain)).toMatchObject({ status: 307 });
});

it('sends the login only to the first origin', async () => {
  const echo = await serve((request, response) => response.end(request.headers.authorization ?? 'none'));
  const request = { ...following, authorization: 'Bearer secret' };
  expect(String((await send(echo, request)).body)).toBe('Bearer secret');
  expect(String((await send(await redirectTo(echo.href), request)).body)).toBe('none');
});

it('gives up on redirects without end', async () => {
  await expect(send(await redirectTo('/'), following)).rejects.toThrow('it redirects without end');
});

it.each<[string, RequestListener]>([
  ['never begins', () => undefined],
  ['never ends', (_, response) => response.write('more')],
])('gives up on an answer that %s', async (_, listener) => {
  await expect(send(await serve(listener), { ...plain, timeoutMs: 100 })).rejects.toMatchObject({
    failure: 'stalled',
    message: 'no answer in 0.1 s',
  });
});

it('stops reading at the limit', async () => {
  const url = await serve((_, response) => response.write('12345'));
  await expect(send(url, { ...plain, read: (body) => buffer(limited(body, 4, 'too large')) })).rejects.toThrow(
    'too large',
  );
});

it.each([
  [false, 'stopped'],
  [true, 'tokens'],
])('with finishesOnceSent %s, ends in "%s" when it is stopped after sending', async (finishesOnceSent, expected) => {
  const stop = new AbortController();
  const url = await serve((_, response) => {
    stop.abort(new Error('stopped'));
    response.end('tokens');
  });
  const outcome = await send(url, { ...plain, body: 'form', signal: stop.signal, finishesOnceSent }).then(
    ({ body }) => String(body),
    (error) => error.message,
  );
  expect(outcome).toBe(expected);
});

import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders, type Server, type ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Registry } from 'prom-client';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startNotifier } from '../../../src/audit/notify/notifier.js';
import type { Timing } from '../../../src/audit/notify/outbox.js';
import { shown } from '../../support/shown.js';
import { until } from '../../support/until.js';
import { line, SECRET } from './lines.js';

const QUICK: Timing = { quietMs: 10, answerMs: 60_000, retryMs: { first: 1, most: 1 }, closeMs: 50 };

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const address = server.address();
  return `127.0.0.1:${typeof address === 'object' && address?.port}`;
}

async function receiver(answer: (response: ServerResponse, call: number) => unknown = (response) => response.end()) {
  const calls: { url?: string; headers: IncomingHttpHeaders; body: string }[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    answer(response, calls.push({ url: request.url, headers: request.headers, body }));
  });
  return { calls, server, url: `http://${await listen(server)}/hidden?sig=hidden` };
}

async function start(receivers: object[], timing: Partial<Timing> = {}, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-notify-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'notify.yaml');
  let version = 0;
  /** By a symlink, as the kubelet does it, and in UTF-16, as PowerShell does. */
  const swap = (content: object[]): void => {
    const target = join(folder, `${++version}`);
    writeFileSync(target, `\ufeff${JSON.stringify({ receivers: content })}\r\n`, 'utf16le');
    symlinkSync(target, `${file}.new`);
    renameSync(`${file}.new`, file);
  };
  swap(receivers);
  const logged: string[] = [];
  const note = (fields: object, message: string): void => void logged.push(`${message} ${JSON.stringify(fields)}`);
  const log = { debug: note, info: note, warn: note, error: note };
  const registry = new Registry();
  const sink = await startNotifier(file, { env, log, now: Date.now, registry }, { ...QUICK, ...timing });
  onTestFinished(() => sink.close());
  const logs = (part: string) => until(part, () => logged.find((entry) => entry.includes(part)));
  const shows = (part: string) => until(part, async () => (await registry.metrics()).includes(part));
  return { sink, swap, logs, shows, output: async () => logged.join('\n') + (await registry.metrics()) };
}

describe('the notifier', () => {
  it('sends a storm as one request to each receiver that wants it', async () => {
    const [hook, slack, teams, other] = await Promise.all([receiver(), receiver(), receiver(), receiver()]);
    const { sink, shows } = await start([
      { type: 'webhook', url: hook.url },
      { type: 'slack', url: slack.url },
      { type: 'teams', url: teams.url },
      { type: 'slack', url: other.url, releases: ['bank/*'] },
    ]);
    const lines = Array.from({ length: 300 }, (_, id) => line({ id: `${id}` }));
    for (const one of lines) sink.write(one);
    for (const position of [1, 2, 3])
      await shows(`sent_total{receiver="${position}",type="${['webhook', 'slack', 'teams'][position - 1]}"} 1`);
    await sink.close();
    expect([hook, slack, teams, other].map(({ calls }) => calls.length)).toEqual([1, 1, 1, 0]);
    expect(JSON.parse(hook.calls[0]?.body ?? '')).toEqual({ events: lines });
    expect(slack.calls[0]?.body).toContain('300 events');
  });

  it('retries with the same id, and signs each attempt', async () => {
    const failures = [503, 429, 401, 404];
    const { calls, url } = await receiver((response, call) => response.writeHead(failures[call - 1] ?? 204).end());
    const { sink, logs, shows } = await start([
      { type: 'webhook', url: url.replace('//', '//a:b%40@'), secret: SECRET },
    ]);
    sink.write(line());
    await logs('works again');
    await shows('failures_total{receiver="1",type="webhook"} 4');
    expect(calls).toHaveLength(5);
    for (const { url: path, headers, body } of calls) {
      const signed = `${calls[0]?.headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`;
      const signature = createHmac('sha256', Buffer.from(SECRET.slice(6), 'base64'))
        .update(signed)
        .digest('base64');
      expect(headers).toMatchObject({ 'webhook-signature': `v1,${signature}`, authorization: `Basic ${btoa('a:b@')}` });
      expect(path).toBe('/hidden?sig=hidden');
    }
  });

  it('obeys Retry-After, even when stopping', async () => {
    const { calls, url } = await receiver((response) => response.writeHead(429, { 'retry-after': '600' }).end());
    const { sink, logs, shows } = await start([{ type: 'slack', url }]);
    sink.write(line());
    await logs('HTTP 429');
    await sink.close();
    expect(calls).toHaveLength(1);
    await shows('dropped_events_total{receiver="1",type="slack"} 1');
  });

  it("tries a new address at once, despite the old one's Retry-After", async () => {
    const busy = await receiver((response) => response.writeHead(503, { 'retry-after': '3000' }).end());
    const next = await receiver();
    const { sink, swap, logs } = await start([{ type: 'webhook', url: busy.url }]);
    sink.write(line());
    await logs('HTTP 503');
    swap([{ type: 'webhook', url: next.url }]);
    expect(JSON.parse((await until('a call', () => next.calls[0])).body)).toEqual({ events: [line()] });
  });

  it('follows no redirect, and tells of the loss in the next message', async () => {
    const target = await receiver();
    const { calls, url } = await receiver((response, call) =>
      response.writeHead(call <= 10 ? 307 : 200, { location: target.url }).end(),
    );
    const { sink, logs } = await start([{ type: 'webhook', url }]);
    sink.write(line());
    await logs('dropped notifications');
    sink.write(line());
    await logs('works again');
    sink.write(line());
    await until('a third message', () => calls[11]);
    expect(calls.slice(9).map(({ body }) => JSON.parse(body).dropped)).toEqual([undefined, 1, undefined]);
    expect(target.calls).toEqual([]);
  });

  it('sends no more to an address that answers 410, and tells the next address of the loss', async () => {
    const [gone, next] = await Promise.all([receiver((response) => response.writeHead(410).end()), receiver()]);
    const { sink, swap, logs, shows } = await start([{ type: 'webhook', url: gone.url }]);
    sink.write(line());
    expect(await logs('dropped notifications')).toContain('HTTP 410');
    sink.write(line());
    await shows('receiver_failing{receiver="1",type="webhook"} 1');
    swap([{ type: 'webhook', url: next.url }]);
    await logs('read the changed');
    sink.write(line());
    expect(JSON.parse((await until('a call', () => next.calls[0])).body).dropped).toBe(2);
    expect(gone.calls).toHaveLength(1);
  });

  it('sends a full request at once, and loses no event of a storm of large ones', async () => {
    const [hook, slack] = await Promise.all([receiver(), receiver()]);
    const receivers = [
      { type: 'webhook', url: hook.url },
      { type: 'slack', url: slack.url },
    ];
    const { sink } = await start(receivers, { quietMs: 600_000, closeMs: 60_000 });
    const changes = line().changes.map((change) => ({ ...change, actual: shown('x'.repeat(60_000)) }));
    const lines = Array.from({ length: 200 }, (_, id) => line({ id: `${id}`, changes }));
    for (const [index, one] of lines.entries()) {
      sink.write(one);
      // Eight lines fit a request.
      await until('the full requests', () => hook.calls.length >= Math.floor(index / 8) - 1);
    }
    await sink.close();
    expect(hook.calls.flatMap(({ body }) => JSON.parse(body).events)).toEqual(lines);
    expect(slack.calls[0]?.body).toContain('In all: 200 healed');
    expect(slack.calls[0]?.body).not.toContain('could not be delivered');
  });

  it('serves one receiver and stops while another hangs and a third is broken, and shows no address', async () => {
    const [hung, broken, good] = await Promise.all([receiver(() => {}), receiver((one) => one.destroy()), receiver()]);
    const { sink, shows, output } = await start([hung, broken, good].map(({ url }) => ({ type: 'webhook', url })));
    sink.write(line());
    await until('the first calls', () => hung.calls[0] && good.calls[0]);
    await shows('dropped_events_total{receiver="2",type="webhook"} 1');
    await shows('receiver_failing{receiver="2",type="webhook"} 1');
    expect(broken.calls).toHaveLength(10);
    sink.write(line());
    await until('a second call', () => good.calls[1]);
    await shows('pending_events{receiver="1",type="webhook"} 2');
    await sink.close();
    await shows('dropped_events_total{receiver="1",type="webhook"} 2');
    expect(await output()).not.toMatch(/hidden|127\.0/);
  });

  it('gives up an attempt that gets no answer', async () => {
    const { url } = await receiver(() => {});
    const { sink, logs } = await start([{ type: 'teams', url }], { answerMs: 20 });
    sink.write(line());
    expect(await logs('receiver fails')).toContain('no answer in time');
  });

  it('sends what is left when it stops', async () => {
    const { calls, url } = await receiver();
    const { sink } = await start([{ type: 'slack', url }], { quietMs: 600_000, closeMs: 60_000 });
    sink.write(line());
    await sink.close();
    expect(calls).toHaveLength(1);
  });

  it('keeps its receivers through a broken change, and takes what waits to a rotated address', async () => {
    const held: ServerResponse[] = [];
    const [old, rotated] = await Promise.all([receiver((response) => held.push(response)), receiver()]);
    const { sink, swap, logs } = await start([{ type: 'webhook', url: old.url }]);
    swap([{ type: 'webhok', url: rotated.url }]);
    expect(await logs('keeping the earlier')).toContain('receiver 1 has an unknown type');
    sink.write(line());
    const response = await until('a call to the old address', () => held[0]);
    swap([{ type: 'webhook', url: rotated.url }]);
    await logs('read the changed');
    response.writeHead(503).end();
    const call = await until('a call to the new address', () => rotated.calls[0]);
    expect(call.headers['webhook-id']).toBe(old.calls[0]?.headers['webhook-id']);
  });

  it('goes through the proxy of the environment', async () => {
    const target = await receiver();
    const asked: unknown[] = [];
    const proxy = createServer().on('connect', (request, socket) => {
      asked.push(request.url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      target.server.emit('connection', socket);
    });
    // A loopback name would bypass the proxy. This one is never looked up: the proxy answers for it.
    const receivers = [{ type: 'slack', url: 'http://receiver.invalid/' }];
    const { sink } = await start(receivers, {}, { HTTP_PROXY: await listen(proxy) });
    sink.write(line());
    await until('a call', () => target.calls[0]);
    expect(asked).toEqual(['receiver.invalid:80']);
    await expect(start(receivers, {}, { HTTP_PROXY: 'ftp://127.0.0.1' })).rejects.toThrow('HTTP_PROXY must be');
  });

  it.each([
    ['http://127.0.0.1/hidden', /^--notify takes a file[^/]*$/],
    [join(tmpdir(), 'keelson-no-such-file'), /^Cannot read/],
  ])('refuses to start with %s for a file', async (file, error) => {
    const log = { debug() {}, info() {}, warn() {}, error() {} };
    await expect(startNotifier(file, { env: {}, log, now: Date.now, registry: new Registry() })).rejects.toThrow(error);
  });
});

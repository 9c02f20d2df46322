import { once } from 'node:events';
import { connect } from 'node:tls';
import { Agent, request } from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { type ReviewServerOptions, serveReviews } from '../../src/admission/server.js';
import { until } from '../support/until.js';

const REVIEW = JSON.stringify({ request: { uid: 'one', operation: 'UPDATE' } });
const DAY_MS = 86_400_000;

async function start(options: Partial<ReviewServerOptions> = {}) {
  const log = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const results: string[] = [];
  const review = vi.fn<ReviewServerOptions['review']>(
    options.review ?? (async () => ({ allowed: false, message: 'No.' })),
  );
  const server = await serveReviews({
    ...{ listen: { host: '127.0.0.1', port: 0 }, host: '127.0.0.1', deadlineMs: 20_000, renewMs: DAY_MS },
    ...{ log, now: Date.now, ...options, review },
    onReviewed: (result) => results.push(result),
  });
  const dispatcher = new Agent({ connect: { ca: server.authorityPem } });
  onTestFinished(async () => {
    await dispatcher.destroy();
    server.close();
  });
  const post = async (body = REVIEW, path = `${server.path}?timeout=3s`) => {
    const answer = await request(`https://127.0.0.1:${server.port}${path}`, { method: 'POST', body, dispatcher });
    const text = await answer.body.text();
    return { status: answer.statusCode, response: text && JSON.parse(text).response };
  };
  return { server, post, results, review, log };
}

describe("the webhook's server", () => {
  test.each([
    ['allowed', { allowed: true }, { allowed: true }],
    ['warned', { allowed: true, message: 'Hm.' }, { allowed: true, warnings: ['Hm.'] }],
    ['denied', { allowed: false, message: 'No.' }, { allowed: false, status: { message: 'No.' } }],
    ['failed_open', undefined, { allowed: true }],
  ])('passes the verdict on, and counts it as %s', async (result, answer, response) => {
    const { post, results } = await start({ review: async () => answer });
    expect(await post()).toMatchObject({ status: 200, response: { uid: 'one', ...response } });
    expect(results).toEqual([result]);
  });

  test('allows when the verdict throws', async () => {
    const { post, results } = await start({ review: () => Promise.reject(new Error('broken')) });
    expect((await post()).response).toEqual({ uid: 'one', allowed: true });
    expect(results).toEqual(['failed_open']);
  });

  test('allows when the verdict never comes, and tells it to stop', async () => {
    const { post, review } = await start({ deadlineMs: 500, review: () => new Promise(() => undefined) });
    expect((await post()).response).toEqual({ uid: 'one', allowed: true });
    expect(review.mock.calls[0]?.[1].aborted).toBe(true);
  });

  test('judges nothing without the registered path, nor a body that is too large or no review', async () => {
    const { post, review, log } = await start();
    for (const path of ['/', `/${'0'.repeat(32)}`]) expect((await post(REVIEW, path)).status).toBe(404);
    for (const body of ['{}', '{"password": hunter2', REVIEW + ' '.repeat(9 * 2 ** 20)])
      expect((await post(body)).status).toBe(400);
    expect(review).not.toHaveBeenCalled();
    expect(JSON.stringify(log.warn.mock.calls)).not.toContain('hunter2');
  });

  test('replaces an expired certificate with one that the registered authority vouches for', async () => {
    let behind = 40 * DAY_MS;
    const host = 'hook.keelson.svc';
    const { server } = await start({ host, renewMs: 20, now: () => Date.now() - behind });
    const shakeHands = async (): Promise<string> => {
      const socket = connect({ host: '127.0.0.1', port: server.port, servername: host, ca: server.authorityPem });
      await once(socket, 'secureConnect');
      const { serialNumber } = socket.getPeerCertificate();
      socket.destroy();
      return serialNumber;
    };
    await expect(shakeHands()).rejects.toMatchObject({ code: 'CERT_HAS_EXPIRED' });
    behind = 0;
    const first = await until('it is renewed', () => shakeHands().catch(() => undefined));
    await until('it is renewed again, with no failed handshake', async () => (await shakeHands()) !== first);
  });
});

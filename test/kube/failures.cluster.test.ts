import { constants, type Http2ServerRequest } from 'node:http2';
import { createServer } from 'node:net';
import { describe, expect, it } from 'vitest';
import { ApiError } from '../../src/kube/api-error.js';
import { CONFIG_MAPS, SECRETS } from '../../src/kube/resource.js';
import { RetryBudget } from '../../src/kube/transport/session.js';
import { freePort } from '../support/free-port.js';
import { cluster } from '../support/shared-cluster.js';
import { until } from '../support/until.js';
import { ADMIN, configFile, connect } from './access.js';
import { front, type Intercept, listen } from './loopback.js';

const namespace = await cluster.namespace('failures');
const object = { metadata: { namespace, generateName: 'x-' } };

const FAULTS: [string, Intercept][] = [
  ['a 503', ({ response }) => response.writeHead(503).end('<h1>Service Unavailable</h1>')],
  ['a reset', ({ cut }) => cut()],
  ['half an answer', ({ cut, response }) => response.write('{"items":[', () => setTimeout(cut, 20))],
  ['a stall', () => {}],
];

async function failingOnce(fault: Intercept, h2 = false) {
  const { keys, ...rest } = await front((exchange) => (exchange.count === 1 ? fault(exchange) : exchange.forward()), {
    h2,
  });
  return { client: await connect(configFile(ADMIN, keys), { timeoutMs: 1000 }), ...rest };
}

describe.each(FAULTS.flatMap(([name, fault]) => [1.1, 2].map((version) => [name, version, fault] as const)))(
  'after %s over HTTP/%s',
  (_name, version, fault) => {
    it('a read is repeated', async () => {
      const { client } = await failingOnce(fault, version === 2);
      expect(await client.list(SECRETS, { namespace })).toEqual([]);
    });

    it('a write is not, since it may have been applied', async () => {
      const { client, seen } = await failingOnce(fault, version === 2);
      await expect(client.create(CONFIG_MAPS, object)).rejects.toThrow('Could not create ConfigMap');
      expect(seen).toHaveLength(1);
    });
  },
);

describe('over HTTP/2', () => {
  const streamOf = (request: unknown) => (request as Http2ServerRequest).stream;

  it('requests share one connection, and a watch has its own', async () => {
    const { keys, seen, sockets } = await front(undefined, { h2: true });
    const client = await connect(configFile(ADMIN, keys));
    await Promise.all(Array.from({ length: 10 }, () => client.list(SECRETS, { namespace })));
    expect(sockets).toHaveLength(1);
    // From version 0, a new server would stream a list first, which needs a newer etcd than the tests have.
    const { value: page } = await client.pages(SECRETS, { namespace }).next();
    await client.watch(SECRETS, { namespace, resourceVersion: page.resourceVersion, timeoutSeconds: 1 }).next();
    expect([seen[0]?.httpVersion, seen.at(-1)?.httpVersion]).toEqual(['2.0', '1.1']);
  });

  it('a connection that has stalled is not used again', async () => {
    const { client, sockets } = await failingOnce(() => {}, true);
    await client.list(SECRETS, { namespace });
    expect(sockets).toHaveLength(2);
  });

  it('nor is one on which a request was given up, though the others on it finish', async () => {
    const held: (() => void)[] = [];
    const { keys, sockets } = await front(({ count, forward }) => (count <= 2 ? held.push(forward) : forward()), {
      h2: true,
    });
    const client = await connect(configFile(ADMIN, keys));
    const stop = new AbortController();
    const [givenUp, other] = [client.withSignal(stop.signal).getPath('/api'), client.create(CONFIG_MAPS, object)];
    await until('both requests arrive', () => held.length === 2);
    stop.abort(new Error('too late'));
    await expect(givenUp).rejects.toThrow('too late');
    await client.getPath('/api');
    held[1]?.();
    expect(await other).toMatchObject({ kind: 'ConfigMap' });
    expect(sockets).toHaveLength(2);
  });

  it('a server that goes away finishes what it has begun, and the rest takes a new connection', async () => {
    const { client, sockets } = await failingOnce(({ request, forward }) => {
      streamOf(request).session?.close();
      forward();
    }, true);
    for (const _ of [1, 2]) expect(await client.create(CONFIG_MAPS, object)).toMatchObject({ kind: 'ConfigMap' });
    expect(sockets).toHaveLength(2);
  });

  it.each([
    ['is repeated if the server says that it did not begin it', constants.NGHTTP2_REFUSED_STREAM, 2],
    ['is not repeated after any other reset', constants.NGHTTP2_INTERNAL_ERROR, 1],
    ['is not repeated after a reset that names no error', constants.NGHTTP2_NO_ERROR, 1],
  ])('a write %s', async (_name, code, attempts) => {
    const { client, seen } = await failingOnce(({ request }) => streamOf(request).close(code), true);
    const [{ status }] = await Promise.allSettled([client.create(CONFIG_MAPS, object)]);
    expect([status, seen.length]).toEqual([attempts === 2 ? 'fulfilled' : 'rejected', attempts]);
  });
});

it('repeats a dry run like a read', async () => {
  const { client } = await failingOnce(({ response }) => response.writeHead(500).end());
  expect(await client.create(CONFIG_MAPS, object, { dryRun: true })).toMatchObject({ kind: 'ConfigMap' });
});

it('repeats a write that was throttled', async () => {
  const { client } = await failingOnce(({ response }) => response.writeHead(429, { 'retry-after': '0' }).end());
  expect(await client.create(CONFIG_MAPS, object)).toMatchObject({ kind: 'ConfigMap' });
});

it('waits as long as Retry-After says, but not for an hour', async () => {
  expect(new RetryBudget(false).delayAfter(new ApiError('', 429, '', '', 7000), 0)).toBe(7000);
  const { client } = await failingOnce(({ response }) => response.writeHead(429, { 'retry-after': '3600' }).end());
  await expect(client.getPath('/api')).rejects.toMatchObject({ status: 429, retryAfterMs: 3_600_000 });
});

it('gives up on a server that keeps failing', async () => {
  const { keys, seen } = await front(({ response }) => response.writeHead(502).end('<p>Bad Gateway</p>'));
  const client = await connect(configFile(ADMIN, keys));
  await expect(client.list(SECRETS)).rejects.toThrow(
    'Could not list secrets in all namespaces: Bad Gateway (HTTP 502)',
  );
  expect(seen).toHaveLength(5);
});

it.each([1.1, 2])('sends nothing more once aborted or closed, over HTTP/%s', async (version) => {
  const { keys, seen } = await front(() => {}, { h2: version === 2 });
  const client = await connect(configFile(ADMIN, keys));
  const stop = new AbortController();
  const view = client.withSignal(stop.signal);
  const [aborted, closed] = [view.getPath('/api'), client.getPath('/api')];
  await until('both requests arrive', () => seen.length === 2);
  stop.abort(new Error('lost the lease'));
  await expect(aborted).rejects.toThrow('lost the lease');
  await expect(view.impersonating('x').create(CONFIG_MAPS, object)).rejects.toThrow('lost the lease');
  await Promise.all([expect(closed).rejects.toThrow('has been closed'), client.close()]);
  expect(seen).toHaveLength(2);
});

describe('says what to do about', () => {
  it('a server that is down, after trying even a write again', async () => {
    const server = `https://127.0.0.1:${await freePort()}`;
    let attempts = 0;
    const client = await connect(configFile(ADMIN, { server }), { onRequest: () => attempts++ });
    await expect(client.create(CONFIG_MAPS, object)).rejects.toThrow(
      `Cannot reach the cluster at ${server} (context "main"): connection refused. Check`,
    );
    expect(attempts).toBe(5);
  });

  it('an address that never completes the handshake', async () => {
    const client = await connect(configFile(ADMIN, { server: `https://${await listen(createServer())}` }), {
      timeoutMs: 50,
    });
    await expect(client.getPath('/api')).rejects.toThrow(/Cannot reach .*no connection after/);
  });

  it.each([
    [{ 'certificate-authority': undefined }, /Cannot verify .*Check certificate-authority/],
    [{ 'tls-server-name': 'other.test' }, /Cannot verify .*Check server or tls-server-name/],
  ])('a certificate that does not fit %j', async (keys, message) => {
    await expect((await connect(configFile(ADMIN, keys))).getPath('/api')).rejects.toThrow(message);
  });

  it('a login page in place of the API', async () => {
    const { client } = await failingOnce(({ response }) => response.end('<html>Sign in</html>'));
    await expect(client.list(SECRETS)).rejects.toThrow('is not JSON. Check that this is a Kubernetes API server');
  });

  it('a missing right', async () => {
    const client = (await connect()).impersonating('nobody');
    await expect(client.list(SECRETS, { namespace })).rejects.toThrow(/"nobody" cannot list .*Ask for that right/);
  });
});

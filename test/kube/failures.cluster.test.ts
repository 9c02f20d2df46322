import { createServer } from 'node:net';
import { describe, expect, it } from 'vitest';
import { ApiError } from '../../src/kube/api-error.js';
import { CONFIG_MAPS, SECRETS } from '../../src/kube/resource.js';
import { RetryBudget } from '../../src/kube/retry.js';
import { freePort } from '../support/free-port.js';
import { cluster } from '../support/shared-cluster.js';
import { until } from '../support/until.js';
import { ADMIN, configFile, connect } from './access.js';
import { front, type Intercept, listen } from './loopback.js';

const namespace = await cluster.namespace('failures');
const object = { metadata: { namespace, generateName: 'x-' } };

const FAULTS: [string, Intercept][] = [
  ['a 503', ({ response }) => response.writeHead(503).end('<h1>Service Unavailable</h1>')],
  ['a reset', ({ request }) => request.socket.destroy()],
  ['half an answer', ({ request, response }) => response.write('{"items":[', () => request.socket.destroy())],
  ['a stall', () => {}],
];

async function failingOnce(fault: Intercept) {
  const { keys, seen } = await front((exchange) => (exchange.count === 1 ? fault(exchange) : exchange.forward()));
  return { client: await connect(configFile(ADMIN, keys), { timeoutMs: 1000 }), seen };
}

describe.each(FAULTS)('after %s', (_name, fault) => {
  it('a read is repeated', async () => {
    const { client } = await failingOnce(fault);
    expect(await client.list(SECRETS, { namespace })).toEqual([]);
  });

  it('a write is not, since it may have been applied', async () => {
    const { client, seen } = await failingOnce(fault);
    await expect(client.create(CONFIG_MAPS, object)).rejects.toThrow('Could not create ConfigMap');
    expect(seen).toHaveLength(1);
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

it('sends nothing more once aborted or closed', async () => {
  const { keys, seen } = await front(() => {});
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

import { afterAll, beforeAll, expect, it } from 'vitest';
import { messageOf } from '../../src/common/errors.js';
import { KubeClient } from '../../src/kube/client.js';
import { connectionFromUntrusted } from '../../src/kube/config/kubeconfig.js';
import { SECRETS } from '../../src/kube/resource.js';
import { readBody } from '../../src/kube/transport/exchange.js';
import { serve } from '../support/chart-servers.js';

const WORDS = 'words-of-an-inner-service';
const OBJECT = '/api/v1/namespaces/team/secrets/app';
const status = (message: string, reason = WORDS) =>
  JSON.stringify({ kind: 'Status', status: 'Failure', code: 403, reason, message, details: { name: WORDS } });

let reply: readonly [code: number, body: string];
let server: Awaited<ReturnType<typeof serve>>;
let client: KubeClient;

beforeAll(async () => {
  server = await serve((_, response) => {
    response.writeHead(reply[0], { warning: `299 - "${WORDS}"`, 'content-type': `application/json; a=${WORDS}` });
    response.end(reply[1]);
  });
  const kubeconfig = {
    clusters: [{ name: 'c', cluster: { server: server.url } }],
    contexts: [{ name: 'c', context: { cluster: 'c' } }],
  };
  client = new KubeClient(connectionFromUntrusted(Buffer.from(JSON.stringify(kubeconfig)), 'a Secret'));
});

afterAll(async () => {
  await client.close();
  await server.stop();
});

async function relayed(path: string): Promise<string> {
  const answer = await client.relay({ method: 'GET', path, headers: {} }, new AbortController().signal);
  return `${answer.status} ${JSON.stringify(answer.headers)} ${await readBody(answer, 'read')}`;
}

async function watched(): Promise<void> {
  for await (const event of client.watch(SECRETS, { resourceVersion: '1', timeoutSeconds: 5 }))
    expect(event).toBeNull();
}

it.each<[string, number, string]>([
  ['text', 404, WORDS],
  ['a redirect', 302, `<a href="${WORDS}">${WORDS}</a>`],
  ['a refused login', 401, WORDS],
  ['a Status', 403, status(WORDS)],
  ['a page', 200, `<html>${WORDS}</html>\n`],
  ['JSON of no kind', 200, `{"token": "${WORDS}"}\n`],
  ['a failure that passes for a success', 200, `${status(WORDS)}\n`],
  ['an error event', 200, `{"type": "ERROR", "object": ${status(WORDS)}}\n`],
])('passes on nothing of %s, to Keelson or to helm', async (_, code, body) => {
  reply = [code, body];
  const errors = await Promise.all([client.list(SECRETS), watched()].map((call) => call.catch((error) => error)));
  expect(errors).toEqual([expect.any(Error), expect.any(Error)]);
  const forHelm = await Promise.all([OBJECT, `${OBJECT}?watch=true`].map((path) => relayed(path).catch(messageOf)));
  expect(JSON.stringify([errors, errors.map(messageOf), forHelm])).not.toContain(WORDS);
});

it.each<[number, string, string]>([
  [
    403,
    `User "${WORDS}" cannot update resource "secrets"`,
    'Forbidden: the user cannot update resources of that kind.',
  ],
  [422, `Secret "${WORDS}" is invalid: type: field is immutable`, '"app" is invalid: a field is immutable.'],
  [409, WORDS, 'Conflict.'],
])('puts the cause of a %i into words of its own', async (code, message, said) => {
  reply = [code, status(message)];
  await expect(client.replace(SECRETS, { metadata: { namespace: 'team', name: 'app' } })).rejects.toMatchObject({
    status: code,
    serverMessage: expect.stringContaining(said),
  });
});

it('gives helm the objects, and the reasons that it acts on', async () => {
  reply = [200, '{"kind":"Secret","data":{"a":"b"}}'];
  expect(await relayed(OBJECT)).toBe(`200 {"content-type":"application/json"} ${reply[1]}`);
  reply = [409, status(WORDS, 'AlreadyExists')];
  expect(await relayed(OBJECT)).toMatch(/^409 .*"reason":"AlreadyExists"/);
});

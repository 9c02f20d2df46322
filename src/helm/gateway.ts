import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../common/errors.js';
import { inScratchFolder } from '../common/io/private-folder.js';
import { listen } from '../common/io/socket.js';
import { NotTrustedError } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { RelayedAnswer } from '../kube/dry-run-relay.js';
import type { Answer } from '../kube/transport/exchange.js';
import { statusAnswer } from './answers.js';
import type { ReleaseId } from './revision-ref.js';

const REQUEST_HEADERS = ['accept', 'content-type', 'user-agent'];
const RESPONSE_HEADERS = ['content-type', 'retry-after', 'warning'];
const HELM_MANAGER = 'helm';

export interface Gateway {
  /** Whoever knows this URL acts with the client's rights until the gateway closes. */
  readonly url: string;
  /** A scratch folder for this run of helm. Its file `kubeconfig` leads to the gateway. */
  readonly folder: string;
}

export interface HelmRequest {
  readonly method: string;
  /** The path includes the query. */
  readonly path: string;
  readonly headers: IncomingMessage['headers'];
  readonly body: Buffer;
}

export type HelmAnswer = Answer | RelayedAnswer;

/** Answers one of helm's requests. `disconnected` aborts when helm no longer listens. */
export type Relay<A = Answer> = (request: HelmRequest, disconnected: AbortSignal) => Promise<A>;

export interface GatewayScope extends ReleaseId {
  readonly targetNamespace: string;
}

/** Passes helm's requests on to the API server. helm has no flag for its field manager, so that is changed here. */
export function relayTo(client: KubeClient, manager = HELM_MANAGER): Relay {
  return (request, signal) => {
    const path = request.path.replace(/(?<=[?&]fieldManager=)helm(?=&|$)/, encodeURIComponent(manager));
    // A write that names no manager, as those to storage do, is attributed to the user agent.
    const headers = { ...request.headers, ...(manager !== HELM_MANAGER && { 'user-agent': manager }) };
    return client.relay({ ...request, path, headers }, signal);
  };
}

/**
 * Takes helm's requests on loopback while `run` lasts, and answers them with `answerTo`. So helm holds no credentials,
 * and a helm that outlives Keelson, or its Lease, can write nothing more. helm has one namespace for a release and its
 * storage, where an owner may have two, so storage requests are redirected here.
 */
export async function withGateway<T>(
  parentFolder: string,
  scope: GatewayScope,
  answerTo: Relay<HelmAnswer>,
  run: (gateway: Gateway) => Promise<T>,
): Promise<T> {
  const prefix = `/${randomBytes(24).toString('hex')}`;
  const relay = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { method = 'GET', url = '' } = request;
    if (!url.startsWith(`${prefix}/`)) return void response.writeHead(404).end();
    const disconnected = new AbortController();
    response.on('close', () => response.writableFinished || disconnected.abort());
    const body = await buffer(request);
    const path = redirected(url.slice(prefix.length), method, body, scope);
    const answer = await answerTo(
      { method, path, body, headers: pick(request.headers, REQUEST_HEADERS) },
      disconnected.signal,
    );
    // helm's cache lasts for one run, so writing schemas to it would be wasted.
    response.writeHead(answer.status, { ...pick(answer.headers, RESPONSE_HEADERS), 'cache-control': 'no-store' });
    if (!('discard' in answer)) return void response.end(answer.body);
    response.flushHeaders();
    await pipeline(answer.body, response).finally(() => answer.discard());
  };
  const server = createServer((request, response) => {
    relay(request, response).catch((error: unknown) => {
      if (response.headersSent) return void response.destroy();
      const answer = statusAnswer(error instanceof NotTrustedError ? 403 : 502, undefined, messageOf(error));
      response.writeHead(answer.status, answer.headers).end(answer.body);
    });
  });
  // Go does not repeat a write on a connection that was closed just as it was reused.
  server.keepAliveTimeout = 0;
  const { port, close } = await listen(server, '127.0.0.1', 0, 'helm needs a port on loopback to reach the cluster.');
  const url = `http://127.0.0.1:${port}${prefix}`;
  return inScratchFolder(parentFolder, async (folder) => {
    await writeFile(join(folder, 'kubeconfig'), kubeconfigFor(url), { mode: 0o600 });
    return run({ url, folder });
  }).finally(close);
}

function pick(headers: IncomingMessage['headers'], names: readonly string[]): IncomingMessage['headers'] {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => names.includes(name)));
}

/** Returns a request's path, in the namespace that stores the release if it is a request to Helm's storage. */
function redirected(path: string, method: string, body: Buffer, scope: GatewayScope): string {
  const { name, namespace, targetNamespace } = scope;
  const [, from, plural, rest = ''] = /^\/api\/v1\/namespaces\/([^/]+)\/(secrets|configmaps)(.*)$/.exec(path) ?? [];
  if (namespace === targetNamespace || from !== targetNamespace) return path;
  const record = `sh.helm.release.v1.${name}.v`;
  const selector = new URLSearchParams(rest.split('?')[1]).get('labelSelector')?.split(',') ?? [];
  // The body may be JSON or protobuf; both hold these strings as they are. `H4sI` starts gzip in base64.
  const isStorage =
    rest.startsWith(`/${record}`) ||
    selector.includes('owner=helm') ||
    (method === 'POST' && body.includes(record) && body.includes(plural === 'secrets' ? 'helm.sh/release.v1' : 'H4sI'));
  return isStorage ? `/api/v1/namespaces/${namespace}/${plural}${rest}` : path;
}

function kubeconfigFor(server: string): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'keelson',
    clusters: [{ name: 'keelson', cluster: { server } }],
    contexts: [{ name: 'keelson', context: { cluster: 'keelson' } }],
  });
}

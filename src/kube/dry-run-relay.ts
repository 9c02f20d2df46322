import { backOff, type RetryOptions, retry } from '../common/async.js';
import { KeelsonError } from '../common/errors.js';
import { stringifyJson } from '../common/json-text.js';
import { ConnectionError } from './api-error.js';
import type { KubeClient, WholeAnswer } from './client.js';
import { describesApi, isPlainPath, JSON_TYPE, parseApiPath } from './resource.js';

const READ_OPTIONS = ['labelSelector', 'fieldSelector', 'limit', 'continue', 'resourceVersion', 'hash', 'timeout'];
const WRITE_OPTIONS = ['fieldManager', 'fieldValidation', 'force', 'timeout'];
const DRY_DELETE = { apiVersion: 'v1', kind: 'DeleteOptions', propagationPolicy: 'Background', dryRun: ['All'] };
/** All that is sent is safe to repeat, and many requests at once can meet the server's limits. */
const RETRIES: RetryOptions<WholeAnswer> = {
  attempts: 5,
  waitMs: (attempt) => backOff(attempt, { first: 200, most: 1000 }),
  on: (error) =>
    error instanceof ConnectionError && (error.failure === 'unreachable' || error.failure === 'interrupted'),
  until: ({ status }) => status !== 429,
};

export interface RelayedRequest {
  readonly method: string;
  /** The path has no query. */
  readonly path: string;
  readonly query: Readonly<Record<string, string>>;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body?: Buffer | string;
}

export interface RelayedAnswer {
  readonly status: number;
  readonly headers: RelayedRequest['headers'];
  readonly body: Buffer | string;
}

/**
 * Sends another program's requests so that they change nothing. It passes on only plain reads, and writes to one
 * object, each of which it makes a dry run. The client is out of reach of whoever holds this.
 */
export class DryRunRelay {
  readonly #client: KubeClient;

  constructor(client: KubeClient) {
    this.#client = client;
  }

  async send(request: RelayedRequest, signal: AbortSignal): Promise<RelayedAnswer> {
    const { method, path, query } = request;
    if (!isUnderstood(request))
      throw new KeelsonError(`A dry run cannot vouch for the request ${method} ${path}, so it was not sent.`);
    const options = new URLSearchParams(method === 'GET' ? query : { ...query, dryRun: 'All' }).toString();
    const sent = { ...request, path: options ? `${path}?${options}` : path };
    // The server reads the options of a DELETE that has a body from the body alone.
    const deletion = { headers: { ...request.headers, 'content-type': JSON_TYPE }, body: stringifyJson(DRY_DELETE) };
    return retry(RETRIES, () => this.#client.relayWhole(method === 'DELETE' ? { ...sent, ...deletion } : sent, signal));
  }
}

function isUnderstood({ method, path, query }: RelayedRequest): boolean {
  const known = method === 'GET' ? READ_OPTIONS : WRITE_OPTIONS;
  if (!isPlainPath(path) || Object.keys(query).some((name) => !known.includes(name))) return false;
  const address = parseApiPath(path);
  if (method === 'GET') return address !== undefined || describesApi(path);
  if (!address) return false;
  return address.name === undefined ? method === 'POST' : ['PUT', 'PATCH', 'DELETE'].includes(method);
}

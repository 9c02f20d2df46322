import { createHash, randomUUID } from 'node:crypto';
import { appendFile, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { type Dispatcher, request } from 'undici';
import { KeelsonError, messageOf } from '../util/errors.js';
import { parseAddress, shown } from './address.js';
import type { Tls } from './chart-request.js';
import { dispatcherFor } from './dispatcher.js';
import { type Fetching, formatSize, SourceError } from './fetching.js';

const MAX_REDIRECTS = 10;
const CONNECT_TIMEOUT_MS = 10_000;
const SMALL_BODY_BYTES = 1 << 20;
export const HTTP = ['https', 'http'];

export interface GetOptions {
  readonly maxBytes: number;
  /** Sent only to the origin of the first URL, whatever it redirects to. */
  readonly authorization?: string;
  readonly accept?: string;
  readonly tls?: Tls;
}

export interface Answer {
  /** The one that answered, after redirects. */
  readonly url: URL;
  readonly status: number;
  readonly headers: Dispatcher.ResponseData['headers'];
  /** Empty unless the status is 200, so that no message can quote what some other service said. */
  readonly body: Buffer;
}

export async function get(first: URL, options: GetOptions, fetching: Fetching): Promise<Answer> {
  let url = first;
  try {
    for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
      const authorization = url.origin === first.origin ? options.authorization : undefined;
      const answer = await getOnce(url, { ...options, authorization }, fetching);
      const { location } = answer.headers;
      if (answer.status < 300 || answer.status > 399 || typeof location !== 'string') return answer;
      url = parseAddress(location, HTTP, url);
    }
    throw new KeelsonError('it redirects without end');
  } catch (error) {
    throw new SourceError(`GET ${shown(first)} failed: ${messageOf(error)}. Check the URL and the server.`);
  }
}

export function bodyOf({ url, status, body }: Answer): Buffer {
  if (status === 200) return body;
  const advice = status === 401 || status === 403 ? 'Check the credentials.' : 'Check the URL and the server.';
  throw new SourceError(`GET ${shown(url)} was answered with status ${status}. ${advice}`);
}

export function digestOfBytes(bytes: Buffer, algorithm = 'sha256'): string {
  return `${algorithm}:${createHash(algorithm).update(bytes).digest('hex')}`;
}

export function verified(bytes: Buffer, digest: string, what: string): Buffer {
  const algorithm = /^(sha256|sha384|sha512):/.exec(digest)?.[1];
  if (!algorithm) throw new KeelsonError(`The digest of ${what} cannot be checked. Use sha256, sha384 or sha512.`);
  if (digestOfBytes(bytes, algorithm) === digest) return bytes;
  throw new KeelsonError(`The content of ${what} does not match its digest ${digest}. Publish it again.`);
}

async function getOnce(url: URL, options: GetOptions, fetching: Fetching): Promise<Answer> {
  const { env, signal } = fetching;
  // The download before this one is done with, and this server may be slow.
  fetching.largeDownload.endTurn();
  const { authorization, accept, maxBytes, tls = {} } = options;
  const secure = {
    ca: tls.ca ? [...rootCertificates, tls.ca] : undefined,
    cert: tls.cert,
    key: tls.key,
    rejectUnauthorized: !tls.skipVerify,
  };
  const { dispatcher } = dispatcherFor(url, { env, tls: secure, timeoutMs: CONNECT_TIMEOUT_MS, signal });
  try {
    const headers = { authorization, accept, 'user-agent': 'keelson' };
    const response = await request(`${url.origin}${url.pathname}${url.search}`, { dispatcher, signal, headers });
    response.body.on('error', () => undefined);
    const body = response.statusCode === 200 ? await readBody(response.body, maxBytes, fetching) : Buffer.alloc(0);
    return { url, status: response.statusCode, headers: response.headers, body };
  } finally {
    await dispatcher.destroy();
  }
}

/** A large body goes to disk first, so that a slow server holds neither memory nor another download's turn. */
async function readBody(body: AsyncIterable<Buffer>, maxBytes: number, fetching: Fetching): Promise<Buffer> {
  const file = join(fetching.scratch, `download-${randomUUID()}`);
  const parts: Buffer[] = [];
  let [size, written] = [0, 0];
  for await (const part of body) {
    size += part.length;
    if (size > maxBytes) throw new KeelsonError(`it is larger than ${formatSize(maxBytes)}`);
    parts.push(part);
    if (size - written <= SMALL_BODY_BYTES) continue;
    await appendFile(file, Buffer.concat(parts.splice(0)));
    written = size;
  }
  if (written === 0) return Buffer.concat(parts);
  await appendFile(file, Buffer.concat(parts));
  await fetching.largeDownload.takeTurn();
  return readFile(file).finally(() => rm(file));
}

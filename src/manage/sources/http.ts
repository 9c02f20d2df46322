import { randomUUID } from 'node:crypto';
import { appendFile, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { type HttpAnswer, limited, send } from '../../common/io/http-client.js';
import { NetworkError } from '../../common/io/socket.js';
import { digestOfBytes } from '../../common/json-text.js';
import { parseUrl, withoutCredentials } from '../../common/url.js';
import type { Tls } from './chart-request.js';
import { type FetchContext, formatSize, SourceError } from './fetching.js';

const SMALL_BODY_BYTES = 1 << 20;
export const HTTP = ['https', 'http'];

interface DownloadOptions {
  readonly maxBytes: number;
  /** Sent only to the origin of the first URL, whatever it redirects to. */
  readonly authorization?: string;
  readonly accept?: string;
  readonly tls?: Tls;
}

/** Downloads a URL. The body is empty unless the status is 200, so that no message can quote some other service. */
export async function get(url: URL, options: DownloadOptions, fetching: FetchContext): Promise<HttpAnswer> {
  const { authorization, accept, maxBytes, tls = {} } = options;
  // The download before this one is done with, and this server may be slow.
  fetching.largeDownload.release();
  try {
    return await send(url, {
      authorization,
      headers: { accept },
      env: fetching.env,
      signal: fetching.signal,
      tls: {
        ca: tls.ca ? [...rootCertificates, tls.ca] : undefined,
        cert: tls.cert,
        key: tls.key,
        rejectUnauthorized: !tls.skipVerify,
      },
      follow: (location, answer) => parseUrl(location, HTTP, answer.url),
      read: async (body, status) => (status === 200 ? readBody(body, maxBytes, fetching) : Buffer.alloc(0)),
    });
  } catch (error) {
    const proxy = error instanceof NetworkError && error.failure !== 'interrupted' && error.proxy;
    const cause = messageOf(error) + (proxy ? ` (through the proxy ${proxy})` : '');
    throw new SourceError(`GET ${withoutCredentials(url)} failed: ${cause}. Check the URL and the server.`);
  }
}

/** Gives the body of a successful answer, and throws for any other. */
export function bodyOf({ url, status, body }: HttpAnswer): Buffer {
  if (status === 200) return body;
  const advice = status === 401 || status === 403 ? 'Check the credentials.' : 'Check the URL and the server.';
  throw new SourceError(`GET ${withoutCredentials(url)} was answered with status ${status}. ${advice}`);
}

/** Gives the bytes back if they match the digest, and throws if they do not. */
export function verified(bytes: Buffer, digest: string, what: string): Buffer {
  const algorithm = /^(sha256|sha384|sha512):/.exec(digest)?.[1];
  if (!algorithm) throw new KeelsonError(`The digest of ${what} cannot be checked. Use sha256, sha384 or sha512.`);
  if (digestOfBytes(bytes, algorithm) === digest) return bytes;
  throw new KeelsonError(`The content of ${what} does not match its digest ${digest}. Publish it again.`);
}

/** A large body goes to disk first, so that a slow server holds neither memory nor a slot for large downloads. */
async function readBody(body: AsyncIterable<Buffer>, maxBytes: number, fetching: FetchContext): Promise<Buffer> {
  const file = join(fetching.scratch, `download-${randomUUID()}`);
  const parts: Buffer[] = [];
  let [size, written] = [0, 0];
  for await (const part of limited(body, maxBytes, `it is larger than ${formatSize(maxBytes)}`)) {
    size += part.length;
    parts.push(part);
    if (size - written <= SMALL_BODY_BYTES) continue;
    await appendFile(file, Buffer.concat(parts.splice(0)));
    written = size;
  }
  if (written === 0) return Buffer.concat(parts);
  await appendFile(file, Buffer.concat(parts));
  await fetching.largeDownload.acquire();
  return readFile(file).finally(() => rm(file));
}

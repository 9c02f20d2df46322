import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { promisify } from 'node:util';
import type { Signals } from '../../common/async.js';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { retryAfterOf } from '../../common/io/http-client.js';
import { isObject, type Json } from '../../common/json.js';
import { tryParseJson } from '../../common/json-text.js';
import { AnswerTooLargeError, type ApiError, ConnectionError, errorFromStatus } from '../api-error.js';

/** Below the idle limits of common load balancers, so that a write seldom meets a socket that is being closed. */
export const IDLE_SOCKET_MS = 25_000;
const NEWLINE = 10;

export interface Exchange {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: string | Buffer;
  /** Completes "Could not ...". */
  readonly action: string;
  readonly signals: Signals;
  /** Makes this a watch, whose body may be silent for this long. */
  readonly quietMs?: number;
  /** An answer beyond this size, compressed or not, is given up with an `AnswerTooLargeError`. */
  readonly maxBytes?: number;
  readonly dryRun?: boolean;
  /** Returns a refusal as an answer and does not throw, for a caller that passes it on. */
  readonly verbatim?: boolean;
  /** What to give for a 404. An error is slow to make, and most checks before a write expect that answer. */
  readonly ifAbsent?: Json;
}

export interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Must be read to its end, or else discarded. */
  readonly body: AsyncIterable<Buffer>;
  discard(): void;
}

/** Returns an answer whose body has been read already. */
export function wholeAnswer(status: number, headers: IncomingHttpHeaders, bytes: Buffer): Answer {
  async function* body(): AsyncGenerator<Buffer> {
    yield bytes;
  }
  return { status, headers, body: body(), discard: () => undefined };
}

/** Reads a whole answer, and inflates it if it is compressed. */
export async function readBody(answer: Answer, action: string, maxBytes?: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let room = maxBytes ?? Number.POSITIVE_INFINITY;
  for await (const chunk of answer.body) {
    room -= chunk.length;
    if (room < 0) throw new AnswerTooLargeError(action);
    chunks.push(chunk);
  }
  const bytes = chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks);
  if (answer.headers['content-encoding'] !== 'gzip') return bytes;
  try {
    const { gunzip } = await import('node:zlib');
    return await promisify(gunzip)(bytes, { chunkSize: 1 << 18, maxOutputLength: maxBytes });
  } catch (error) {
    if (error instanceof RangeError) throw new AnswerTooLargeError(action);
    const problem = `Could not ${action}: the answer was damaged (${messageOf(error)}).`;
    throw new ConnectionError(problem, 'interrupted', 'Try again.');
  }
}

/** Yields an answer's lines. It splits bytes, not text, so no character is cut in two and a long line is scanned once. */
export async function* readLines(answer: Answer, action: string): AsyncGenerator<string> {
  let pending: Buffer[] = [];
  for await (const chunk of answer.body) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      const line = Buffer.concat([...pending, chunk.subarray(start, end)]).toString();
      pending = [];
      start = end + 1;
      if (line.trim() !== '') yield line;
    }
    if (start < chunk.length) pending.push(chunk.subarray(start));
  }
  if (pending.length > 0)
    throw new ConnectionError(`Could not ${action}: the stream ended inside an event.`, 'interrupted', 'Try again.');
}

/** Parses the body of a successful answer. The error never quotes the text, which may be a Secret. */
export function parseAnswer(text: string, action: string, server: string): Json {
  const value = tryParseJson(text);
  if (value !== undefined) return value;
  throw new KeelsonError(
    `Could not ${action}: the answer from ${server} is not JSON. Check that this is a Kubernetes API server, not a login page.`,
  );
}

/** Reads a refusal, and returns the error that describes it. */
export async function readError(answer: Answer, action: string): Promise<ApiError> {
  const text = (await readBody(answer, action)).toString();
  const retryAfterMs = retryAfterOf(answer.headers['retry-after']);
  const status = tryParseJson(text);
  if (isObject(status) && status.message)
    return errorFromStatus(action, { ...status, code: answer.status }, retryAfterMs);
  // Proxies and the aggregation layer answer in plain text or HTML.
  const message = text
    .slice(0, 2000)
    .replace(/<[^>]*>/g, ' ')
    .replace(/\s+/g, ' ')
    .trim()
    .slice(0, 200);
  return errorFromStatus(action, { code: answer.status, message }, retryAfterMs);
}

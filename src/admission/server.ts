// @peculiar/x509 needs this polyfill loaded first.
import 'reflect-metadata';
import { KeyObject, randomBytes, timingSafeEqual, webcrypto } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { isIP } from 'node:net';
import type { SecureContextOptions } from 'node:tls';
import * as x509 from '@peculiar/x509';
import { unlessAborted } from '../common/async.js';
import { KeelsonError, messageOf } from '../common/errors.js';
import { type ListenAddress, type Listener, listen } from '../common/io/socket.js';
import { isObject, type JsonObject, objectAt, stringAt, stringsAt } from '../common/json.js';
import { tryParseJson } from '../common/json-text.js';
import type { Logger } from '../common/logger.js';
import { describeRef, refOf } from '../common/object.js';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 7300;
const SERVER_DAYS = 30;
/** A review holds two objects, and the API server takes 3 MiB of each. */
const MAX_BODY_BYTES = 8 * 2 ** 20;
/** Longer than the API server keeps a connection idle. One closed as it is reused would let a write pass unseen. */
const KEEP_ALIVE_MS = 120_000;
const REVIEW_TYPE = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' };

/** The `request` of an AdmissionReview. */
export interface AdmissionRequest {
  readonly uid: string;
  readonly operation: string;
  readonly group: string;
  readonly plural: string;
  readonly subresource?: string;
  readonly user: string;
  readonly groups: readonly string[];
  readonly dryRun: boolean;
  /** Absent for a deletion. */
  readonly object?: JsonObject;
  /** Absent for a creation. A collection is deleted object by object, and only this names each. */
  readonly oldObject?: JsonObject;
  /** The CreateOptions, UpdateOptions or DeleteOptions. */
  readonly options: JsonObject;
}

/** A write that is neither warned of nor refused has no message. */
export interface AdmissionAnswer {
  readonly allowed: boolean;
  readonly message?: string;
  /** True if a refusal is also sent as a warning, for a client that would not print it. */
  readonly alsoWarns?: boolean;
  /** True for the answer to another watcher's probe, which is no verdict on a write. */
  readonly isProbe?: boolean;
}

export type ReviewResult = 'allowed' | 'warned' | 'denied' | 'failed_open';

export interface ReviewServerOptions {
  readonly listen: ListenAddress;
  /** The name or address by which the API server calls. */
  readonly host: string;
  readonly deadlineMs: number;
  readonly renewMs: number;
  readonly log: Logger;
  readonly now: () => number;
  /** Returns undefined if it cannot judge now. `signal` aborts once the answer would come too late. */
  review(request: AdmissionRequest, signal: AbortSignal): Promise<AdmissionAnswer | undefined>;
  onReviewed(result: ReviewResult, seconds: number): void;
}

export interface ReviewServer extends Listener {
  /** The path is random, and only the registration names it. So whoever can merely reach the port gets no review. */
  readonly path: string;
  readonly authorityPem: string;
}

/** Answers AdmissionReviews over HTTPS, and allows whatever it cannot judge in time. */
export async function serveReviews(options: ReviewServerOptions): Promise<ReviewServer> {
  const { listen: address, host, log } = options;
  const authority = await createAuthority(options.now);
  const path = `/${randomBytes(16).toString('hex')}`;
  const server = createServer(await authority.issue(host), (request, response) => {
    if (request.method !== 'POST' || !isSamePath(request.url?.split('?')[0] ?? '', path)) return refuse(response, 404);
    respond(options, request, response).catch(() => response.destroy());
  });
  server.keepAliveTimeout = KEEP_ALIVE_MS;
  const listener = await listen(server, address.host, address.port, 'Choose another address with --admission-listen.');
  const renewal = setInterval(() => {
    authority
      .issue(host)
      .then((certificate) => server.setSecureContext(certificate))
      .catch((error: unknown) => log.warn({}, `Could not renew the webhook's certificate: ${messageOf(error)}`));
  }, options.renewMs);
  return {
    port: listener.port,
    path,
    authorityPem: authority.pem,
    close() {
      clearInterval(renewal);
      listener.close();
    },
  };
}

async function respond(options: ReviewServerOptions, incoming: IncomingMessage, reply: ServerResponse): Promise<void> {
  const started = performance.now();
  const late = new AbortController();
  const giveUp = (): void => late.abort(new KeelsonError('The verdict took too long.'));
  const deadline = setTimeout(giveUp, options.deadlineMs);
  reply.once('close', () => reply.writableEnded || giveUp());
  let request: AdmissionRequest | undefined;
  let answer: AdmissionAnswer | undefined;
  try {
    request = await unlessAborted(readReview(incoming), [late.signal]);
    answer = request && (await unlessAborted(options.review(request, late.signal), [late.signal]));
  } catch (error) {
    const subject = request?.oldObject ?? request?.object;
    const object = subject && describeRef(refOf(subject));
    options.log.warn({ resource: request?.plural, object }, `A write was let through unjudged. ${messageOf(error)}`);
  }
  clearTimeout(deadline);
  if (request) {
    const { allowed, message } = answer ?? { allowed: true };
    const outcome = allowed
      ? { warnings: message ? [message] : undefined }
      : { status: { code: 403, reason: 'Forbidden', message }, warnings: answer?.alsoWarns ? [message] : undefined };
    const review = { ...REVIEW_TYPE, response: { uid: request.uid, allowed, ...outcome } };
    reply.setHeader('content-type', 'application/json').end(JSON.stringify(review));
  } else refuse(reply, 400);
  options.onReviewed(resultOf(answer), (performance.now() - started) / 1000);
}

/** Returns the request of an AdmissionReview, or undefined if the body is not one. */
async function readReview(incoming: IncomingMessage): Promise<AdmissionRequest | undefined> {
  const parts: Buffer[] = [];
  let size = 0;
  incoming.on('data', (part: Buffer) => {
    size += part.length;
    if (size <= MAX_BODY_BYTES) parts.push(part);
  });
  await once(incoming, 'end');
  if (size > MAX_BODY_BYTES) throw new KeelsonError(`Its review has ${size} bytes, and ${MAX_BODY_BYTES} are read.`);
  const review = tryParseJson(Buffer.concat(parts));
  // The parser's own message quotes the text, which may be a Secret's.
  if (review === undefined) throw new KeelsonError('Its review is not JSON.');
  const request = objectAt(review, 'request');
  const [uid, operation] = [stringAt(request, 'uid'), stringAt(request, 'operation')];
  if (!uid || !operation) return undefined;
  const { object, oldObject } = request;
  return {
    uid,
    operation,
    group: stringAt(request, 'resource', 'group') ?? '',
    plural: stringAt(request, 'resource', 'resource') ?? '',
    subresource: stringAt(request, 'subResource') || undefined,
    user: stringAt(request, 'userInfo', 'username') ?? '',
    groups: stringsAt(request, 'userInfo', 'groups'),
    dryRun: request.dryRun === true,
    object: isObject(object) ? object : undefined,
    oldObject: isObject(oldObject) ? oldObject : undefined,
    options: objectAt(request, 'options'),
  };
}

function resultOf(answer: AdmissionAnswer | undefined): ReviewResult {
  if (!answer) return 'failed_open';
  if (answer.isProbe) return 'allowed';
  if (!answer.allowed) return 'denied';
  return answer.message ? 'warned' : 'allowed';
}

/** The API server lets a write pass if its webhook answers with an error. */
function refuse(response: ServerResponse, status: number): void {
  response.writeHead(status, { connection: 'close' }).end();
}

function isSamePath(given: string, secret: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(secret)];
  return a.length === b.length && timingSafeEqual(a, b);
}

/**
 * Makes a certificate authority, whose `issue` returns a new key and its certificate for one host. The authority's key
 * cannot be exported and ends with the process, so it outlasts every renewal, and a renewal needs no request.
 */
async function createAuthority(
  now: () => number,
): Promise<{ pem: string; issue(host: string): Promise<SecureContextOptions> }> {
  // The API server's clock may be behind.
  const validFor = (days: number): { notBefore: Date; notAfter: Date } => ({
    notBefore: new Date(now() - DAY_MS),
    notAfter: new Date(now() + days * DAY_MS),
  });
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, false, ['sign', 'verify']);
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: ['Keelson admission authority'] }],
    keys,
    signingAlgorithm: ALGORITHM,
    ...validFor(AUTHORITY_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  return {
    pem: `${root.toString('pem')}\n`,
    async issue(host) {
      const { publicKey, privateKey } = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
      const certificate = await x509.X509CertificateGenerator.create({
        subject: [{ CN: ['Keelson admission'] }],
        issuer: root.subjectName,
        publicKey,
        signingKey: keys.privateKey,
        signingAlgorithm: ALGORITHM,
        ...validFor(SERVER_DAYS),
        extensions: [
          new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
          new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? 'ip' : 'dns', value: host }]),
        ],
      });
      const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
      return { cert: `${certificate.toString('pem')}\n`, key };
    },
  };
}

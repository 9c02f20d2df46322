import { once } from 'node:events';
import { type IncomingMessage, type OutgoingHttpHeaders, request } from 'node:http';
import type { Socket } from 'node:net';
import { onAbort } from '../../../util/abort.js';
import { KeelsonError, messageOf } from '../../../util/errors.js';
import { ConnectionError } from '../../api-error.js';
import type { Environment } from '../../connection.js';
import { isUntrusted } from '../../dial.js';
import { isLoopback, proxyFromEnvironment } from '../../proxy-choice.js';
import { openSocket } from '../../socket.js';

const CONNECT_TIMEOUT_MS = 5000;
const ANSWER_TIMEOUT_MS = 30_000;
const MAX_ANSWER_MIB = 1;
const MAX_REDIRECTS = 10;

export interface IssuerAccess {
  /** PEM. When absent, the roots that Node trusts are used. */
  readonly authority?: string;
  readonly env: Environment;
  readonly signal: AbortSignal;
}

export interface Form {
  readonly fields: Readonly<Record<string, string>>;
  readonly authorization?: string;
}

export interface IssuerAnswer {
  readonly status: number;
  readonly location?: string;
  readonly text: string;
}

/** A GET, or with `form` a POST, which follows a redirect only within its server. */
export async function askIssuer(address: string, access: IssuerAccess, form?: Form): Promise<IssuerAnswer> {
  let url = secureUrl(address);
  for (let hop = 0; ; hop++) {
    const answer = await askOnce(url, access, form);
    const redirects = form ? [307, 308] : [301, 302, 303, 307, 308];
    if (!answer.location || !redirects.includes(answer.status) || hop === MAX_REDIRECTS) return answer;
    const next = secureUrl(answer.location, url);
    if (form && next.origin !== url.origin) return answer;
    url = next;
  }
}

function secureUrl(address: string, base?: URL): URL {
  const url = URL.canParse(address, base?.href) ? new URL(address, base) : undefined;
  if (url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url))) return url;
  throw new KeelsonError('The issuer and the addresses that it gives must be https:// URLs. Check idp-issuer-url.');
}

async function askOnce(url: URL, access: IssuerAccess, form: Form | undefined): Promise<IssuerAnswer> {
  const socket = await connect(url, access);
  const body = form && new URLSearchParams(form.fields).toString();
  const headers: OutgoingHttpHeaders = {
    host: url.host,
    accept: 'application/json',
    'user-agent': 'keelson',
    ...(form && { 'content-type': 'application/x-www-form-urlencoded' }),
    ...(form?.authorization && { authorization: form.authorization }),
  };
  const path = url.pathname + url.search;
  const outgoing = request({ createConnection: () => socket, method: form ? 'POST' : 'GET', path, headers });
  const giveUp = (): void => void outgoing.destroy(new Error(`no answer in ${ANSWER_TIMEOUT_MS / 1000} s`));
  const timer = setTimeout(giveUp, ANSWER_TIMEOUT_MS);
  // The answer to a POST may hold the only copy of the next refresh token, so it is awaited even on the way out.
  const stopListening = onAbort([form ? undefined : access.signal], giveUp);
  try {
    const [incoming] = await once(outgoing.on('error', () => undefined).end(body), 'response');
    return await answerOf(incoming);
  } catch (error) {
    throw new ConnectionError(
      `The issuer at ${url.origin} gave no usable answer (${messageOf(error).trim()}). Try again later.`,
      'unreachable',
    );
  } finally {
    clearTimeout(timer);
    stopListening();
    socket.destroy();
  }
}

async function answerOf(incoming: IncomingMessage): Promise<IssuerAnswer> {
  let text = '';
  for await (const part of incoming.setEncoding('utf8')) {
    text += part;
    if (text.length > MAX_ANSWER_MIB << 20) throw new Error(`more than ${MAX_ANSWER_MIB} MiB`);
  }
  return { status: incoming.statusCode ?? 0, location: incoming.headers.location, text };
}

async function connect(server: URL, { authority, env, signal }: IssuerAccess): Promise<Socket> {
  const proxyUrl = proxyFromEnvironment(server, env);
  const proxy = proxyUrl === undefined ? undefined : new URL(proxyUrl);
  const tls = { ca: authority, allowPartialTrustChain: true };
  try {
    return await openSocket({ server, proxy, tls, proxyTls: tls }, CONNECT_TIMEOUT_MS, signal);
  } catch (error) {
    const code = error instanceof Error && 'code' in error ? String(error.code) : '';
    const where = `the issuer at ${server.origin}${proxy ? ` through the proxy ${proxy.host}` : ''}`;
    const cause = messageOf(error).trim() || code;
    throw isUntrusted(code)
      ? new ConnectionError(`Cannot verify ${where}: ${cause}. Check idp-certificate-authority.`, 'untrusted')
      : new ConnectionError(`Cannot reach ${where}: ${cause}. Check your network and idp-issuer-url.`, 'unreachable');
  }
}

// Asks an OIDC issuer for new tokens, as kubectl does. openid-client is too strict for this: it throws on answers that
// kubectl takes, such as an id_token from a clock that is behind, and by then the refresh token has been spent.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { type KeelsonError, LoginError, messageOf } from '../../common/errors.js';
import { type HttpAnswer, type HttpRequest, limited, send } from '../../common/io/http-client.js';
import { NetworkError } from '../../common/io/socket.js';
import { decodeText } from '../../common/io/text-file.js';
import { type Json, stringAt } from '../../common/json.js';
import { tryParseJson } from '../../common/json-text.js';
import { basicHeader, isLoopback } from '../../common/url.js';
import { ConnectionError } from '../api-error.js';
import type { OidcConfig, OidcLogin, OidcTokens } from '../connection.js';

const CONNECT_TIMEOUT_MS = 5000;
const ANSWER_TIMEOUT_MS = 30_000;
const MAX_ANSWER_MIB = 1;
/** After these two redirects, a POST is sent again as it was. */
const POST_REDIRECTS = [307, 308];
const REDIRECTS = [301, 302, 303, ...POST_REDIRECTS];

/** RFC 6749, section 5.2. Nothing else that an issuer says is shown, since some quote the token. */
const ADVICE = new Map([
  ['invalid_grant', 'The refresh-token has expired, was revoked or has been used. Log in again.'],
  ['invalid_client', 'Check client-id and client-secret.'],
  ['unauthorized_client', 'Check client-id and client-secret, and that the client may refresh tokens.'],
  ['unsupported_grant_type', 'It does not refresh tokens. Log in again.'],
  ['invalid_request', 'Log in again.'],
  ['invalid_scope', 'Log in again.'],
]);

const TOKEN_REQUEST: Partial<HttpRequest> = {
  headers: { 'content-type': 'application/x-www-form-urlencoded' },
  // The answer may hold the only copy of the next refresh token, so it is awaited even when the process is ending.
  finishesOnceSent: true,
  // The form holds the refresh token, which no other server may see.
  follow: (location, { status, url }) => {
    const next = POST_REDIRECTS.includes(status) ? secureUrl(location, url) : undefined;
    return next?.origin === url.origin ? next : undefined;
  },
};

/** The issuer refused to renew the tokens. */
export class RefusedError extends LoginError {}

/** Finds the token endpoint, and returns the function that spends a refresh token there. */
export async function discoverIssuer(
  { kubeconfig, env }: OidcLogin,
  config: OidcConfig,
  signal: AbortSignal,
): Promise<(refreshToken: string) => Promise<OidcTokens>> {
  const { issuer, clientId, clientSecret } = config;
  if (!issuer || !clientId) throw new LoginError(`It needs idp-issuer-url and client-id. Add them to ${kubeconfig}.`);
  const tls = { ca: await authorityOf(config, kubeconfig), allowPartialTrustChain: true };
  const access = { tls, proxyTls: tls, env, signal };
  const endpoint = await tokenEndpointOf(issuer, access);
  return async (refreshToken) => {
    const failures: HttpAnswer[] = [];
    for (const form of formsOf(refreshToken, clientId, clientSecret)) {
      const answer = await ask(endpoint, { ...access, ...TOKEN_REQUEST, ...form });
      const tokens = tokensIn(answer);
      if (tokens) return tokens;
      failures.push(answer);
    }
    throw errorOf(failures);
  };
}

async function tokenEndpointOf(issuer: string, access: HttpRequest): Promise<string> {
  const answer = await ask(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, {
    ...access,
    follow: (location, { status, url }) => (REDIRECTS.includes(status) ? secureUrl(location, url) : undefined),
  });
  if (isOutage(answer)) throw errorOf([answer]);
  const endpoint = answer.status === 200 && stringAt(bodyOf(answer), 'token_endpoint');
  if (endpoint) return endpoint;
  throw new LoginError(
    `The issuer has no discovery document with a token_endpoint (HTTP ${answer.status}). Check idp-issuer-url.`,
  );
}

/** Issuers differ in where they want the client's name and secret. kubectl tries both ways, in this order. */
function formsOf(refreshToken: string, clientId: string, clientSecret = ''): Partial<HttpRequest>[] {
  const grant = new URLSearchParams({ grant_type: 'refresh_token', refresh_token: refreshToken });
  const client = new URLSearchParams({ client_id: clientId, ...(clientSecret && { client_secret: clientSecret }) });
  const encoded = (text: string): string => new URLSearchParams({ '': text }).toString().slice(1);
  const authorization = basicHeader({ username: encoded(clientId), password: encoded(clientSecret) });
  return [{ body: `${grant}`, authorization }, { body: `${grant}&${client}` }];
}

async function ask(address: string, request: HttpRequest): Promise<HttpAnswer> {
  try {
    return await send(secureUrl(address), {
      ...request,
      headers: { accept: 'application/json', ...request.headers },
      connectTimeoutMs: CONNECT_TIMEOUT_MS,
      timeoutMs: ANSWER_TIMEOUT_MS,
      read: (body) => buffer(limited(body, MAX_ANSWER_MIB << 20, `more than ${MAX_ANSWER_MIB} MiB`)),
    });
  } catch (error) {
    throw error instanceof NetworkError ? connectionError(error) : error;
  }
}

function secureUrl(address: string, base?: URL): URL {
  const url = URL.canParse(address, base?.href) ? new URL(address, base) : undefined;
  if (url?.protocol === 'https:' || (url?.protocol === 'http:' && isLoopback(url))) return url;
  throw new LoginError('The issuer and the addresses that it gives must be https:// URLs. Check idp-issuer-url.');
}

function connectionError({ message, failure, origin, proxy }: NetworkError): ConnectionError {
  const where = `the issuer at ${origin}${proxy ? ` through the proxy ${proxy}` : ''}`;
  if (failure === 'untrusted')
    return new ConnectionError(`Cannot verify ${where}: ${message}.`, failure, 'Check idp-certificate-authority.');
  if (failure === 'unreachable')
    return new ConnectionError(`Cannot reach ${where}: ${message}.`, failure, 'Check your network and idp-issuer-url.');
  return unanswered(`The issuer at ${origin} gave no usable answer (${message}).`);
}

/** The failure is `unreachable`, since the request to the cluster, which waits for this token, has not left. */
function unanswered(problem: string): ConnectionError {
  return new ConnectionError(problem, 'unreachable', 'Try again later.');
}

function tokensIn(answer: HttpAnswer): OidcTokens | undefined {
  const body = bodyOf(answer);
  if (answer.status < 200 || answer.status > 299 || stringAt(body, 'error')) return undefined;
  const [idToken, refreshToken] = ['id_token', 'refresh_token'].map((key) => stringAt(body, key) || undefined);
  return { idToken, refreshToken };
}

function errorOf(failures: readonly HttpAnswer[]): KeelsonError {
  const outage = failures.find(isOutage);
  if (outage) return unanswered(`The issuer is busy or unwell (HTTP ${outage.status}).`);
  // One of the two forms may be refused for its form alone, so the most specific code counts.
  const codes = failures.map((answer) => stringAt(bodyOf(answer), 'error'));
  const [code = `HTTP ${failures.at(-1)?.status}`, advice = 'Log in again.'] =
    [...ADVICE].find(([known]) => codes.includes(known)) ?? [];
  return new RefusedError(`The issuer refused (${code}). ${advice}`);
}

function isOutage({ status }: HttpAnswer): boolean {
  return status === 429 || status >= 500;
}

/** Some issuers answer with a query string. */
function bodyOf({ body }: HttpAnswer): Json {
  return tryParseJson(body) ?? Object.fromEntries(new URLSearchParams(body.toString().trim()));
}

async function authorityOf(config: OidcConfig, kubeconfig: string): Promise<string | undefined> {
  const { authorityData, authorityFile } = config;
  if (authorityData) return checkedPem(Buffer.from(authorityData, 'base64').toString(), '-data');
  if (!authorityFile) return undefined;
  // Unlike its other paths, kubectl takes this one from the working directory.
  const path = existsSync(authorityFile) ? authorityFile : resolve(dirname(kubeconfig), authorityFile);
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new LoginError(`Cannot read idp-certificate-authority (${messageOf(error)}). Correct the path.`);
  });
  return checkedPem(decodeText(bytes, path), '');
}

function checkedPem(text: string, keySuffix: string): string {
  if (text.includes('-----BEGIN ')) return text;
  throw new LoginError(`idp-certificate-authority${keySuffix} holds no PEM certificate. Correct it.`);
}

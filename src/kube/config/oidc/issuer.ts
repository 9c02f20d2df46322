import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { decodeText } from '../../../files/text-file.js';
import { type Json, stringAt } from '../../../manifest/json.js';
import { parseJson } from '../../../manifest/json-text.js';
import { KeelsonError, messageOf } from '../../../util/errors.js';
import { ConnectionError } from '../../api-error.js';
import type { OidcConfig, OidcLogin, OidcTokens } from '../../connection.js';
import { askIssuer, type Form, type IssuerAccess, type IssuerAnswer } from './issuer-http.js';

/** RFC 6749, section 5.2. Nothing else that an issuer says is shown, since some quote the token. */
const ADVICE = new Map([
  ['invalid_grant', 'The refresh-token has expired, was revoked or has been used. Log in again.'],
  ['invalid_client', 'Check client-id and client-secret.'],
  ['unauthorized_client', 'Check client-id and client-secret, and that the client may refresh tokens.'],
  ['unsupported_grant_type', 'It does not refresh tokens. Log in again.'],
  ['invalid_request', 'Log in again.'],
  ['invalid_scope', 'Log in again.'],
]);

/** The issuer answered, and the answer was no. */
export class RefusedError extends KeelsonError {}

/** Finds the token endpoint, and gives the function that spends a refresh token there. */
export async function discoverIssuer(
  { kubeconfig, env }: OidcLogin,
  config: OidcConfig,
  signal: AbortSignal,
): Promise<(refreshToken: string) => Promise<OidcTokens>> {
  const { issuer, clientId, clientSecret } = config;
  if (!issuer || !clientId) throw new KeelsonError(`It needs idp-issuer-url and client-id. Add them to ${kubeconfig}.`);
  const access = { authority: await authorityOf(config, kubeconfig), env, signal };
  const endpoint = await tokenEndpointOf(issuer, access);
  return async (refreshToken) => {
    const failures: IssuerAnswer[] = [];
    for (const form of formsOf(refreshToken, clientId, clientSecret)) {
      const answer = await askIssuer(endpoint, access, form);
      const tokens = tokensIn(answer);
      if (tokens) return tokens;
      failures.push(answer);
    }
    throw errorOf(failures);
  };
}

async function tokenEndpointOf(issuer: string, access: IssuerAccess): Promise<string> {
  const answer = await askIssuer(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`, access);
  if (isOutage(answer)) throw errorOf([answer]);
  const endpoint = answer.status === 200 && stringAt(bodyOf(answer), 'token_endpoint');
  if (endpoint) return endpoint;
  throw new KeelsonError(
    `The issuer has no discovery document with a token_endpoint (HTTP ${answer.status}). Check idp-issuer-url.`,
  );
}

/** Issuers differ in where they want the client's name and secret. kubectl tries both ways, in this order. */
function formsOf(refreshToken: string, clientId: string, clientSecret = ''): Form[] {
  const fields = { grant_type: 'refresh_token', refresh_token: refreshToken };
  const login = [clientId, clientSecret].map((part) => new URLSearchParams({ '': part }).toString().slice(1));
  return [
    { fields, authorization: `Basic ${Buffer.from(login.join(':')).toString('base64')}` },
    { fields: { ...fields, client_id: clientId, ...(clientSecret && { client_secret: clientSecret }) } },
  ];
}

function tokensIn(answer: IssuerAnswer): OidcTokens | undefined {
  const body = bodyOf(answer);
  if (answer.status < 200 || answer.status > 299 || stringAt(body, 'error')) return undefined;
  return {
    idToken: stringAt(body, 'id_token') || undefined,
    refreshToken: stringAt(body, 'refresh_token') || undefined,
  };
}

function errorOf(failures: readonly IssuerAnswer[]): KeelsonError {
  const outage = failures.find(isOutage);
  if (outage)
    return new ConnectionError(`The issuer is busy or unwell (HTTP ${outage.status}). Try again later.`, 'unreachable');
  // One of the two forms may be refused for its form alone, so the most telling code counts.
  const codes = failures.map((answer) => stringAt(bodyOf(answer), 'error'));
  const [code = `HTTP ${failures.at(-1)?.status}`, advice = 'Log in again.'] =
    [...ADVICE].find(([known]) => codes.includes(known)) ?? [];
  return new RefusedError(`The issuer refused (${code}). ${advice}`);
}

function isOutage({ status }: IssuerAnswer): boolean {
  return status === 429 || status >= 500;
}

/** Some issuers answer with a query string. */
function bodyOf({ text }: IssuerAnswer): Json {
  try {
    return parseJson(text);
  } catch {
    return Object.fromEntries(new URLSearchParams(text.trim()));
  }
}

async function authorityOf(
  { authorityData, authorityFile }: OidcConfig,
  kubeconfig: string,
): Promise<string | undefined> {
  if (authorityData) return checkedPem(Buffer.from(authorityData, 'base64').toString(), '-data');
  if (!authorityFile) return undefined;
  // Unlike its other paths, kubectl takes this one from the working directory.
  const path = existsSync(authorityFile) ? authorityFile : resolve(dirname(kubeconfig), authorityFile);
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new KeelsonError(`Cannot read idp-certificate-authority (${messageOf(error)}). Correct the path.`);
  });
  return checkedPem(decodeText(bytes, path), '');
}

function checkedPem(text: string, keySuffix: string): string {
  if (text.includes('-----BEGIN ')) return text;
  throw new KeelsonError(`idp-certificate-authority${keySuffix} holds no PEM certificate. Correct it.`);
}

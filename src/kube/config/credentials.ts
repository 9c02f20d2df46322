import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { LoginError, messageOf } from '../../common/errors.js';
import { decodeText } from '../../common/io/text-file.js';
import { basicHeader } from '../../common/url.js';
import { type Connection, type Credential, expiryOfToken, type OidcLogin, usableUntil } from '../connection.js';

const TOKEN_FILE_REREAD_MS = 60_000;

/** A credential with the value of its Authorization header. */
type Authorized = Credential & { readonly authorization?: string };

/** Hands out the current credential. Parallel callers share one renewal. */
export class Credentials {
  #current: Authorized | undefined;
  #renewal: Promise<Authorized> | undefined;
  #lastToken: string | undefined;
  #refusedToken: string | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly closed: AbortSignal,
  ) {}

  async get(): Promise<Authorized> {
    if (this.#current && Date.now() < this.#current.expiresAt) return this.#current;
    this.#renewal ??= this.#load()
      .then((credential) => (this.#current = credential))
      .finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }

  /** Drops a credential that the server refused, and says whether asking again could give another. */
  reject(credential: Credential): boolean {
    // A late 401 for an old credential must not throw away its successor.
    if (this.#current === credential) {
      this.#current = undefined;
      this.#refusedToken = credential.token;
    }
    const type = this.connection.login?.type;
    return type === 'exec' || type === 'token-file' || type === 'oidc' || type === 'issued';
  }

  /** Says why the server may have refused `credential`, and what to do. */
  explainRefusal(credential: Authorized): string {
    const { login, server } = this.connection;
    if (!credential.authorization && !credential.certificate) {
      return server.startsWith('http:')
        ? 'Credentials are never sent over plain HTTP: use an https:// server.'
        : 'The context has no credentials. Log in, or choose another with --context.';
    }
    const expiry = expiryOf(credential);
    const cause =
      expiry && expiry < Date.now() ? `expired at ${new Date(expiry).toISOString()}` : 'has expired or is not valid';
    if (login?.type === 'oidc') {
      const advice = login.config.refreshToken
        ? 'Check that the cluster trusts its issuer and client-id, or log in again.'
        : 'The kubeconfig has no refresh-token, so log in again.';
      return `The OIDC id-token ${cause}. ${advice}`;
    }
    if (login?.type === 'issued')
      return `The token of the ServiceAccount ${login.account} ${cause}. Check that the cluster trusts its issuer and audience.`;
    if (login?.type === 'token-file') return `The token in ${login.path} ${cause}. Renew it.`;
    if (login?.type === 'exec') return `The credential from "${login.command}" ${cause}. Log in again.`;
    const what = login ? (login.type === 'token' ? 'token' : 'password') : 'client certificate';
    return `The ${what} ${cause}. Log in again, or get a new kubeconfig.`;
  }

  async #load(): Promise<Authorized> {
    const { login, clientCertificate: certificate, context } = this.connection;
    const credential = { certificate, ...(await this.#fetch()) };
    if (login?.type === 'basic') return { ...credential, authorization: basicHeader(login) };
    this.#lastToken = credential.token;
    const token = credential.token?.trim();
    if (token === undefined) return credential;
    if (/^[ -~]+$/.test(token)) return { ...credential, authorization: `Bearer ${token}` };
    throw new LoginError(
      `The token of context "${context}" holds a line break or a non-ASCII character. Copy it again.`,
    );
  }

  async #fetch(): Promise<Credential> {
    const { login } = this.connection;
    switch (login?.type) {
      case undefined:
      case 'basic':
        return { expiresAt: Number.POSITIVE_INFINITY };
      case 'token':
        return { token: login.token, expiresAt: Number.POSITIVE_INFINITY };
      case 'token-file':
        return readTokenFile(login.path, this.#lastToken ?? login.fallback);
      case 'oidc':
        return this.#idToken(login);
      case 'issued': {
        const token = await login.issue();
        return { token, expiresAt: usableUntil(token) };
      }
      case 'exec':
        return (await import('./exec-plugin.js')).runExecPlugin(login, this.connection, this.closed);
    }
  }

  async #idToken(login: OidcLogin): Promise<Credential> {
    const { idToken: token } = login.config;
    const refused = this.#refusedToken;
    // A server that is starting refuses good tokens too, so a refusal counts once.
    this.#refusedToken = undefined;
    if (token && !this.#lastToken && Date.now() < usableUntil(token)) return { token, expiresAt: usableUntil(token) };
    const { renewIdToken } = await import('./oidc.js');
    return renewIdToken(login, refused, this.closed);
  }
}

/** A file can be missing or empty for a moment while it rotates, and `fallback` serves meanwhile. */
function readTokenFile(path: string, fallback: string | undefined): Credential {
  let token = fallback;
  let problem = 'it is empty';
  try {
    token = decodeText(readFileSync(path), path).trim() || fallback;
  } catch (error) {
    problem = messageOf(error);
  }
  if (token) return { token, expiresAt: Date.now() + TOKEN_FILE_REREAD_MS };
  throw new LoginError(`Cannot read the token file ${path} (${problem}). Log in again, or correct tokenFile.`);
}

function expiryOf({ authorization, certificate }: Authorized): number | undefined {
  if (authorization) return expiryOfToken(authorization);
  try {
    return certificate && Date.parse(new X509Certificate(certificate.cert).validTo);
  } catch {
    return undefined;
  }
}

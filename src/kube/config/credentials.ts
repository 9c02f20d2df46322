import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { LoginError, messageOf } from '../../common/errors.js';
import { decodeText } from '../../common/io/text-file.js';
import { basicHeader } from '../../common/url.js';
import { type ClientCertificate, type Connection, expiryOfToken, type OidcLogin, usableUntil } from '../connection.js';

const TOKEN_FILE_REREAD_MS = 60_000;

interface Credential {
  readonly authorization?: string;
  readonly certificate?: ClientCertificate;
  readonly expiresAt: number;
}

/** Hands out the current credential. Parallel callers share one renewal. */
export class Credentials {
  #current: Credential | undefined;
  #renewal: Promise<Credential> | undefined;
  #lastFileToken: string | undefined;
  #lastIdToken: string | undefined;
  #refusedIdToken: string | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly closed: AbortSignal,
  ) {}

  async get(): Promise<Credential> {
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
      this.#refusedIdToken = this.#lastIdToken;
    }
    const type = this.connection.login?.type;
    return type === 'exec' || type === 'token-file' || type === 'oidc' || type === 'issued';
  }

  /** Says why the server may have refused `credential`, and what to do. */
  explainRefusal(credential: Credential): string {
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

  async #load(): Promise<Credential> {
    const { login, clientCertificate: certificate } = this.connection;
    const lasting = { certificate, expiresAt: Number.POSITIVE_INFINITY };
    switch (login?.type) {
      case undefined:
        return lasting;
      case 'token':
        return { ...lasting, authorization: this.#bearer(login.token) };
      case 'oidc': {
        const { token, expiresAt } = await this.#idToken(login);
        this.#lastIdToken = token;
        return { certificate, authorization: this.#bearer(token), expiresAt };
      }
      case 'issued': {
        const token = await login.issue();
        return { certificate, authorization: this.#bearer(token), expiresAt: usableUntil(token) };
      }
      case 'basic':
        return { ...lasting, authorization: basicHeader(login) };
      case 'token-file': {
        const authorization = this.#bearer(this.#readToken(login.path, login.fallback));
        return { certificate, authorization, expiresAt: Date.now() + TOKEN_FILE_REREAD_MS };
      }
      case 'exec': {
        const { runExecPlugin } = await import('./exec-plugin.js');
        const { token, ...rest } = await runExecPlugin(login, this.connection, this.closed);
        return { ...rest, authorization: token && this.#bearer(token) };
      }
    }
  }

  async #idToken(login: OidcLogin): Promise<{ token: string; expiresAt: number }> {
    const { idToken: token } = login.config;
    const refused = this.#refusedIdToken;
    // A server that is starting refuses good tokens too, so a refusal counts once.
    this.#refusedIdToken = undefined;
    if (token && !this.#lastIdToken && Date.now() < usableUntil(token)) return { token, expiresAt: usableUntil(token) };
    const { renewIdToken } = await import('./oidc.js');
    return renewIdToken(login, refused, this.closed);
  }

  #readToken(path: string, fallback: string | undefined): string {
    let problem = 'it is empty';
    try {
      this.#lastFileToken = decodeText(readFileSync(path), path).trim() || this.#lastFileToken;
    } catch (error) {
      problem = messageOf(error);
    }
    // A file can be missing or empty for a moment while it rotates.
    const token = this.#lastFileToken ?? fallback;
    if (token) return token;
    throw new LoginError(`Cannot read the token file ${path} (${problem}). Log in again, or correct tokenFile.`);
  }

  #bearer(token: string): string {
    if (/^[ -~]+$/.test(token.trim())) return `Bearer ${token.trim()}`;
    throw new LoginError(
      `The token of context "${this.connection.context}" holds a line break or a non-ASCII character. Copy it again.`,
    );
  }
}

function expiryOf({ authorization, certificate }: Credential): number | undefined {
  if (authorization) return expiryOfToken(authorization);
  try {
    return certificate && Date.parse(new X509Certificate(certificate.cert).validTo);
  } catch {
    return undefined;
  }
}

import { generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { serverCertificate } from './certificates.js';
import { freePort } from './free-port.js';

export const CLIENT_ID = 'keelson tests';
/** Its characters need escaping in both a header and a form. */
export const CLIENT_SECRET = 'se:cr+et/%&=';

export interface Reply {
  readonly status?: number;
  readonly headers?: Record<string, string>;
  readonly body: object | string;
}

export interface TokenRequest {
  readonly authorization?: string;
  readonly fields: Record<string, string>;
}

const keys = generateKeyPairSync('rsa', { modulusLength: 2048 });
const certificate = await serverCertificate();

/** An OpenID provider on loopback. Each refresh token works once, unless `rotates` is turned off. */
export class OidcIssuer {
  readonly ca = certificate.ca;
  readonly requests: TokenRequest[] = [];
  /** Every refresh token that would work now. */
  readonly live = new Set<string>();
  lifeSeconds = 3600;
  rotates = true;
  clientLogin: 'header' | 'form' = 'header';
  /** Runs between the token endpoint's decision and its reply, which it may replace. */
  tamper: (reply: Reply) => Reply | Promise<Reply> = (reply) => reply;
  readonly #server = createServer(certificate, async (request, response) => {
    const { status = 200, headers, body } = await this.#answer(request);
    const type = typeof body === 'string' ? 'text/plain' : 'application/json';
    response.writeHead(status, { 'content-type': type, ...headers });
    response.end(typeof body === 'string' ? body : JSON.stringify(body));
  });

  private constructor(readonly url: string) {}

  static async start(): Promise<OidcIssuer> {
    const issuer = new OidcIssuer(`https://127.0.0.1:${await freePort()}/realm`);
    await issuer.listen();
    return issuer;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(Number(new URL(this.url).port), '127.0.0.1'), 'listening');
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  idToken(lifeSeconds = this.lifeSeconds): string {
    const exp = Math.floor(Date.now() / 1000) + lifeSeconds;
    const claims = { iss: this.url, aud: CLIENT_ID, sub: 'ada', jti: randomUUID(), exp };
    const signed = [{ alg: 'RS256' }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'));
    return [...signed, sign('sha256', Buffer.from(signed.join('.')), keys.privateKey).toString('base64url')].join('.');
  }

  refreshToken(): string {
    const token = `refresh-${randomUUID()}`;
    this.live.add(token);
    return token;
  }

  /** The `config` of an `auth-provider` whose id-token has expired. */
  login(): Record<string, string> {
    return {
      'idp-issuer-url': this.url,
      'idp-certificate-authority-data': Buffer.from(this.ca).toString('base64'),
      'client-id': CLIENT_ID,
      'client-secret': CLIENT_SECRET,
      'id-token': this.idToken(-60),
      'refresh-token': this.refreshToken(),
    };
  }

  async #answer(request: IncomingMessage): Promise<Reply> {
    switch (request.url) {
      case '/realm/.well-known/openid-configuration':
        return { body: { issuer: this.url, token_endpoint: `${this.url}/token`, jwks_uri: `${this.url}/keys` } };
      case '/realm/keys':
        return { body: { keys: [keys.publicKey.export({ format: 'jwk' })] } };
      case '/realm/token': {
        const fields = Object.fromEntries(new URLSearchParams(await text(request)));
        const asked = { authorization: request.headers.authorization, fields };
        this.requests.push(asked);
        return this.tamper(this.#grant(asked));
      }
      default:
        return { status: 404, body: 'not found' };
    }
  }

  #grant({ authorization = '', fields }: TokenRequest): Reply {
    const inHeader = Buffer.from(authorization.replace('Basic ', ''), 'base64')
      .toString()
      .split(':')
      .map((part) => decodeURIComponent(part.replaceAll('+', ' ')));
    const [id, secret] = this.clientLogin === 'header' ? inHeader : [fields.client_id, fields.client_secret];
    if (id !== CLIENT_ID || secret !== CLIENT_SECRET) return { status: 401, body: { error: 'invalid_client' } };
    const { grant_type: grant, refresh_token: spent = '' } = fields;
    if (grant !== 'refresh_token' || !this.live.has(spent))
      return { status: 400, body: { error: 'invalid_grant', error_description: `Invalid refresh token: ${spent}` } };
    if (this.rotates) this.live.delete(spent);
    const next = this.rotates ? this.refreshToken() : undefined;
    return { body: { access_token: 'unused', token_type: 'Bearer', id_token: this.idToken(), refresh_token: next } };
  }
}

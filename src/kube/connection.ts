import type { Environment } from '../common/io/subprocess.js';
import { type Json, numberAt } from '../common/json.js';
import { tryParseJson } from '../common/json-text.js';

/** kubectl's allowance for clocks that differ. */
const CLOCK_SKEW_MS = 10_000;

/** Everything needed to reach one cluster, as plain data. It holds credentials: never log it. */
export interface Connection {
  /** A URL without a trailing slash. It may have a path. */
  readonly server: string;
  readonly context: string;
  /** The namespace that kubectl would use without `-n`. */
  readonly namespace: string;
  /** PEM. When absent, the roots that Node trusts are used. */
  readonly certificateAuthority?: string;
  readonly tlsServerName?: string;
  readonly insecureSkipTlsVerify?: boolean;
  /** From `proxy-url` or the environment, with `NO_PROXY` already applied. */
  readonly proxyUrl?: string;
  readonly disableCompression?: boolean;
  readonly clientCertificate?: ClientCertificate;
  readonly login?: Login;
  readonly impersonation?: Impersonation;
  /** Set if an object in a cluster named the server. That can be any service, so nothing that it says is quoted. */
  readonly remote?: boolean;
}

/** Both are PEM. */
export interface ClientCertificate {
  readonly cert: string;
  readonly key: string;
}

export type Login =
  | { readonly type: 'token'; readonly token: string }
  | { readonly type: 'token-file'; readonly path: string; readonly fallback?: string }
  | { readonly type: 'basic'; readonly username: string; readonly password: string }
  | OidcLogin
  /** Tokens that another cluster issues for one of its service accounts. */
  | { readonly type: 'issued'; readonly account: string; issue(): Promise<string> }
  | ExecLogin;

/** What a login gives for the requests of the moment. */
export interface Credential {
  readonly token?: string;
  readonly certificate?: ClientCertificate;
  /** The time from which another should be fetched. */
  readonly expiresAt: number;
}

export interface OidcLogin {
  readonly type: 'oidc';
  /** The file that defines `user`, which is where new tokens go. */
  readonly kubeconfig: string;
  readonly user: string;
  /** The settings as they were at the start. The file may hold newer tokens by now. */
  readonly config: OidcConfig;
  /** Chooses the proxy for the issuer. */
  readonly env: Environment;
}

export interface OidcTokens {
  readonly idToken?: string;
  readonly refreshToken?: string;
}

export interface OidcConfig extends OidcTokens {
  readonly issuer?: string;
  readonly clientId?: string;
  readonly clientSecret?: string;
  readonly authorityFile?: string;
  /** PEM, in base64. */
  readonly authorityData?: string;
}

export interface ExecLogin {
  readonly type: 'exec';
  readonly apiVersion: string;
  readonly command: string;
  readonly args: readonly string[];
  /** Keelson's own variables, with those that the kubeconfig sets on top. */
  readonly env: Environment;
  readonly interactiveMode: 'Never' | 'IfAvailable' | 'Always';
  readonly provideClusterInfo: boolean;
  /** The cluster's `client.authentication.k8s.io/exec` extension. */
  readonly clusterConfig?: Json;
  readonly installHint?: string;
}

export interface Impersonation {
  readonly user: string;
  readonly uid?: string;
  readonly groups?: readonly string[];
  readonly extra?: Readonly<Record<string, readonly string[]>>;
}

/** Returns the time at which a token expires. A token need not be a JWT, nor have an expiry. */
export function expiryOfToken(token: string): number | undefined {
  const seconds = numberAt(tryParseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url')), 'exp');
  return seconds === undefined ? undefined : Math.max(0, seconds) * 1000;
}

/** Returns the time from which a token should be renewed. One that names no expiry serves until the cluster refuses it. */
export function usableUntil(token: string): number {
  return (expiryOfToken(token) ?? Number.POSITIVE_INFINITY) - CLOCK_SKEW_MS;
}

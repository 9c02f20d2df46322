// Reads the parts of a URL, and the login that it may hold.
import { isIP } from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { InputError } from './errors.js';

/** A user name and a password, not encoded. */
export interface BasicAuth {
  readonly username: string;
  readonly password: string;
}

/** Parses a URL that must have one of `schemes`. A host that a program could take for a flag is refused. */
export function parseUrl(text: string, schemes: readonly string[], base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.hostname && !url.hostname.startsWith('-') && schemes.includes(url.protocol.slice(0, -1))) return url;
  throw new InputError(`The URL must be valid and start with ${schemes.map((name) => `${name}://`).join(' or ')}.`);
}

/** Returns a URL for a message. The user, the password and the query are left out, since each can be a credential. */
export function withoutCredentials(url: URL | string): string {
  return String(url)
    .replace(/[^/]*@(?!sha\d+:)/, '')
    .replace(/[?#].*/s, '');
}

/** Returns the user and the password that stand in a URL, if there are any. */
export function authIn(url: URL): BasicAuth | undefined {
  if (!url.username && !url.password) return undefined;
  return { username: percentDecode(url.username), password: percentDecode(url.password) };
}

/** Returns the value of the Authorization header for a login. */
export function basicHeader(auth: BasicAuth | undefined): string | undefined {
  return auth && `Basic ${Buffer.from(`${auth.username}:${auth.password}`).toString('base64')}`;
}

/** Returns the host's name or address, without the brackets of IPv6. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

/** Returns the port, or else the usual one for HTTPS, HTTP or SOCKS. */
export function portOf(url: URL): number {
  return Number(url.port) || ({ 'https:': 443, 'http:': 80 }[url.protocol] ?? 1080);
}

/** Checks whether a URL names this machine. */
export function isLoopback(url: URL): boolean {
  const host = hostOf(url);
  return host === 'localhost' || host === '::1' || (host.startsWith('127.') && isIP(host) === 4);
}

import { KeelsonError } from '../util/errors.js';
import type { BasicAuth } from './chart-request.js';

export function parseAddress(text: string, schemes: readonly string[], base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.hostname && !url.hostname.startsWith('-') && schemes.includes(url.protocol.slice(0, -1))) return url;
  throw new KeelsonError(`The URL must be valid and start with ${schemes.map((name) => `${name}://`).join(' or ')}.`);
}

/** For messages: without the user, the password and the query, any of which can be a credential. */
export function shown(address: URL | string): string {
  return String(address)
    .replace(/[^/]*@(?!sha\d+:)/, '')
    .replace(/[?#].*/s, '');
}

export function authIn(url: URL): BasicAuth | undefined {
  if (!url.username && !url.password) return undefined;
  return { username: decodeURIComponent(url.username), password: decodeURIComponent(url.password) };
}

export function basicHeader(auth: BasicAuth | undefined): string | undefined {
  return auth && `Basic ${Buffer.from(`${auth.username}:${auth.password}`).toString('base64')}`;
}

import { BlockList, isIP } from 'node:net';
import { KeelsonError } from '../util/errors.js';
import type { Environment } from './connection.js';

/** Chooses a proxy by Go's rules, so that Keelson, kubectl and helm all take the same route. */
export function proxyFromEnvironment(server: URL, env: Environment): string | undefined {
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = env[variable] || env[variable.toLowerCase()];
  if (!proxy || isLoopback(server)) return undefined;
  const rules = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (rules.some((rule) => bypasses(rule.trim(), server))) return undefined;
  return checkedProxyUrl(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}

/** The error does not quote the URL, which may hold a password. */
export function checkedProxyUrl(url: string, origin: string): string {
  if (/^(?:https?|socks5h?):\/\/./i.test(url) && URL.canParse(url)) return url;
  throw new KeelsonError(`${origin} must be an http://, https:// or socks5:// URL.`);
}

export function isLoopback(url: URL): boolean {
  const host = hostOf(url);
  return host === 'localhost' || host === '::1' || (host.startsWith('127.') && isIP(host) === 4);
}

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function portOf(url: URL): number {
  return Number(url.port) || ({ 'https:': 443, 'http:': 80 }[url.protocol] ?? 1080);
}

function bypasses(rule: string, server: URL): boolean {
  if (rule === '*') return true;
  const host = hostOf(server);
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (network) return inSubnet(host, network, Number(bits));
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(rule) ?? [];
  const name = bracketed ?? plain ?? rule;
  if (name === '' || (port && Number(port) !== portOf(server))) return false;
  if (isIP(host)) return inSubnet(host, name, isIP(name) === 4 ? 32 : 128);
  // "example.com" covers itself and its subdomains; ".example.com" and "*.example.com" only the subdomains.
  return /^\*?\./.test(name) ? host.endsWith(name.replace(/^\*/, '')) : host === name || host.endsWith(`.${name}`);
}

function inSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || isIP(host) !== version || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}

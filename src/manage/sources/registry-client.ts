import { KeelsonError } from '../../common/errors.js';
import type { HttpAnswer } from '../../common/io/http-client.js';
import { entriesOf, type Json, objectAt, stringAt } from '../../common/json.js';
import { tryParseJson } from '../../common/json-text.js';
import { matchesGlob } from '../../common/matching.js';
import { authIn, basicHeader, parseUrl } from '../../common/url.js';
import type { RegistryAccess } from './chart-request.js';
import { type FetchContext, SourceError } from './fetching.js';
import { bodyOf, get, HTTP } from './http.js';

const DOCKER_HUB = /^(index\.|registry-1\.)?docker\.io$/;
export const MAX_DOCUMENT_BYTES = 4 << 20;
export const MANIFESTS =
  'application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json';
export const DIGEST = /^sha\d+:[0-9a-f]+$/;

/** Reads one repository of an OCI registry, logging in when asked to. */
export class RegistryClient {
  private readonly base: URL;
  private readonly name: string;
  private readonly login: string | undefined;
  private authorization: string | undefined;

  constructor(
    address: string,
    private readonly access: RegistryAccess,
    private readonly fetching: FetchContext,
  ) {
    const url = parseUrl(address, ['oci']);
    this.name = url.pathname.replace(/^\/+|\/+$/g, '');
    if (!/^[\w./-]+$/.test(this.name))
      throw new KeelsonError('The URL must be oci://host/path. Give a tag or a digest in a field of its own.');
    this.base = new URL(`${access.plainHttp ? 'http' : 'https'}://${apiHost(url.host)}/v2/${this.name}/`);
    this.login =
      basicHeader(access.auth ?? authIn(url)) ??
      dockerLogin(jsonOf(access.dockerConfigJson || '{}', 'The .dockerconfigjson'), url.host, this.name);
  }

  async get(path: string, maxBytes: number, accept?: string): Promise<HttpAnswer> {
    const url = parseUrl(path, HTTP, this.base);
    if (url.origin !== this.base.origin) throw new SourceError('The registry links to another host. Check the URL.');
    const ask = (): Promise<HttpAnswer> =>
      get(url, { authorization: this.authorization, tls: this.access.tls, accept, maxBytes }, this.fetching);
    const answer = await ask();
    // A host that the registry redirects to must not get its credentials.
    if (answer.status !== 401 || answer.url.origin !== url.origin) return answer;
    this.authorization = await this.authorizationFor(String(answer.headers['www-authenticate']));
    return this.authorization ? ask() : answer;
  }

  private async authorizationFor(challenge: string): Promise<string | undefined> {
    if (!/^bearer /i.test(challenge)) return this.login;
    const parameter = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`, 'i').exec(challenge)?.[1] ?? '';
    const realm = parseUrl(parameter('realm'), this.access.plainHttp ? HTTP : ['https']);
    if (parameter('service')) realm.searchParams.set('service', parameter('service'));
    realm.searchParams.set('scope', `repository:${this.name}:pull`);
    const options = { authorization: this.login, tls: this.access.tls, maxBytes: MAX_DOCUMENT_BYTES };
    const grant = jsonOf(bodyOf(await get(realm, options, this.fetching)), "The registry's token");
    const token = stringAt(grant, 'token') || stringAt(grant, 'access_token');
    return token && `Bearer ${token}`;
  }
}

/** Gives the URL of the next page of a list, if the answer links to one. */
export function nextPage({ headers, url }: HttpAnswer): string | undefined {
  const next = /<([^>]+)>;\s*rel="?next/.exec(String(headers.link))?.[1];
  return next && new URL(next, url).href;
}

/** Parses JSON. The error names `what` it is, and never quotes it. */
export function jsonOf(text: Buffer | string, what: string): Json {
  const value = tryParseJson(text);
  if (value === undefined) throw new SourceError(`${what} is not valid JSON. Check where it comes from.`);
  return value;
}

/** Where a repository is, or what a login is for. */
interface Scope {
  /** The parts of the host name. */
  readonly labels: readonly string[];
  readonly port: string;
  readonly segments: readonly string[];
}

/**
 * Returns the Authorization header that a `.dockerconfigjson` has for a repository, from the entry with the longest
 * path that leads to it. Teams share registries, so a login for another path of the same host is never sent.
 */
export function dockerLogin(config: Json, host: string, repository: string): string | undefined {
  const wanted = scopeOf(host, repository);
  const wildcards = ({ labels }: Scope): number => labels.filter((label) => label.includes('*')).length;
  const [best] = entriesOf(objectAt(config, 'auths'))
    .map(([key, entry]) => ({ scope: scopeOfKey(key), entry }))
    .filter(({ scope }) => covers(scope, wanted))
    .sort((a, b) => b.scope.segments.length - a.scope.segments.length || wildcards(a.scope) - wildcards(b.scope));
  if (!best) return undefined;
  const [encoded, username, password] = ['auth', 'username', 'password'].map((key) => stringAt(best.entry, key));
  if (username && password) return basicHeader({ username, password });
  if (encoded) return `Basic ${encoded}`;
  throw new SourceError(
    `The .dockerconfigjson has no user and password for ${host}/${repository}. Add them under "auths".`,
  );
}

function apiHost(host: string): string {
  return DOCKER_HUB.test(host) ? 'registry-1.docker.io' : host;
}

/** `docker login` writes keys such as `https://index.docker.io/v1/`, where `v1` is the API's version and no path. */
function scopeOfKey(key: string): Scope {
  const [host = '', ...path] = key.replace(/^\w+:\/\//, '').split('/');
  return scopeOf(host, path.join('/').replace(/^v[12](\/|$)/, ''));
}

function scopeOf(host: string, path: string): Scope {
  const [name = '', port = ''] = apiHost(host.toLowerCase()).split(/:(?=\d+$)/);
  return { labels: name.split('.'), port, segments: path.split('/').filter(Boolean) };
}

function covers(login: Scope, repository: Scope): boolean {
  return (
    login.port === repository.port &&
    login.labels.length === repository.labels.length &&
    login.labels.every((label, i) => matchesGlob(label, repository.labels[i] ?? '')) &&
    login.segments.every((segment, i) => segment === repository.segments[i])
  );
}

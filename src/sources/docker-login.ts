import { basicHeader } from '../http/url.js';
import { entriesOf, type Json, objectAt, stringAt } from '../manifest/json.js';
import { matchesGlob } from '../util/glob.js';
import { SourceError } from './fetching.js';

const DOCKER_HUB = /^(index\.|registry-1\.)?docker\.io$/;

/** Where a repository is, or what a login is for. */
interface Scope {
  /** The parts of the host name. */
  readonly labels: readonly string[];
  readonly port: string;
  readonly segments: readonly string[];
}

export function apiHost(host: string): string {
  return DOCKER_HUB.test(host) ? 'registry-1.docker.io' : host;
}

/**
 * The Authorization header that a `.dockerconfigjson` has for a repository: that of the entry with the longest path that
 * leads to it. Teams share registries, so a login for another path of the same host is never sent.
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

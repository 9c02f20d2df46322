import { authIn, basicHeader, parseUrl, withoutCredentials } from '../http/url.js';
import { KeelsonError, messageOf } from '../util/errors.js';
import type { ArchiveSource, ArtifactSource, RepositorySource } from './chart-request.js';
import type { Fetching, Offer } from './fetching.js';
import { unpack } from './files.js';
import { bodyOf, digestOfBytes, get, HTTP, verified } from './http.js';
import { findInIndex } from './repository-index.js';

export async function repositoryOffer(source: RepositorySource, fetching: Fetching): Promise<Offer> {
  const { chart, version, tls, passCredentials } = source;
  const base = parseUrl(source.url, HTTP);
  base.pathname = base.pathname.replace(/\/*$/, '/');
  const authorization = basicHeader(source.auth ?? authIn(base));
  const locate = (path: string): URL => {
    const url = parseUrl(path, HTTP, base);
    if (!URL.canParse(path)) url.search ||= base.search;
    return url;
  };
  const maxBytes = fetching.limits.indexBytes;
  const index = source.index
    ? published(source.index, maxBytes, fetching)
    : get(locate('index.yaml'), { authorization, tls, maxBytes }, fetching).then(bodyOf);
  const entry = await findInIndex(await index, chart, version, fetching.signal);
  fetching.largeDownload.endTurn();
  if (!entry?.urls[0])
    throw new KeelsonError(`No version matches "${version ?? '*'}". Publish one, or change the range.`);
  const url = locate(entry.urls[0]);
  return {
    revision: `${entry.version} ${entry.digest ?? ''}`,
    async open() {
      const trusted = passCredentials || url.origin === base.origin;
      const options = {
        authorization: trusted ? authorization : undefined,
        tls,
        maxBytes: fetching.limits.downloadBytes,
      };
      // The index was read, so the repository itself is in order.
      const archive = await get(url, options, fetching)
        .then(bodyOf)
        .catch((error) => Promise.reject(new KeelsonError(messageOf(error))));
      return { root: await unpack(archive, fetching) };
    },
  };
}

export async function archiveOffer({ url: text, auth, tls }: ArchiveSource, fetching: Fetching): Promise<Offer> {
  const url = parseUrl(text, HTTP);
  const options = { authorization: basicHeader(auth ?? authIn(url)), tls, maxBytes: fetching.limits.downloadBytes };
  const archive = bodyOf(await get(url, options, fetching));
  return { revision: digestOfBytes(archive), open: async () => ({ root: await unpack(archive, fetching) }) };
}

export function artifactOffer(source: ArtifactSource, fetching: Fetching): Offer {
  const { path, digest, revision = '' } = source;
  return {
    revision: /[0-9a-f]{40}$/.test(revision) ? revision : digest,
    async open() {
      const archive = await published(source, fetching.limits.downloadBytes, fetching);
      return { root: await unpack(archive, fetching, path === undefined ? 'chart' : 'checkout'), chartPath: path };
    },
  };
}

async function published(
  { url, digest }: Pick<ArtifactSource, 'url' | 'digest'>,
  maxBytes: number,
  fetching: Fetching,
): Promise<Buffer> {
  return verified(bodyOf(await get(parseUrl(url, HTTP), { maxBytes }, fetching)), digest, withoutCredentials(url));
}

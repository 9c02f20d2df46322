import yaml from 'js-yaml';
import * as z from 'zod';
import { KeelsonError, messageOf } from '../util/errors.js';
import { authIn, basicHeader, parseAddress, shown } from './address.js';
import type { ArchiveSource, ArtifactSource, RepositorySource } from './chart-request.js';
import { type Fetching, type Offer, SourceError } from './fetching.js';
import { unpack } from './files.js';
import { bodyOf, digestOfBytes, get, HTTP, verified } from './http.js';
import { highestMatch } from './versions.js';

const indexSchema = z.object({ entries: z.record(z.string(), z.unknown()).nullable() });
const entrySchema = z.object({ version: z.string(), urls: z.array(z.string()), digest: z.string().nullish() });

export async function repositoryOffer(source: RepositorySource, fetching: Fetching): Promise<Offer> {
  const { chart, version, tls, passCredentials } = source;
  const base = parseAddress(source.url, HTTP);
  base.pathname = base.pathname.replace(/\/*$/, '/');
  const authorization = basicHeader(source.auth ?? authIn(base));
  const locate = (path: string): URL => {
    const url = parseAddress(path, HTTP, base);
    if (!URL.canParse(path)) url.search ||= base.search;
    return url;
  };
  const maxBytes = fetching.limits.indexBytes;
  const index = source.index
    ? await published(source.index, maxBytes, fetching)
    : bodyOf(await get(locate('index.yaml'), { authorization, tls, maxBytes }, fetching));

  const entries = entriesIn(index.toString(), chart);
  if (entries.length === 0) throw new KeelsonError(`The index has no chart named ${chart}. Check the name.`);
  const best = highestMatch(
    entries.map((entry) => entry.version),
    version,
  );
  const entry = entries.find((candidate) => candidate.version === best);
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
  const url = parseAddress(text, HTTP);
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
  return verified(bodyOf(await get(parseAddress(url, HTTP), { maxBytes }, fetching)), digest, shown(url));
}

function entriesIn(text: string, chart: string): z.infer<typeof entrySchema>[] {
  const index = parseIndex(sectionOf(text, chart)) ?? parseIndex(text);
  if (!index) throw new SourceError('index.yaml is not the index of a chart repository. Check the URL.');
  const listed = index.entries?.[chart];
  return Array.isArray(listed) ? listed.flatMap((entry) => entrySchema.safeParse(entry).data ?? []) : [];
}

/** Parsing all of a large index would stop drift correction for seconds, and helm lays them out predictably. */
function sectionOf(text: string, chart: string): string {
  const start = text.indexOf(`\n  ${chart}:\n`, text.search(/^entries:$/m));
  if (start < 0) return '';
  const rest = text.slice(start + 1);
  const end = rest.search(/\n(?: {2})?[^\s#-]/);
  return `entries:\n${end < 0 ? rest : rest.slice(0, end)}`;
}

function parseIndex(text: string): z.infer<typeof indexSchema> | undefined {
  try {
    // Every scalar stays text, so that version 1.10 is not 1.1.
    const parsed = text.startsWith('{"')
      ? JSON.parse(text)
      : yaml.load(text, { schema: yaml.FAILSAFE_SCHEMA, json: true });
    return indexSchema.safeParse(parsed).data;
  } catch {
    return undefined;
  }
}

import { RE2JS } from 're2js';
import semver from 'semver';
import { KeelsonError } from '../../common/errors.js';
import { listAt, stringAt, stringsAt } from '../../common/json.js';
import { digestOfBytes } from '../../common/json-text.js';
import type { OciSource } from './chart-request.js';
import { verifySignature } from './cosign.js';
import { type FetchContext, highestMatch, type ResolvedSource, SourceError } from './fetching.js';
import { unpackArchive } from './files.js';
import { bodyOf, verified } from './http.js';
import { DIGEST, jsonOf, MANIFESTS, MAX_DOCUMENT_BYTES, nextPage, RegistryClient } from './registry-client.js';

const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';
const TAG = /^\w[\w.-]*$/;
const MAX_TAGS = 100_000;

/** Resolves an OCI artifact to its manifest, and verifies the signature if the source asks for one. */
export async function resolveOci(source: OciSource, fetching: FetchContext): Promise<ResolvedSource> {
  const { digest, mediaType, publicKeys } = source;
  const client = new RegistryClient(source.url, source, fetching);
  // A tag cannot hold "+", so helm pushes it as "_".
  const reference = digest || (await tagOf(source, client)).replaceAll('+', '_');
  if (!(digest ? DIGEST : TAG).test(reference))
    throw new SourceError(`"${reference}" is not a ${digest ? 'digest like sha256:...' : 'tag'}. Correct it.`);
  const manifest = bodyOf(await client.get(`manifests/${reference}`, MAX_DOCUMENT_BYTES, MANIFESTS));
  if (digest) verified(manifest, digest, 'the manifest');
  const ociDigest = digest || digestOfBytes(manifest);
  // The tag is never read again, and the layer is checked against this manifest: what is verified is what is pulled.
  if (publicKeys) await verifySignature(client, ociDigest, publicKeys);
  const layers = listAt(jsonOf(manifest, 'The manifest'), 'layers');
  const typed = layers.find((candidate) => stringAt(candidate, 'mediaType') === (mediaType ?? CHART_LAYER));
  const layer = stringAt(mediaType ? typed : (typed ?? layers[0]), 'digest') ?? '';
  if (!DIGEST.test(layer))
    throw new SourceError(`${reference} has no layer of type ${mediaType ?? CHART_LAYER}. Check that it is a chart.`);
  return {
    revision: ociDigest,
    ociDigest,
    async open() {
      const archive = bodyOf(await client.get(`blobs/${layer}`, fetching.limits.downloadBytes));
      return { root: await unpackArchive(verified(archive, layer, 'the layer'), fetching) };
    },
  };
}

async function tagOf({ tag, semver: range, semverFilter }: OciSource, client: RegistryClient): Promise<string> {
  if (!range) return tag || 'latest';
  // An exact version needs no right to list tags, unless its tag is spelt another way.
  if (semver.valid(range) && !semverFilter) {
    const exact = await client.get(`manifests/${range.trim().replaceAll('+', '_')}`, MAX_DOCUMENT_BYTES, MANIFESTS);
    if (exact.status !== 404) return range.trim();
  }
  const filter = RE2JS.compile(semverFilter ?? '');
  const tags = (await listTags(client)).filter((name) => filter.matcher(name).find());
  const versions = tags.map((name) => name.replaceAll('_', '+'));
  const best = highestMatch(versions, range);
  if (!best) throw new SourceError(`No tag matches "${range}". Publish one, or change the range.`);
  return best;
}

async function listTags(client: RegistryClient): Promise<string[]> {
  let tags: string[] = [];
  for (let page: string | undefined = 'tags/list'; page; ) {
    const answer = await client.get(page, MAX_DOCUMENT_BYTES);
    tags = tags.concat(stringsAt(jsonOf(bodyOf(answer), 'The list of tags'), 'tags'));
    if (tags.length > MAX_TAGS) throw new KeelsonError(`There are more than ${MAX_TAGS} tags. Name an exact version.`);
    page = nextPage(answer);
  }
  return tags;
}

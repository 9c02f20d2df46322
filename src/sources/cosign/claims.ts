import type { HttpAnswer } from '../../http/client.js';
import { type Json, listAt, stringAt } from '../../manifest/json.js';
import { tryParseJson } from '../../manifest/json-text.js';
import { SourceError } from '../fetching.js';
import { bodyOf } from '../http.js';
import { DIGEST, MANIFESTS, MAX_DOCUMENT_BYTES, nextPage, type RegistryClient } from '../registry-client.js';

const IN_TOTO = 'application/vnd.in-toto+json';
const SIGN_PREDICATE = 'https://sigstore.dev/cosign/sign/v1';

/** What somebody says of an artifact. It counts for nothing until the signature has been checked. */
export interface Claim {
  /** The bytes that are signed. */
  readonly message: Buffer;
  readonly signature: Buffer;
  /** The manifests that it vouches for, as read from those bytes. */
  readonly digests: readonly string[];
}

/** A layer of a `.sig` tag, with the signature from its annotation. */
function simpleSigningClaim(payload: Buffer, signature: string): Claim {
  const digest = stringAt(tryParseJson(payload), 'critical', 'image', 'docker-manifest-digest');
  return { message: payload, signature: Buffer.from(signature, 'base64'), digests: digest ? [digest] : [] };
}

/** A Sigstore bundle. An attestation, such as the result of a scan, is no approval and so makes no claim. */
function bundleClaims(bundle: Buffer): Claim[] {
  const parsed = tryParseJson(bundle);
  if (stringAt(parsed, 'dsseEnvelope', 'payloadType') !== IN_TOTO) return [];
  const payload = Buffer.from(stringAt(parsed, 'dsseEnvelope', 'payload') ?? '', 'base64');
  const statement = tryParseJson(payload);
  if (stringAt(statement, 'predicateType') !== SIGN_PREDICATE) return [];
  const digests = listAt(statement, 'subject').flatMap((subject) => {
    const hex = stringAt(subject, 'digest', 'sha256');
    return hex ? [`sha256:${hex}`] : [];
  });
  // DSSE's pre-authentication encoding.
  const message = Buffer.concat([Buffer.from(`DSSEv1 ${IN_TOTO.length} ${IN_TOTO} ${payload.length} `), payload]);
  // cosign writes one signature, and refuses an envelope with more.
  const [only, ...more] = listAt(parsed, 'dsseEnvelope', 'signatures');
  if (only === undefined || more.length > 0) return [];
  return [{ message, signature: Buffer.from(stringAt(only, 'sig') ?? '', 'base64'), digests }];
}

const INDEX = 'application/vnd.oci.image.index.v1+json';
const BUNDLE = 'application/vnd.dev.sigstore.bundle';
const SIGNATURE = 'dev.cosignproject.cosign/signature';
const PREDICATE_TYPE = 'dev.sigstore.bundle.predicateType';
/** How registries say that they have no referrers API. */
const NO_REFERRERS = [400, 404, 405, 406];
const MAX_PAGES = 100;

/** Finds what cosign has stored in a registry beside one manifest. Nothing found here is trusted. */
export class PublishedClaims {
  /** The first read that failed. It does not end the search, since one good signature is enough. */
  failure: SourceError | undefined;
  private readonly tag: string;

  constructor(
    private readonly client: RegistryClient,
    private readonly digest: string,
  ) {
    this.tag = digest.replace(':', '-');
  }

  async *all(): AsyncGenerator<Claim> {
    for (const layer of listAt(await this.document(`manifests/${this.tag}.sig`, MANIFESTS), 'layers')) {
      const signature = stringAt(layer, 'annotations', SIGNATURE);
      const payload = signature && (await this.content('blobs', layer));
      if (payload) yield simpleSigningClaim(payload, signature);
    }
    for await (const referrer of this.referrers()) {
      // The index cannot narrow the search: its artifactType is often that of the empty config.
      const manifest = tryParseJson(await this.content('manifests', referrer, MANIFESTS));
      const [layer] = listAt(manifest, 'layers');
      const predicate = stringAt(manifest, 'annotations', PREDICATE_TYPE) ?? SIGN_PREDICATE;
      if (predicate !== SIGN_PREDICATE || !stringAt(layer, 'mediaType')?.startsWith(BUNDLE)) continue;
      const bundle = await this.content('blobs', layer);
      if (bundle) yield* bundleClaims(bundle);
    }
  }

  private async *referrers(): AsyncGenerator<Json> {
    let page: string | undefined = `referrers/${this.digest}`;
    for (let count = 0; page && count < MAX_PAGES; count++) {
      const answer = await this.read(page, INDEX, NO_REFERRERS);
      yield* listAt(tryParseJson(answer?.body), 'manifests');
      page = answer && nextPage(answer);
    }
    // Also where the API exists, since the signature may be older than it.
    yield* listAt(await this.document(`manifests/${this.tag}`, INDEX), 'manifests');
  }

  private async document(path: string, accept: string): Promise<Json | undefined> {
    return tryParseJson((await this.read(path, accept))?.body);
  }

  private async content(
    folder: 'blobs' | 'manifests',
    descriptor: Json | undefined,
    accept?: string,
  ): Promise<Buffer | undefined> {
    const digest = stringAt(descriptor, 'digest') ?? '';
    return DIGEST.test(digest) ? (await this.read(`${folder}/${digest}`, accept))?.body : undefined;
  }

  private async read(
    path: string,
    accept?: string,
    absent: readonly number[] = [404],
  ): Promise<HttpAnswer | undefined> {
    try {
      const answer = await this.client.get(path, MAX_DOCUMENT_BYTES, accept);
      return absent.includes(answer.status) ? undefined : { ...answer, body: bodyOf(answer) };
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      this.failure ??= error;
      return undefined;
    }
  }
}

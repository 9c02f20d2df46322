import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import type { HttpAnswer } from '../../common/io/http-client.js';
import { type Json, listAt, stringAt } from '../../common/json.js';
import { tryParseJson } from '../../common/json-text.js';
import { SourceError, VerificationError } from './fetching.js';
import { bodyOf } from './http.js';
import { DIGEST, MANIFESTS, MAX_DOCUMENT_BYTES, nextPage, type RegistryClient } from './registry-client.js';

const IN_TOTO = 'application/vnd.in-toto+json';
const SIGN_PREDICATE = 'https://sigstore.dev/cosign/sign/v1';
const INDEX = 'application/vnd.oci.image.index.v1+json';
const BUNDLE = 'application/vnd.dev.sigstore.bundle';
const SIGNATURE = 'dev.cosignproject.cosign/signature';
const PREDICATE_TYPE = 'dev.sigstore.bundle.predicateType';
/** How registries say that they have no referrers API. */
const NO_REFERRERS = [400, 404, 405, 406];
const MAX_PAGES = 100;
/** cosign 3 matches the hash to the curve. Before that, every key signed with SHA-256. */
const HASH_OF_CURVE: Readonly<Record<string, string>> = { secp384r1: 'sha384', secp521r1: 'sha512' };
const KEY_TYPES = ['ec', 'rsa', 'ed25519'];

/** A statement about an artifact. It means nothing until its signature has been checked. */
interface SignedPayload {
  /** The bytes that are signed. */
  readonly message: Buffer;
  readonly signature: Buffer;
  /** The manifests that it approves, as read from those bytes. */
  readonly digests: readonly string[];
}

/** Throws unless one of the keys has signed this very digest. It asks no transparency log. */
export async function verifySignature(
  client: RegistryClient,
  digest: string,
  publicKeys: readonly string[],
): Promise<void> {
  const keys = publicKeys.flatMap((text) => parsePublicKey(text) ?? []);
  const published = new PublishedSignatures(client, digest);
  let problem = 'has no cosign signature. Sign it with "cosign sign --key".';
  for await (const { message, signature, digests } of published.all()) {
    problem =
      'has signatures, but none is valid for it under the trusted keys. Sign it again, or add the right public key.';
    if (!digests.includes(digest)) continue;
    for (const key of keys) if (await isSignedBy(key, message, signature)) return;
  }
  throw published.failure ?? new VerificationError(`The manifest ${digest} ${problem}`);
}

/** Parses a public key. Returns undefined unless it is of a type that cosign signs with. */
export function parsePublicKey(text: string): KeyObject | undefined {
  // Node would also take a private key, or a certificate whose chain nobody checks.
  const pem = /-----BEGIN ((?:RSA )?PUBLIC KEY)-----[^-]+-----END \1-----/.exec(text)?.[0];
  try {
    const key = pem === undefined ? undefined : createPublicKey(pem);
    return KEY_TYPES.includes(key?.asymmetricKeyType ?? '') ? key : undefined;
  } catch {
    return undefined;
  }
}

/** Checks a signature under each scheme that cosign uses with such a key. */
export async function isSignedBy(key: KeyObject, message: Buffer, signature: Buffer): Promise<boolean> {
  if (key.asymmetricKeyType === 'ed25519')
    return verify(null, message, key, signature) || isPrehashedEd25519(key, message, signature);
  const matched = HASH_OF_CURVE[key.asymmetricKeyDetails?.namedCurve ?? ''];
  return ['sha256', ...(matched ? [matched] : [])].some((hash) => verify(hash, message, key, signature));
}

/** Ed25519ph, which cosign 3 signs with and node:crypto lacks. */
async function isPrehashedEd25519(key: KeyObject, message: Buffer, signature: Buffer): Promise<boolean> {
  const { ed25519ph } = await import('@noble/curves/ed25519.js');
  const point = Buffer.from(key.export({ format: 'jwk' }).x ?? '', 'base64url');
  return (
    signature.length === ed25519ph.lengths.signature && ed25519ph.verify(signature, message, point, { zip215: false })
  );
}

/** Finds what cosign has stored in a registry beside one manifest. Nothing found here is trusted. */
class PublishedSignatures {
  /** The first read that failed. It does not end the search, since one good signature is enough. */
  failure: SourceError | undefined;
  private readonly tag: string;

  constructor(
    private readonly client: RegistryClient,
    private readonly digest: string,
  ) {
    this.tag = digest.replace(':', '-');
  }

  async *all(): AsyncGenerator<SignedPayload> {
    const legacy = await this.read(`manifests/${this.tag}.sig`, MANIFESTS);
    for (const layer of listAt(tryParseJson(legacy?.body), 'layers')) {
      const signature = stringAt(layer, 'annotations', SIGNATURE);
      const payload = signature && (await this.content('blobs', layer));
      if (payload) yield simpleSigningPayload(payload, signature);
    }
    for await (const referrer of this.referrers()) {
      // The index cannot narrow the search: its artifactType is often that of the empty config.
      const manifest = tryParseJson(await this.content('manifests', referrer, MANIFESTS));
      const [layer] = listAt(manifest, 'layers');
      const predicate = stringAt(manifest, 'annotations', PREDICATE_TYPE) ?? SIGN_PREDICATE;
      if (predicate !== SIGN_PREDICATE || !stringAt(layer, 'mediaType')?.startsWith(BUNDLE)) continue;
      const bundle = await this.content('blobs', layer);
      if (bundle) yield* bundlePayloads(bundle);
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
    yield* listAt(tryParseJson((await this.read(`manifests/${this.tag}`, INDEX))?.body), 'manifests');
  }

  private async content(folder: string, descriptor: Json | undefined, accept?: string): Promise<Buffer | undefined> {
    const digest = stringAt(descriptor, 'digest') ?? '';
    return DIGEST.test(digest) ? (await this.read(`${folder}/${digest}`, accept))?.body : undefined;
  }

  private async read(path: string, accept?: string, absent = [404]): Promise<HttpAnswer | undefined> {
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

/** Reads a layer of a `.sig` tag, with the signature from its annotation. */
function simpleSigningPayload(payload: Buffer, signature: string): SignedPayload {
  const digest = stringAt(tryParseJson(payload), 'critical', 'image', 'docker-manifest-digest');
  return { message: payload, signature: Buffer.from(signature, 'base64'), digests: digest ? [digest] : [] };
}

/** Reads a Sigstore bundle. An attestation, such as the result of a scan, is no approval and is left out. */
function bundlePayloads(bundle: Buffer): SignedPayload[] {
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

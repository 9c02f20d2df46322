import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import { VerificationError } from '../fetching.js';
import type { RegistryClient } from '../registry-client.js';
import { PublishedClaims } from './claims.js';

/** Returns only if one of the keys has signed this very digest. No transparency log is asked. */
export async function verifySignature(
  client: RegistryClient,
  digest: string,
  publicKeys: readonly string[],
): Promise<void> {
  const keys = publicKeys.flatMap((text) => parsePublicKey(text) ?? []);
  const claims = new PublishedClaims(client, digest);
  let problem = 'has no cosign signature. Sign it with "cosign sign --key".';
  for await (const { message, signature, digests } of claims.all()) {
    problem =
      'has signatures, but none is valid for it under the trusted keys. Sign it again, or add the right public key.';
    if (!digests.includes(digest)) continue;
    for (const key of keys) if (await isSignedBy(key, message, signature)) return;
  }
  throw claims.failure ?? new VerificationError(`The manifest ${digest} ${problem}`);
}

/** cosign 3 matches the hash to the curve. Before that, every key signed with SHA-256. */
const HASH_OF_CURVE: Readonly<Record<string, string>> = { secp384r1: 'sha384', secp521r1: 'sha512' };
const KEY_TYPES = ['ec', 'rsa', 'ed25519'];

/** Undefined unless the text is a public key of a type that cosign signs with. */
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

import { VerificationError } from '../fetching.js';
import type { RegistryClient } from '../registry-client.js';
import { isSignedBy, parsePublicKey } from './public-key.js';
import { PublishedClaims } from './published-claims.js';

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

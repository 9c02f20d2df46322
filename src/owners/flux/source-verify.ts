import { Blocked, type Inputs, unsupported } from '../../lifecycle/managed-api.js';
import { isObject, type Json, stringAt } from '../../manifest/json.js';
import { parsePublicKey } from '../../sources/cosign/verify.js';
import { refusedVerification } from './source-check.js';
import { readSecret } from './source-secrets.js';
import { VERIFICATION_ERROR } from './source-status.js';

/** The public keys that a `verify` field names, if it is set. `parent` says where that is, for messages. */
export async function trustedKeys(
  verify: Json | undefined,
  { parent, namespace }: { readonly parent: string; readonly namespace?: string },
  inputs: Inputs,
): Promise<string[] | undefined> {
  if (!isObject(verify)) return undefined;
  // Checked again here, since `plan` and `keep` fetch charts for HelmReleases that nothing else has checked.
  const [refused] = refusedVerification(verify);
  if (refused) throw unsupported(`${parent}.${refused.field}`, refused.wayOut);
  const name = stringAt(verify, 'secretRef', 'name') ?? '';
  const { title, data } = await readSecret(
    { namespace, name },
    `${parent}.verify.secretRef`,
    VERIFICATION_ERROR,
    inputs,
  );
  const keys = Object.entries(data).filter(([key]) => key.endsWith('.pub'));
  if (keys.length === 0)
    throw new Blocked(VERIFICATION_ERROR, `${title} has no public key. Add one under a name that ends in .pub.`);
  return keys.map(([key, text = '']) => {
    if (parsePublicKey(text)) return text;
    throw new Blocked(
      VERIFICATION_ERROR,
      `${key} in ${title} is not an ECDSA, RSA or Ed25519 public key in PEM. Replace it.`,
    );
  });
}

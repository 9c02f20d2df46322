import { type Json, listAt, stringAt } from '../../manifest/json.js';
import { parseJson } from '../../manifest/json-text.js';

const IN_TOTO = 'application/vnd.in-toto+json';
export const SIGN_PREDICATE = 'https://sigstore.dev/cosign/sign/v1';

/** What somebody says of an artifact. It counts for nothing until the signature has been checked. */
export interface Claim {
  /** The bytes that are signed. */
  readonly message: Buffer;
  readonly signature: Buffer;
  /** The manifests that it vouches for, as read from those bytes. */
  readonly digests: readonly string[];
}

/** A layer of a `.sig` tag, with the signature from its annotation. */
export function simpleSigningClaim(payload: Buffer, signature: string): Claim {
  const digest = stringAt(jsonOrNothing(payload), 'critical', 'image', 'docker-manifest-digest');
  return { message: payload, signature: Buffer.from(signature, 'base64'), digests: digest ? [digest] : [] };
}

/** A Sigstore bundle. An attestation, such as the result of a scan, is no approval and so makes no claim. */
export function bundleClaims(bundle: Buffer): Claim[] {
  const parsed = jsonOrNothing(bundle);
  if (stringAt(parsed, 'dsseEnvelope', 'payloadType') !== IN_TOTO) return [];
  const payload = Buffer.from(stringAt(parsed, 'dsseEnvelope', 'payload') ?? '', 'base64');
  const statement = jsonOrNothing(payload);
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

export function jsonOrNothing(bytes: Buffer | undefined): Json | undefined {
  try {
    return bytes && parseJson(bytes.toString());
  } catch {
    return undefined;
  }
}

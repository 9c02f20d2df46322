import { type RevisionRef, revisionsInForce, type StoredRelease } from '../../helm/revision-ref.js';
import { SECRETS } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { messageOf } from '../../util/errors.js';
import type { Cluster } from '../cluster.js';
import { DeclaredSecrets } from './declared-secrets.js';
import type { Release } from './release.js';

/** Looking for a value takes many times its size in memory. */
const MAX_KIB = 512;

/** The Secret values of revisions that are no longer in force. A password that was rotated may still work. */
export interface EarlierSecrets {
  /** Those that need not be read again. */
  readonly revisions: readonly RevisionRef[];
  /** Each is a Secret's `data`. */
  readonly data: readonly JsonObject[];
  /** Why some of the values are not known. */
  readonly problem?: string;
}

export function earlierRevisions(stored: StoredRelease): RevisionRef[] {
  const inForce = revisionsInForce(stored);
  return stored.revisions.filter((ref) => !inForce.includes(ref));
}

/** The revisions with Secret values that the loaded release does not hold. */
export function revisionsToMask({ stored, head }: Release): RevisionRef[] {
  return [...earlierRevisions(stored), ...(head.hasDeletedHookSecret ? [head.ref] : [])];
}

/** Keeps only the values that `current` does not have. It does not fail, since masking must not keep a heal from ending. */
export async function readEarlierSecrets(
  { client }: Cluster,
  revisions: readonly RevisionRef[],
  current?: Release,
): Promise<EarlierSecrets> {
  const known = current?.objects.flatMap(({ declarations }) => declarations.map(({ body }) => body));
  const declared = new DeclaredSecrets(MAX_KIB << 10, known);
  try {
    await declared.read(client, revisions);
  } catch (error) {
    return { revisions: [], data: declared.data, problem: messageOf(error) };
  }
  return declared.overfull
    ? { revisions, data: [], problem: `they hold more than ${MAX_KIB} KiB of other Secret values.` }
    : { revisions, data: declared.data };
}

/** The values of all stored revisions and of the live Secrets, for a command that works on one release. */
export async function readAllSecrets({ client }: Cluster, { objects, stored }: Release): Promise<EarlierSecrets> {
  const secrets = new DeclaredSecrets();
  await secrets.readLive(objects, (ref) => client.get(SECRETS, ref));
  await secrets.read(client, stored.revisions);
  return { revisions: stored.revisions, data: secrets.data };
}

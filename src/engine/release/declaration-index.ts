import { createHash } from 'node:crypto';
import { parseManifest } from '../../helm/manifest.js';
import type { ReleaseRecord } from '../../helm/record.js';
import { type ReleaseId, revisionsInForce, type StoredRelease } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../../helm/storage.js';
import { ApiError, ConnectionError } from '../../kube/api-error.js';
import type { KubeReader } from '../../kube/client.js';
import { type ObjectRef, objectKey, refOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';

/** Twice as many as one manifest may have, each with and without its namespace. Failed revisions can add more. */
const MAX_DIGESTS = 40_000;
const DIGEST_BYTES = 64;
const INDEX_BYTES = 512;

/** What tells which of two releases claimed an object last. */
export interface Declarer extends ReleaseId {
  readonly head: Pick<ReleaseRecord, 'ref' | 'targetNamespace' | 'startedAt'>;
}

/** Which objects a release declares, without the objects. */
export interface DeclarationIndex {
  readonly declarer: Declarer;
  readonly bytes: number;
  declares(ref: ObjectRef): boolean;
}

/** Names a release as the annotations of its objects do. */
export function claimBy({ name, head }: Declarer): string {
  return `${head.targetNamespace}/${name}`;
}

/** Says whether reading a release again may succeed after this error. */
export function isTemporary(error: KeelsonError): boolean {
  return [ApiError, ConnectionError, ReleaseMovedError].some((type) => error instanceof type);
}

/** A forged name can be of any length. */
function digestOfRef(ref: ObjectRef): string {
  return createHash('sha256').update(objectKey(ref)).digest().toString('base64', 0, 12);
}

export async function readDeclarationIndex(client: KubeReader, stored: StoredRelease): Promise<DeclarationIndex> {
  const { namespace, name } = stored;
  const digests = new Set<string>();
  const add = ({ manifest, ref, targetNamespace, startedAt }: ReleaseRecord): Declarer['head'] => {
    for (const declared of parseManifest(manifest, name, targetNamespace).objects.map(refOf)) {
      // Whether its kind has namespaces shows only in the object that is asked about.
      digests.add(digestOfRef({ ...declared, namespace: declared.namespace ?? targetNamespace }));
      digests.add(digestOfRef({ ...declared, namespace: undefined }));
    }
    if (digests.size > MAX_DIGESTS) throw new KeelsonError(`The release ${namespace}/${name} has too many objects.`);
    return { ref, targetNamespace, startedAt };
  };
  for (const ref of revisionsInForce(stored).slice(0, -1)) await readRecord(client, ref).then(add);
  const head = await readRecord(client, stored.head).then(add);
  return {
    declarer: { namespace, name, head },
    bytes: INDEX_BYTES + digests.size * DIGEST_BYTES,
    declares: (ref) => digests.has(digestOfRef(ref)),
  };
}

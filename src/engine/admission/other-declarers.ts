import { isHeld, revisionsInForce, type StoredRelease } from '../../helm/revision-ref.js';
import type { KubeReader } from '../../kube/client.js';
import type { JsonObject } from '../../manifest/json.js';
import { type ObjectRef, refOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import type { ReleaseContext } from '../context.js';
import { refusalForClaimant } from '../heal/other-releases.js';
import { FreshReads } from '../heal/preflight.js';
import { readDeclarationIndex } from '../release/declarers.js';

/** A person waits while their records are read. */
const MOST_READ = 4;

/** The other releases that a deletion may be about. */
export interface OtherReleases {
  /** The guarded ones that declare the object. */
  readonly declaring: readonly ReleaseContext[];
  /** All that the watch on Helm's storage shows, guarded or not. */
  stored(): readonly StoredRelease[];
}

/**
 * True if deleting the object is another release's business: that one has taken it over, or declares it too and Helm is
 * at work on it. Helm deletes with no field manager, and whether or not the object is still its release's.
 */
export async function isDeletedForAnother(
  context: ReleaseContext,
  live: JsonObject,
  { declaring, stored }: OtherReleases,
): Promise<boolean> {
  const ref = refOf(live);
  const latest = stored()
    .filter(({ head }) => isHeld(head))
    .sort((a, b) => Number(b.head.resourceVersion) - Number(a.head.resourceVersion))
    .slice(0, MOST_READ);
  const signs = await Promise.all([
    refusalForClaimant(context, live).then(Boolean),
    ...declaring.map((other) => new FreshReads(other).helmHasBegun(true)),
    ...latest.map((release) => hasDeclared(context.cluster.client, release, ref)),
  ]);
  return signs.includes(true);
}

/** An upgrade or a rollback deletes what the revisions before it declared. A damaged record must not switch `deny` off. */
function hasDeclared(client: KubeReader, release: StoredRelease, ref: ObjectRef): Promise<boolean> {
  const revisions = release.revisions.slice(0, -1);
  const before = revisions.at(-1);
  const heads = [release.head, ...(before ? revisionsInForce({ ...release, head: before, revisions }) : [])];
  const answers = heads.slice(0, MOST_READ).map((head) =>
    readDeclarationIndex(client, { ...release, head, revisions: [head] }).then(
      (index) => index.declares(ref),
      (error: unknown) => (error instanceof KeelsonError ? false : Promise.reject(error)),
    ),
  );
  return Promise.all(answers).then((all) => all.includes(true));
}

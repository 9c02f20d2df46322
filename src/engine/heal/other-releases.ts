import type { Finding } from '../../drift/finding.js';
import { CLAIM_KEYS, claimOf } from '../../helm/manifest.js';
import { isHeld, releaseKey, type StoredRelease } from '../../helm/revision-ref.js';
import type { ObjectRef } from '../../manifest/object.js';
import { matchesAnyGlob } from '../../util/glob.js';
import type { WriteRefusal } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import type { Inspection } from '../inspect/inspection.js';
import { claimBy, type Declarer, isTemporary } from '../release/declaration-index.js';
import type { Unreadable } from '../strays/declarers.js';
import { FLUX_NAMESPACE } from '../trust.js';
import { claimantOf, refusalForClaimant } from './claimant.js';

/** Releases in these often install into other namespaces. */
const SYSTEM_NAMESPACES = ['kube-system', FLUX_NAMESPACE];
const WAY_OUT = 'Take it out of one of the two charts, or upgrade the release that is to have it.';

/** The other release that the live object's annotations name, if they name one. */
export function claimingRelease(context: ReleaseContext, inspection: Inspection): string | undefined {
  const claimant = inspection.state === 'compared' ? claimantOf(context, inspection.live) : undefined;
  return claimant && releaseKey(claimant);
}

/** Those of `drift` with which the object's annotations name another release. */
export function claimChanges(context: ReleaseContext, inspection: Inspection, drift: readonly Finding[]): Finding[] {
  const isClaim = ({ at: { path } }: Finding): boolean =>
    path[0] === 'metadata' && path[1] === 'annotations' && CLAIM_KEYS.some((key) => key === path[2]);
  return claimingRelease(context, inspection) ? drift.filter(isClaim) : [];
}

/**
 * Refuses a write to an object that belongs to another release. Its annotations say whose it is. Where it is missing, has
 * lost them, or they name a release that does not declare it, it belongs to the declaring release that claimed it last.
 */
export async function refusalForOtherRelease(
  context: ReleaseContext,
  inspection: Inspection,
): Promise<WriteRefusal | undefined> {
  const live = inspection.state === 'compared' ? inspection.live : undefined;
  const refusal = live && (await refusalForClaimant(context, live));
  if (refusal) return refusal;
  const { release, seen, options } = context;
  const { key, ref } = inspection.object;
  const voidClaim = claimingRelease(context, inspection);
  const lastSeen = [seen.claims.get(key), seen.formerClaims.get(key)].find((claim) => claim !== voidClaim);
  const isClaimed = !voidClaim && claimOf(live).name !== undefined;
  if (isClaimed || lastSeen === claimBy(release)) return undefined;

  const near = [release.namespace, ref.namespace ?? '*', ...SYSTEM_NAMESPACES, ...(options.requester.trust ?? [])];
  const mayDeclare = (stored: StoredRelease): boolean =>
    releaseKey(stored) !== releaseKey(release) &&
    (matchesAnyGlob(near, stored.namespace) || stored.name === lastSeen?.split('/')[1]);
  const { declarers, unreadable } = await context
    .declarers()
    .declaring({ ref, claim: lastSeen }, release.namespace, mayDeclare);
  return [
    ...declarers.map((rival) => refusalForRival(release, rival, lastSeen)),
    ...unreadable.map((other) => refusalForUnreadable(release, ref, other)),
  ].find(Boolean);
}

/** A damaged record stays so. It counts only from a namespace that is involved anyway, or any tenant could stop the heal. */
function refusalForUnreadable(
  release: Declarer,
  ref: ObjectRef,
  { stored, error }: Unreadable,
): WriteRefusal | undefined {
  const temporary = isTemporary(error);
  const isInvolved = stored.namespace === release.namespace || stored.namespace === ref.namespace;
  if (stored.head.createdAt < release.head.ref.createdAt || !(temporary || isInvolved)) return undefined;
  return {
    refusal: `The release ${releaseKey(stored)} may have taken it over, and cannot be read. ${error.message}`,
    temporary,
  };
}

/** Every install, upgrade and rollback writes its release's name on each object, so the latest one has the last word. */
function refusalForRival(release: Declarer, rival: Declarer, lastSeen: string | undefined): WriteRefusal | undefined {
  const declares = `The release ${releaseKey(rival)} declares it too`;
  if (isHeld(rival.head.ref))
    return {
      refusal: `${declares}, and a Helm operation on that release is in progress. Heal again once it has finished.`,
      temporary: true,
    };
  if (lastSeen === claimBy(rival) || ranBefore(release, rival))
    return { refusal: `${declares}, and claimed it last. Heal that release instead. ${WAY_OUT}` };
  return ranBefore(rival, release)
    ? undefined
    : { refusal: `${declares}, and Keelson cannot tell which of the two applied it last. ${WAY_OUT}` };
}

/** The clocks of Helm and of the API server must agree: one can be wrong, and a restored backup resets the other. */
function ranBefore({ head: first }: Declarer, { head: second }: Declarer): boolean {
  // A revision that failed may not have come to the object.
  return (
    second.ref.status === 'deployed' &&
    first.startedAt < second.startedAt &&
    first.ref.createdAt <= second.ref.createdAt
  );
}

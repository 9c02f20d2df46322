import { KeelsonError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { type ObjectRef, refOf } from '../common/object.js';
import type { Finding } from '../drift/finding.js';
import { writersOf } from '../drift/managed-fields.js';
import { isUsedByPeople } from '../drift/managers.js';
import { CLAIM_KEYS, claimOf } from '../helm/manifest.js';
import { isHeld, type ReleaseId, releaseKey, STUCK_MS, type StoredRelease } from '../helm/revision-ref.js';
import { isReleaseName, listCatalog, StorageForbiddenError } from '../release/catalog.js';
import type { WriteRefusal } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { claimBy, type Declarer, isTemporary, readDeclarationIndex, type Unreadable } from '../release/declarers.js';
import type { Inspection } from '../release/inspect/inspection.js';
import { FLUX_NAMESPACE } from '../release/permit.js';

/** Releases in these often install into other namespaces. */
const SYSTEM_NAMESPACES = ['kube-system', FLUX_NAMESPACE];
const ADVICE = 'Take it out of one of the two charts, or upgrade the release that is to have it.';
const NAMESPACE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const REFUSALS = {
  declares: '. Take it out of one of the two charts, or correct the annotations by hand.',
  'at-work': ', on which a Helm operation is in progress. Heal again once it has finished.',
  stuck: ', which has been pending for over an hour. Roll that back, or correct the annotations by hand.',
  installed: ", and no person's tool wrote them. If it is not that release's, correct the annotations by hand.",
};

/** Returns the other release that the live object's annotations name, as `namespace/name`. */
export function claimingRelease(context: ReleaseContext, inspection: Inspection): string | undefined {
  const claimant = inspection.state === 'compared' ? claimantOf(context, inspection.live) : undefined;
  return claimant && releaseKey(claimant);
}

/** Returns the drift in the annotations that makes them name another release. */
export function claimChanges(context: ReleaseContext, inspection: Inspection, drift: readonly Finding[]): Finding[] {
  const isClaim = ({ at: { path } }: Finding): boolean =>
    path[0] === 'metadata' && path[1] === 'annotations' && CLAIM_KEYS.some((key) => key === path[2]);
  return claimingRelease(context, inspection) ? drift.filter(isClaim) : [];
}

/**
 * Refuses a write to an object that belongs to another release, as its annotations normally show. If the object is
 * missing, has lost them, or they name a release that does not declare it, it belongs to the declaring release that
 * claimed it last.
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
  const disprovedClaim = claimingRelease(context, inspection);
  const lastSeen = [seen.claims.get(key), seen.formerClaims.get(key)].find((claim) => claim !== disprovedClaim);
  const isClaimed = !disprovedClaim && claimOf(live).name !== undefined;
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

/**
 * Refuses because of a release that cannot be read. A damaged record stays damaged, so it counts only in the namespace
 * of the release or the object. Otherwise any tenant could block the heal.
 */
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

/** Every install, upgrade and rollback writes its release's name on each object, so the latest one decides. */
function refusalForRival(release: Declarer, rival: Declarer, lastSeen: string | undefined): WriteRefusal | undefined {
  const declares = `The release ${releaseKey(rival)} declares it too`;
  if (isHeld(rival.head.ref))
    return {
      refusal: `${declares}, and a Helm operation on that release is in progress. Heal again once it has finished.`,
      temporary: true,
    };
  if (lastSeen === claimBy(rival) || ranBefore(release, rival))
    return { refusal: `${declares}, and claimed it last. Heal that release instead. ${ADVICE}` };
  return ranBefore(rival, release)
    ? undefined
    : { refusal: `${declares}, and Keelson cannot tell which of the two applied it last. ${ADVICE}` };
}

/**
 * Requires Helm's clock and the API server's to agree: the first can be wrong, and a restored backup resets the second.
 */
function ranBefore({ head: first }: Declarer, { head: second }: Declarer): boolean {
  // A revision that failed may not have come to the object.
  return (
    second.ref.status === 'deployed' &&
    first.startedAt < second.startedAt &&
    first.ref.createdAt <= second.ref.createdAt
  );
}

/** Returns the other release that an object's annotations name, with the namespace that it installs into. */
export function claimantOf({ release }: ReleaseContext, live: JsonObject): ReleaseId | undefined {
  const own = { name: release.name, namespace: release.head.targetNamespace };
  const { name = own.name, namespace = own.namespace } = claimOf(live);
  return name === own.name && namespace === own.namespace ? undefined : { name, namespace };
}

/**
 * Refuses a write to an object whose annotations name another release, unless a person wrote them and that release is
 * known not to declare it. Anyone can edit the annotations, so such a name protects nothing.
 */
export async function refusalForClaimant(context: ReleaseContext, live: JsonObject): Promise<WriteRefusal | undefined> {
  const claimant = claimantOf(context, live);
  if (!claimant || !isReleaseName(claimant.name) || !NAMESPACE_NAME.test(claimant.namespace)) return undefined;
  const named = `Its annotations name another release, ${releaseKey(claimant)}`;
  try {
    const relation = await relationOf(context, claimant, live);
    return relation && { refusal: `${named}${REFUSALS[relation]}`, temporary: relation === 'at-work' };
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return {
      refusal: `${named}, which cannot be looked up. If it is not that release's, correct the annotations by hand. ${error.message}`,
      temporary: isTemporary(error),
    };
  }
}

/** Returns why the named release has a claim to the object, or undefined if it has none. It throws if that is unknown. */
async function relationOf(
  context: ReleaseContext,
  claimant: ReleaseId,
  live: JsonObject,
): Promise<keyof typeof REFUSALS | undefined> {
  const ref = refOf(live);
  const hasSameName = (stored: StoredRelease): boolean =>
    stored.name === claimant.name && releaseKey(stored) !== releaseKey(context.release);
  const { declarers } = await context
    .declarers()
    .declaring({ ref, claim: releaseKey(claimant) }, context.release.namespace, hasSameName);
  if (declarers.some(({ head }) => head.targetNamespace === claimant.namespace)) return 'declares';

  // That answer may be from before the release was installed, so only a fresh one can allow a write.
  for (const stored of (await storedUnderName(context, claimant)).filter(hasSameName)) {
    if (stored.head.status === 'uninstalled') continue;
    const index = await readDeclarationIndex(context.cluster.client, stored).catch((error: unknown) => {
      // A damaged record in a third namespace does not count, or any tenant could stop the heal.
      if (error instanceof KeelsonError && !isTemporary(error) && stored.namespace !== claimant.namespace)
        return undefined;
      throw error;
    });
    if (index?.declarer.head.targetNamespace !== claimant.namespace) continue;
    if (index.declares(ref)) return 'declares';
    // The revision before may declare it, and Helm be about to delete it.
    const { modifiedAt, createdAt } = stored.head;
    if (isHeld(stored.head)) return context.cluster.now() - (modifiedAt ?? createdAt) > STUCK_MS ? 'stuck' : 'at-work';
  }
  return isClaimedByHand(context, live) ? undefined : 'installed';
}

/** Checks whether a person's tool wrote the annotations. If an installer did, its release may just be out of sight. */
function isClaimedByHand({ settings }: ReleaseContext, live: JsonObject): boolean {
  const people = writersOf(live).filter(({ manager }) => isUsedByPeople(manager, settings.manualManagers));
  return people.some((writer) => CLAIM_KEYS.some((key) => writer.wrote('annotations', key)));
}

/** A release can be stored in another namespace than the one that it installs into, as Flux's often are. */
async function storedUnderName(
  { cluster }: ReleaseContext,
  { name, namespace }: ReleaseId,
): Promise<readonly StoredRelease[]> {
  const everywhere = await listCatalog(cluster.client, { names: [name] }).catch((error: unknown) =>
    error instanceof StorageForbiddenError ? undefined : Promise.reject(error),
  );
  if (everywhere?.forbidden.size === 0) return everywhere.releases;
  const { releases, forbidden } = await listCatalog(cluster.client, { namespace, names: [name] });
  const [refusal] = forbidden.values();
  if (refusal) throw new StorageForbiddenError(refusal.message);
  return [...releases, ...(everywhere?.releases ?? [])];
}

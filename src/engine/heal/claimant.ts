import { writersOf } from '../../drift/managed-fields.js';
import { isUsedByPeople } from '../../drift/managers.js';
import { CLAIM_KEYS, claimOf } from '../../helm/manifest.js';
import { isHeld, type ReleaseId, releaseKey, STUCK_MS, type StoredRelease } from '../../helm/revision-ref.js';
import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import { KeelsonError } from '../../util/errors.js';
import type { WriteRefusal } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import { isReleaseName, listCatalog, StorageForbiddenError } from '../release/catalog.js';
import { isTemporary, readDeclarationIndex } from '../release/declaration-index.js';

const NAMESPACE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const REFUSALS = {
  declares: '. Take it out of one of the two charts, or correct the annotations by hand.',
  'at-work': ', on which a Helm operation is in progress. Heal again once it has finished.',
  stuck: ', which has been pending for over an hour. Roll that back, or correct the annotations by hand.',
  installed: ", and no person's tool wrote them. If it is not that release's, correct the annotations by hand.",
};

/** The release that an object's annotations name, if it is not this one. Its namespace is the one that it installs into. */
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
    return relation === 'none'
      ? undefined
      : { refusal: `${named}${REFUSALS[relation]}`, temporary: relation === 'at-work' };
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return {
      refusal: `${named}, which cannot be looked up. If it is not that release's, correct the annotations by hand. ${error.message}`,
      temporary: isTemporary(error),
    };
  }
}

/** Finds out what the named release has to do with the object. It throws if that cannot be told. */
async function relationOf(
  context: ReleaseContext,
  claimant: ReleaseId,
  live: JsonObject,
): Promise<keyof typeof REFUSALS | 'none'> {
  const ref = refOf(live);
  const isNamesake = (stored: StoredRelease): boolean =>
    stored.name === claimant.name && releaseKey(stored) !== releaseKey(context.release);
  const { declarers } = await context
    .declarers()
    .declaring({ ref, claim: releaseKey(claimant) }, context.release.namespace, isNamesake);
  if (declarers.some(({ head }) => head.targetNamespace === claimant.namespace)) return 'declares';

  // That answer may be from before the release was installed, so only a fresh one can allow a write.
  for (const stored of (await storedUnderName(context, claimant)).filter(isNamesake)) {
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
  return isClaimedByHand(context, live) ? 'none' : 'installed';
}

/** True if a person's tool wrote the annotations. Otherwise an installer did so for a release, which may be out of sight. */
function isClaimedByHand({ settings }: ReleaseContext, live: JsonObject): boolean {
  return writersOf(live).some(
    ({ manager, fields }) =>
      isUsedByPeople(manager, settings.manualManagers) &&
      CLAIM_KEYS.some((key) => fields.has(['f:metadata', 'f:annotations', `f:${key}`])),
  );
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

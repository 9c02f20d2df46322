import { claimOf } from '../../helm/manifest.js';
import { isHeld, releaseKey, type StoredRelease } from '../../helm/revision-ref.js';
import { matchesAnyGlob } from '../../util/glob.js';
import type { WriteRefusal } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import type { Inspection } from '../inspect/inspection.js';
import type { Declarer } from '../release/declaration-index.js';

/** Releases in these often install into other namespaces. */
const SYSTEM_NAMESPACES = ['kube-system', 'flux-system'];
const WAY_OUT = 'Take it out of one of the two charts, or upgrade the release that is to have it.';

/** The other release that the live object's annotations name, if they name one. */
export function claimingRelease({ release }: ReleaseContext, inspection: Inspection): string | undefined {
  if (inspection.state !== 'compared') return undefined;
  const own = { name: release.name, namespace: release.head.targetNamespace };
  const { name = own.name, namespace = own.namespace } = claimOf(inspection.live);
  return name === own.name && namespace === own.namespace ? undefined : `${namespace}/${name}`;
}

/**
 * Refuses a write to an object that belongs to another release. Its annotations say whose it is. Where it is missing, or
 * has lost them, it belongs to the release that claimed it last among those that declare it.
 */
export async function refusalForOtherRelease(
  context: ReleaseContext,
  inspection: Inspection,
): Promise<WriteRefusal | undefined> {
  const claimant = claimingRelease(context, inspection);
  if (claimant)
    return {
      refusal: `Its annotations name another release, ${claimant}. Take it out of one of the two charts, or correct the annotations by hand.`,
    };
  const { release, seen, options } = context;
  const { key, ref } = inspection.object;
  const lastSeen = seen.claims.get(key);
  const isClaimed = inspection.state === 'compared' && claimOf(inspection.live).name !== undefined;
  if (isClaimed || lastSeen === claimBy(release)) return undefined;

  const near = [release.namespace, ref.namespace ?? '*', ...SYSTEM_NAMESPACES, ...(options.requester.trust ?? [])];
  const mayDeclare = (stored: StoredRelease): boolean =>
    releaseKey(stored) !== releaseKey(release) &&
    (matchesAnyGlob(near, stored.namespace) || stored.name === lastSeen?.split('/')[1]);
  const rivals = await context.declarers().declaring({ ref, claim: lastSeen }, release.namespace, mayDeclare);
  return rivals.map((rival) => refusalForRival(release, rival, lastSeen)).find(Boolean);
}

/** As the annotations of its objects name it. */
function claimBy({ name, head }: Declarer): string {
  return `${head.targetNamespace}/${name}`;
}

/** Every install, upgrade and rollback writes its release's name on each object, so the latest one has the last word. */
function refusalForRival(release: Declarer, rival: Declarer, lastSeen: string | undefined): WriteRefusal | undefined {
  const declares = `The release ${releaseKey(rival)} declares it too`;
  if (isHeld(rival.head.ref))
    return { refusal: `${declares}, and Helm is at work on that. Heal again once it has finished.`, temporary: true };
  if (lastSeen === claimBy(rival) || ranBefore(release, rival))
    return { refusal: `${declares}, and claimed it last. Heal that release instead. ${WAY_OUT}` };
  return ranBefore(rival, release)
    ? undefined
    : { refusal: `${declares}, and which of the two claimed it last cannot be told. ${WAY_OUT}` };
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

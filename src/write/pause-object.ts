// Pauses one object by an annotation on it, for someone who may edit the object, but not the Secrets of its release.

import { InputError, KeelsonError, NotFoundError } from '../common/errors.js';
import type { JsonObject } from '../common/json.js';
import { annotationOf, describeRef, refOf } from '../common/object.js';
import { formatDuration, formatTime } from '../common/units.js';
import { PAUSE_KEYS } from '../drift/bookkeeping.js';
import { claimOf } from '../helm/manifest.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import { storedKinds } from '../kube/discovery.js';
import type { Resource } from '../kube/resource.js';
import { settingsFor } from '../policy/settings.js';
import type { Cluster } from '../release/cluster.js';
import { isNamed } from '../release/open-release.js';
import { readClusterPolicies } from '../release/read-policies.js';
import { endOfObjectPause, MAX_OBJECT_PAUSE_MS, type Pause } from '../release/state/pauses.js';
import { endOf, type PauseRequest } from './pause.js';

interface LiveObject {
  readonly resource: Resource;
  readonly live: JsonObject;
}

/** Sets the annotation. A heal that is under way fails on the object's new version, and then sees the pause. */
export async function pauseObject(
  cluster: Cluster,
  release: ReleaseId,
  text: string,
  request: PauseRequest,
): Promise<Pause> {
  const until = endOf(request, cluster.now());
  if (request.untilAdopted || (request.forMs ?? 0) > MAX_OBJECT_PAUSE_MS)
    throw new InputError(
      `Without rights on the Secrets of ${release.namespace}, a pause lasts for ${formatDuration(MAX_OBJECT_PAUSE_MS)} at most. Pass --for with that duration or less.`,
    );
  const { resource, live } = await findLive(cluster, release, text);
  if (!settingsFor(release, await readClusterPolicies(cluster)).allowOptOut)
    throw new KeelsonError(
      `A DriftPolicy of ${releaseKey(release)} has allowOptOut: false, so a pause needs rights on its Secrets. Ask someone who has those.`,
      { code: 'FORBIDDEN' },
    );
  const { reason } = request;
  await cluster.annotatePause(resource, live, until, reason ?? null);
  return { object: refOf(live), at: formatTime(cluster.now()), until, reason, user: await cluster.whoAmI() };
}

/** Removes the annotation of an object, and returns its pause if that was in force. */
export async function resumeObject(cluster: Cluster, { resource, live }: LiveObject): Promise<Pause[]> {
  const annotation = annotationOf(live, PAUSE_KEYS.until);
  if (annotation === undefined) return [];
  await cluster.annotatePause(resource, live, null, null);
  const end = endOfObjectPause(annotation, cluster.now());
  return end ? [{ object: refOf(live), at: formatTime(cluster.now()), until: formatTime(end) }] : [];
}

/** Reads the object that `KIND/NAME` or `KIND/NAMESPACE/NAME` means. Its annotations must name the release. */
export async function findLive({ client }: Cluster, release: ReleaseId, text: string): Promise<LiveObject> {
  const [name = '', namespace = release.namespace] = text.split('/').slice(1).reverse();
  const kinds = (await storedKinds(client)).filter((one) => isNamed(text, { ...one, namespace, name }, one));
  for (const resource of name ? kinds : []) {
    const live = await client.get(resource, { namespace: resource.namespaced ? namespace : undefined, name });
    if (live && claimOf(live).name === release.name) return { resource, live };
    if (live)
      throw new InputError(
        `${describeRef(refOf(live))} does not belong to the release ${release.name}. Its annotation meta.helm.sh/release-name names the right one.`,
      );
  }
  throw new NotFoundError(`There is no object "${text}" (KIND/NAME) in the namespace ${namespace}. Check both.`);
}

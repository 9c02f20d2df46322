import { isDeepStrictEqual } from 'node:util';
import type { ManagedPolicy } from '../../engine/permit.js';
import { loadRelease, type Release, resourceOf } from '../../engine/release/release.js';
import { releaseKey } from '../../helm/revision-ref.js';
import { clusterNameOf } from '../../kube/config/secret-kubeconfig.js';
import type { Target } from '../../lifecycle/desired.js';
import type { Phase } from '../../lifecycle/managed-api.js';
import type { Observed } from '../../lifecycle/observe.js';
import type { ReleaseClient } from '../../lifecycle/release-client.js';
import { describeRef, type ObjectRef } from '../../manifest/object.js';
import type { Owner } from '../../owners/owner.js';
import { ensure } from '../../util/collections.js';
import { KeelsonError } from '../../util/errors.js';

/** The release that an object's latest pass worked on. */
export interface ReleaseClaim {
  readonly ref: ObjectRef & { readonly uid: string };
  readonly target: Target;
  /** Digests of the manifests that Keelson itself released. */
  readonly releasedDigests: readonly string[];
  /** False until the object has shown its right to the release. Until then it has no say in the healing. */
  readonly governs: boolean;
}

export function clusterOf({ kubeconfig }: Target): string | undefined {
  return kubeconfig && clusterNameOf(kubeconfig);
}

/** Works out what an object may claim, in the course of one pass. */
export class Claimant {
  #client: ReleaseClient | undefined;
  readonly #readable = new Map<string, Promise<boolean>>();

  constructor(
    private readonly ref: ReleaseClaim['ref'],
    private readonly trusted: boolean,
  ) {}

  /** What was shown for another release or account does not carry over. An empty claim has changes wake the object. */
  claimOnOpening(client: ReleaseClient, before: ReleaseClaim | undefined): ReleaseClaim {
    const { ref } = this;
    this.#client = client;
    const isSame = before?.ref.uid === ref.uid && isDeepStrictEqual(before?.target, client.target);
    return before && isSame ? before : { ref, target: client.target, governs: false, releasedDigests: [] };
  }

  /** `recorded` has the digests that the object's status gives as Keelson's work. */
  async claimAfter(
    target: Target,
    phase: Phase,
    observed: Observed | undefined,
    recorded: readonly string[],
  ): Promise<ReleaseClaim> {
    const { ref } = this;
    const isEntitled = this.trusted || target.kubeconfig !== undefined;
    // Being able to read a release in another namespace is no right to it. Having stored one of its revisions is.
    const hasRight = isEntitled || target.namespace === ref.namespace || observed?.owner === ref.uid;
    const releasedDigests = isEntitled ? recorded : await this.#readableOf(recorded, observed);
    return { ref, target, releasedDigests, governs: hasRight && phase.kind !== 'observing' };
  }

  async #readableOf(recorded: readonly string[], observed: Observed | undefined): Promise<string[]> {
    const [client, digest = ''] = [this.#client, observed?.head.manifestDigest];
    if (!client?.target.actAs || !observed || !recorded.includes(digest)) return [];
    return (await ensure(this.#readable, digest, () => mayReadAll(client, observed))) ? [digest] : [];
  }
}

/** False from the moment that the object names another release, namespace or cluster, whatever its pass is doing. */
export function isStillWanted({ ref: { uid }, target }: ReleaseClaim, { ref, release, destination }: Owner): boolean {
  if (ref.uid !== uid || destination.kind === 'unknown' || releaseKey(release) !== releaseKey(target)) return false;
  return clusterOf(target) === (destination.kind === 'remote' ? clusterNameOf(destination.secret) : undefined);
}

/** A managed release is healed unless something says otherwise. Its manifest is trusted if it is Keelson's own. */
export function policyOf(claim: ReleaseClaim, owner: Owner, release: Release, trusted: boolean): ManagedPolicy {
  const { kubeconfig, actAs, targetNamespace } = claim.target;
  // With Keelson's own rights, an untrusted object may not have healed what it could not install.
  const hasOwnRights = kubeconfig !== undefined || (actAs !== undefined && actAs === owner.policy.actAs);
  // The record says where objects without a namespace go, and after a failure older records count too.
  const revisions = [
    release.head,
    ...release.objects.flatMap(({ declarations }) => declarations.map((one) => one.revision)),
  ];
  const isOwnWork = revisions.every(
    (revision) =>
      revision.targetNamespace === targetNamespace && claim.releasedDigests.includes(revision.manifestDigest),
  );
  const trustsManifest = isOwnWork && (trusted || hasOwnRights);
  return {
    label: describeRef(claim.ref),
    digest: `managed ${trustsManifest}`,
    mode: 'heal',
    grantsHealing: true,
    trustsManifest,
  };
}

/**
 * Whether the release's user may read all that it declares beyond its namespace. The guard reads a trusted manifest's
 * objects with Keelson's rights and reports their values, and Flux's roles let a tenant write the status that vouches.
 */
async function mayReadAll({ cluster, kube }: ReleaseClient, { stored, head }: Observed): Promise<boolean> {
  try {
    const release = await loadRelease(cluster, stored);
    if (release.head.manifestDigest !== head.manifestDigest) return false;
    for (const object of release.objects.filter(({ ref }) => ref.namespace !== stored.namespace)) {
      const resource = resourceOf(object);
      if (resource instanceof KeelsonError) return false;
      await kube.get(resource, object.ref, { metadataOnly: true });
    }
    return true;
  } catch (error) {
    if (error instanceof KeelsonError) return false;
    throw error;
  }
}

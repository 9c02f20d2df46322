import { isDeepStrictEqual } from 'node:util';
import { ensure } from '../../common/collections.js';
import { describeRef, type ObjectRef } from '../../common/object.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { clusterNameOf } from '../../kube/config/remote-cluster.js';
import type { Policy } from '../../policy/policy.js';
import type { Owner } from '../../release/owners/owner.js';
import type { OwnerIndex, OwnerTrust } from '../../release/owners/owner-index.js';
import type { ManagedPolicy } from '../../release/permit.js';
import type { Release } from '../../release/release.js';
import type { ControllerEvent, ControllerEventBus, ReleaseView } from '../../report/events.js';
import type { ReleaseTarget } from './desired.js';
import { driftStatusOf, type StatusUpdate } from './status.js';

/** The release that an object's latest reconcile worked on. */
export interface ReleaseClaim {
  readonly ref: ObjectRef & { readonly uid: string };
  readonly target: ReleaseTarget;
  /** Digests of the manifests that Keelson itself released. */
  readonly releasedDigests: readonly string[];
  /** False until the object has shown its right to the release. Until then its settings do not affect healing. */
  readonly governs: boolean;
}

/** Records which object manages which release, and so links the lifecycle to drift detection. */
export class ManagedReleases {
  /** The keys of the objects that are being reconciled. */
  readonly running = new Set<string>();
  readonly #claims = new Map<string, ReleaseClaim>();
  readonly #byPlace = new Map<string, Set<string>>();
  readonly #drift = new Map<string, StatusUpdate['drift']>();
  readonly #pauses = new Map<string, string>();

  constructor(
    private readonly owners: { readonly index: OwnerIndex },
    private readonly trust: OwnerTrust,
    private readonly events: ControllerEventBus,
  ) {}

  get(key: string): ReleaseClaim | undefined {
    return this.#claims.get(key);
  }

  /** Replaces an object's claim, and announces that the policies of both releases may have changed. */
  set(key: string, claim: ReleaseClaim | undefined): void {
    const before = this.#claims.get(key);
    const place = before && placeKey(before.target, clusterOf(before.target));
    if (place && this.#byPlace.get(place)?.delete(key) && this.#byPlace.get(place)?.size === 0)
      this.#byPlace.delete(place);
    if (claim) {
      this.#claims.set(key, claim);
      ensure(this.#byPlace, placeKey(claim.target, clusterOf(claim.target)), () => new Set()).add(key);
    } else this.#claims.delete(key);
    for (const one of [before, claim]) if (one) this.events.emit({ kind: 'policies-changed', release: one.target });
  }

  #keysAt(place: string): string[] {
    return [...(this.#byPlace.get(place) ?? [])];
  }

  #claimsAt(release: ReleaseId, cluster: string | undefined): ReleaseClaim[] {
    return this.#keysAt(placeKey(release, cluster)).flatMap((key) => this.#claims.get(key) ?? []);
  }

  /** Names the object with this uid, if it still exists and manages the release. */
  describeOwner(uid: string, target: ReleaseTarget): string | undefined {
    // An object that names another release by now may still be uninstalling this one.
    const running = this.#claimsAt(target, clusterOf(target)).filter(({ ref }) => this.running.has(describeRef(ref)));
    const owner = [...this.owners.index.naming(target), ...running].find(({ ref }) => ref.uid === uid);
    return owner && describeRef(owner.ref);
  }

  /** Includes the owner's own policy, since a manual upgrade removes the owner's labels but ends no suspension. */
  policiesFor(release: Release, cluster: string | undefined): Policy[] {
    return this.#claimsAt(release, cluster).flatMap((claim) => {
      const owner = this.owners.index.naming(release).find((one) => isStillWanted(claim, one));
      return claim.governs && owner ? [policyOf(claim, owner, release, this.trust.trusts(owner)), owner.policy] : [];
    });
  }

  driftAt(target: ReleaseTarget): StatusUpdate['drift'] {
    return this.#drift.get(placeKey(target, clusterOf(target)));
  }

  /** Takes note of an event, and returns the keys of the objects whose release has new revisions, drift or pauses. */
  affectedBy(event: ControllerEvent): string[] {
    switch (event.kind) {
      case 'revision-changed':
        return this.#keysAt(placeKey(event.release, event.cluster));
      case 'release-checked':
        if (event.view.report.state === 'checking') return [];
        return this.#note(this.#drift, event.view.subject, driftStatusOf(event.view));
      case 'state-seen':
        return this.#note(this.#pauses, event.subject, JSON.stringify(event.state?.pauses ?? []));
      case 'release-gone':
        for (const known of [this.#drift, this.#pauses])
          known.delete(placeKey(event.subject, event.subject.remote?.cluster));
        return [];
      default:
        return [];
    }
  }

  #note<Value>(known: Map<string, Value>, subject: ReleaseView['subject'], value: Value): string[] {
    const place = placeKey(subject, subject.remote?.cluster);
    const before = known.get(place);
    known.set(place, value);
    return isDeepStrictEqual(value, before) ? [] : this.#keysAt(place);
  }
}

/** Returns the name of a release's cluster, or undefined for Keelson's own. */
export function clusterOf({ kubeconfig }: ReleaseTarget): string | undefined {
  return kubeconfig && clusterNameOf(kubeconfig);
}

/** Checks whether an owner still names the claimed release and cluster, even if a reconcile is under way. */
export function isStillWanted({ ref: { uid }, target }: ReleaseClaim, { ref, release, destination }: Owner): boolean {
  if (ref.uid !== uid || destination.kind === 'unknown' || releaseKey(release) !== releaseKey(target)) return false;
  return clusterOf(target) === (destination.kind === 'remote' ? clusterNameOf(destination.secret) : undefined);
}

/** Returns the policy that heals a managed release by default. It trusts only manifests that Keelson released. */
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

/** `cluster` names the kubeconfig Secret of another cluster. */
function placeKey(release: ReleaseId, cluster: string | undefined): string {
  return `${cluster ?? ''}:${releaseKey(release)}`;
}

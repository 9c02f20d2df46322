import { isDeepStrictEqual } from 'node:util';
import { ensure } from '../common/collections.js';
import { KeelsonError } from '../common/errors.js';
import { describeRef, type ObjectRef } from '../common/object.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import { clusterNameOf } from '../kube/config/remote-cluster.js';
import type { Policy } from '../policy/policy.js';
import type { Owner } from '../release/owners/owner.js';
import type { OwnerIndex, OwnerTrust } from '../release/owners/owner-index.js';
import type { ManagedPolicy } from '../release/permit.js';
import { loadRelease, type Release, resourceOf } from '../release/release.js';
import type { Pause } from '../release/state/pauses.js';
import { driftedIn, errorsIn, type ReleaseView, type Subject } from '../report/events.js';
import { count } from '../report/plain-text.js';
import { countPaused } from '../report/report.js';
import { countUntracked } from '../report/wording.js';
import type { ReleaseTarget } from './lifecycle/desired.js';
import type { Phase, StatusUpdate } from './lifecycle/managed-api.js';
import type { Observed, ReleaseClient } from './lifecycle/observe.js';

/** The release that an object's latest pass worked on. */
export interface ReleaseClaim {
  readonly ref: ObjectRef & { readonly uid: string };
  readonly target: ReleaseTarget;
  /** Digests of the manifests that Keelson itself released. */
  readonly releasedDigests: readonly string[];
  /** False until the object has shown its right to the release. Until then it has no say in the healing. */
  readonly governs: boolean;
}

export function clusterOf({ kubeconfig }: ReleaseTarget): string | undefined {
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
    target: ReleaseTarget,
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

/** `cluster` names the kubeconfig Secret of another cluster. */
function placeKey(release: ReleaseId, cluster: string | undefined): string {
  return `${cluster ?? ''}:${releaseKey(release)}`;
}

/** Which object manages which release: the link between the lifecycle and the drift guard. */
export class ManagedReleases {
  readonly #claims = new Map<string, ReleaseClaim>();
  readonly #byPlace = new Map<string, Set<string>>();
  readonly #drift = new Map<string, StatusUpdate['drift']>();
  readonly #pauses = new Map<string, string>();

  constructor(
    private readonly owners: { readonly index: OwnerIndex },
    private readonly trust: OwnerTrust,
  ) {}

  get(key: string): ReleaseClaim | undefined {
    return this.#claims.get(key);
  }

  set(key: string, claim: ReleaseClaim | undefined): void {
    const before = this.#claims.get(key);
    const place = before && placeKey(before.target, clusterOf(before.target));
    if (place && this.#byPlace.get(place)?.delete(key) && this.#byPlace.get(place)?.size === 0)
      this.#byPlace.delete(place);
    if (!claim) return void this.#claims.delete(key);
    this.#claims.set(key, claim);
    ensure(this.#byPlace, placeKey(claim.target, clusterOf(claim.target)), () => new Set()).add(key);
  }

  keysAt(release: ReleaseId, cluster: string | undefined): string[] {
    return [...(this.#byPlace.get(placeKey(release, cluster)) ?? [])];
  }

  claimsAt(release: ReleaseId, cluster: string | undefined): ReleaseClaim[] {
    return this.keysAt(release, cluster).flatMap((key) => this.#claims.get(key) ?? []);
  }

  /** The owner's own settings are among these: a manual upgrade takes its labels off the manifest, but ends no suspension. */
  policiesFor(release: Release, cluster: string | undefined): Policy[] {
    return this.claimsAt(release, cluster).flatMap((claim) => {
      const owner = this.owners.index.naming(release).find((one) => isStillWanted(claim, one));
      return claim.governs && owner ? [policyOf(claim, owner, release, this.trust.trusts(owner)), owner.policy] : [];
    });
  }

  driftAt(target: ReleaseTarget): StatusUpdate['drift'] {
    return this.#drift.get(placeKey(target, clusterOf(target)));
  }

  /** Returns true if what the status says of drift has changed. */
  noteView(view: ReleaseView): boolean {
    if (view.report.state === 'checking') return false;
    const place = placeKey(view.subject, view.subject.remote?.cluster);
    const drift = driftStatusOf(view);
    const changed = drift?.message !== this.#drift.get(place)?.message;
    this.#drift.set(place, drift);
    return changed;
  }

  /** Returns true if a pause of the release has been set or lifted. */
  notePauses(subject: Subject, pauses: readonly Pause[] = []): boolean {
    const [place, text] = [placeKey(subject, subject.remote?.cluster), JSON.stringify(pauses)];
    const changed = text !== this.#pauses.get(place);
    this.#pauses.set(place, text);
    return changed;
  }

  forgetView(release: ReleaseId, cluster: string | undefined): void {
    this.#pauses.delete(placeKey(release, cluster));
    this.#drift.delete(placeKey(release, cluster));
  }
}

/** Says what an owner's status tells of drift. It calls a release free of drift only if all of it was checked. */
export function driftStatusOf(view: ReleaseView): StatusUpdate['drift'] {
  const { report } = view;
  if (report.state === 'skipped' || report.state === 'held') return undefined;
  const drifted = driftedIn(view);
  if (drifted.length > 0) {
    const names = drifted.slice(0, 5).map(describeRef).join(', ');
    return { drifted: true, message: `${count(drifted.length, 'object')} drifted: ${names}.` };
  }
  if (errorsIn(view).length > 0)
    return { drifted: 'Unknown', message: 'Not all of the release could be checked. "keelson diff" says why.' };
  const paused = countPaused(report);
  const scope = countUntracked(report) > 0 ? ' in what could be checked' : '';
  return {
    drifted: false,
    message: `No drift${scope}${paused > 0 ? ` apart from ${count(paused, 'paused change')}` : ''}.`,
  };
}

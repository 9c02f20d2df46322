import type { Release } from '../../engine/release/release.js';
import type { Pause } from '../../engine/state/pauses.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import type { Target } from '../../lifecycle/desired.js';
import type { StatusUpdate } from '../../lifecycle/managed-api.js';
import { describeRef } from '../../manifest/object.js';
import type { OwnerIndex } from '../../owners/owner-index.js';
import type { OwnerTrust } from '../../owners/owner-trust.js';
import type { Policy } from '../../policy/policy.js';
import { countUntracked } from '../../report/closing.js';
import { count } from '../../report/plain-text.js';
import { countPaused } from '../../report/report.js';
import { ensure } from '../../util/collections.js';
import { driftedIn, errorsIn, type ReleaseView, type Subject } from '../events.js';
import { clusterOf, isStillWanted, policyOf, type ReleaseClaim } from './claim.js';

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

  driftAt(target: Target): StatusUpdate['drift'] {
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

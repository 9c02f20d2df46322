import { isDeepStrictEqual } from 'node:util';
import { addToCount } from '../common/collections.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import type { ReleaseContext } from '../release/context.js';
import { claimBy, Declarers } from '../release/declarers.js';
import type { DeclaredObject, Release } from '../release/release.js';
import type { Section } from '../report/build.js';
import type { GuardedReleaseId } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import type { Candidate } from './candidate.js';
import { CandidateWatch } from './candidate-watch.js';
import { candidatesNear, findStrays, NO_STRAYS, type Stray, type Strays, unlistedKindsOf } from './find.js';
import { footprintOf } from './footprint.js';
import { strayNotice, straySection } from './report.js';

const LARGE_FLEET = 100;

/** A release whose own objects have all been checked. */
export interface SettledRelease {
  readonly context: ReleaseContext;
  readonly subject: GuardedReleaseId;
  /** True if it declares objects elsewhere that cannot be shown to be its own. */
  readonly overreaches: boolean;
}

/** Keeps the strays of one cluster's releases for `watch`, and announces each new one. */
export class StrayWatch extends CandidateWatch {
  readonly #releases = new Map<string, { readonly release: Release; found: Strays }>();
  /** The checks of one burst share this index of what other releases declare. */
  #declarers: Declarers | undefined;
  #searching = false;

  /**
   * Begins the search once every release is `loaded`, so that the lists can pass over what those declare. A large
   * fleet's search waits until the cluster is `synced`, since memory peaks during the first check.
   */
  search(phase: 'loaded' | 'synced'): void {
    const large = this.#releases.size > LARGE_FLEET;
    // Listing one kind at a time saves memory where lists are long.
    if (large) this.watches.oneAtATime = true;
    this.#searching ||= phase === 'synced' || !large;
    this.#coverOwnNamespace();
  }

  /** Notes what a newly loaded revision declares. */
  declare(release: Release): void {
    const known = this.#releases.get(releaseKey(release));
    const dropped = this.#replaceDeclared(known?.release, release);
    this.#releases.set(releaseKey(release), { release, found: known?.found ?? NO_STRAYS });
    for (const { key } of release.objects) this.drop(key);
    for (const { ref } of dropped) this.reconsider(ref);
    this.#coverOwnNamespace();
  }

  /** Widens the watches to the tools that a release's policies name, and to the namespaces of its objects. */
  follow({ context: { release, settings, permit }, overreaches }: SettledRelease): void {
    this.addManualManagers(settings.manualManagers);
    if (this.host.namespace !== undefined && (permit.trusted || !overreaches))
      for (const { ref } of release.objects) if (ref.namespace) this.cover(ref.namespace);
  }

  forget(key: string): void {
    this.#replaceDeclared(this.#releases.get(key)?.release, undefined);
    this.#releases.delete(key);
  }

  /** Drops what has been read of the releases that are not guarded here, which Helm may change unseen. */
  forgetOtherReleases(): void {
    this.#declarers = undefined;
  }

  /** Finds the strays of a release, and resolves to true if they are not the ones that it had. */
  async check(settled: SettledRelease, isCurrent: () => boolean): Promise<boolean> {
    const { context, subject } = settled;
    const near = candidatesNear(context.release, this).filter((candidate) => isVisibleTo(settled, candidate));
    const found = await findStrays(context, near, () => {
      this.#declarers ??= new Declarers(
        context.cluster,
        [...this.#releases.values()].map(({ release }) => release),
      );
      return this.#declarers;
    });
    const known = this.#releases.get(releaseKey(context.release));
    if (!known || !isCurrent() || isDeepStrictEqual(found, known.found)) return false;
    const announced = new Set(known.found.strays.map(({ candidate }) => candidate.uid));
    known.found = found;
    for (const stray of found.strays.filter(({ candidate }) => !announced.has(candidate.uid)))
      this.host.events.emit({ kind: 'notice', notice: strayNotice(subject, stray) });
    return true;
  }

  /** Reports the strays of a release, except those that a release has come to declare since the last check. */
  reportOn(id: ReleaseId, redactor: Redactor): Section {
    const { found = NO_STRAYS, release } = this.#releases.get(releaseKey(id)) ?? {};
    const isUndeclared = ({ candidate }: Stray): boolean => !this.declared.has(candidate.key);
    const [strays, exemptStrays] = [found.strays.filter(isUndeclared), found.exemptStrays.filter(isUndeclared)];
    const unlistedKinds = release && unlistedKindsOf(release, this);
    return straySection({ strays, exemptStrays, unlistedKinds }, redactor);
  }

  #coverOwnNamespace(): void {
    if (this.#searching && this.#releases.size > 0) this.cover(this.host.namespace);
  }

  /** Returns the objects that no release declares any more. */
  #replaceDeclared(before: Release | undefined, now: Release | undefined): DeclaredObject[] {
    this.#declarers = undefined;
    for (const { key } of now?.objects ?? []) addToCount(this.declared, key, 1);
    for (const { key } of before?.objects ?? []) addToCount(this.declared, key, -1);
    return before?.objects.filter(({ key }) => !this.declared.has(key)) ?? [];
  }
}

/** Says whether a change of this candidate can change the strays of a release. */
export function concerns(candidate: Candidate, settled: SettledRelease): boolean {
  const { ref, claim, reach } = candidate;
  const { release } = settled.context;
  if (!isVisibleTo(settled, candidate)) return false;
  if (claim === claimBy(release)) return true;
  const reachesFar = reach?.type === 'grants' || reach?.type === 'routes';
  if (!reachesFar && !release.objects.some((object) => object.ref.namespace === ref.namespace)) return false;
  return footprintOf(release).actionOf(candidate) !== undefined;
}

/** A release must not learn of another namespace's objects by declaring something there. */
function isVisibleTo({ context, overreaches }: SettledRelease, { ref }: Candidate): boolean {
  return !overreaches || ref.namespace === context.release.namespace;
}

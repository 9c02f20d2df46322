import { PROVIDER_CONFIGS, RELEASES } from '../crossplane/kinds.js';
import { crossplaneOwner } from '../crossplane/owners.js';
import { type ApiKind, governing, type ObjectsOf, type Owner } from '../engine/owner.js';
import type { Release } from '../engine/release.js';
import { fluxOwner, HELM_RELEASES } from '../flux/owners.js';
import { originOf } from '../flux/release-identity.js';
import { releaseKey } from '../helm/revision-ref.js';
import { groupBy } from '../manifest/collections.js';
import type { JsonObject } from '../manifest/json.js';
import { describeRef } from '../manifest/object.js';
import type { Policy } from '../policy/policy.js';

export const OWNER_KINDS: readonly ApiKind[] = [HELM_RELEASES, ...RELEASES, ...Object.values(PROVIDER_CONFIGS)];

/** The Flux and Crossplane objects of a cluster, by the release that each names. */
export class OwnerIndex {
  readonly all: readonly Owner[];
  readonly #byRelease: Map<string, Owner[]>;

  /** `unseen` says why HelmReleases in a namespace could not be read, if they could not. */
  constructor(
    objectsOf: ObjectsOf,
    private readonly unseen: (namespace: string) => string | undefined,
  ) {
    this.all = [
      ...objectsOf(HELM_RELEASES).map(knownFluxOwner),
      ...RELEASES.flatMap(objectsOf).map((object) => crossplaneOwner(object, objectsOf)),
    ];
    this.#byRelease = groupBy(this.all, ({ release }) => releaseKey(release));
  }

  /** For a release in the owners' own cluster. */
  policiesFor(release: Release): Policy[] {
    const origin = originOf(release);
    const invalid = origin && this.unseen(origin.namespace);
    // It may be suspended, or have rules that protect something.
    if (invalid) return [{ label: describeRef({ ...origin, kind: 'HelmRelease' }), digest: invalid, invalid }];
    const named = groupBy(
      this.#byRelease.get(releaseKey(release)) ?? [],
      ({ destination }) => destination.kind === 'local',
    );
    return governing(release, named.get(true) ?? [], named.get(false)).map(({ policy }) => policy);
  }
}

const fluxOwners = new WeakMap<JsonObject, Owner>();

/** The index is rebuilt whenever one object changes, and the others need not be parsed again. */
function knownFluxOwner(helmRelease: JsonObject): Owner {
  const owner = fluxOwners.get(helmRelease) ?? fluxOwner(helmRelease);
  fluxOwners.set(helmRelease, owner);
  return owner;
}

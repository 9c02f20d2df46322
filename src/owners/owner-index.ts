import type { Release } from '../engine/release/release.js';
import { releaseKey } from '../helm/revision-ref.js';
import type { ApiKind } from '../kube/resource.js';
import type { JsonObject } from '../manifest/json.js';
import { type Policy, unreadablePolicy } from '../policy/policy.js';
import { groupBy } from '../util/collections.js';
import { PROVIDER_CONFIGS, RELEASES } from './crossplane/kinds.js';
import { crossplaneOwner } from './crossplane/owners.js';
import { fluxOwner, HELM_RELEASES } from './flux/owners.js';
import { originOf } from './flux/release-identity.js';
import { governing, type ObjectsOf, type Owner } from './owner.js';

export const OWNER_KINDS: readonly ApiKind[] = [HELM_RELEASES, ...RELEASES, ...Object.values(PROVIDER_CONFIGS)];

/** The Flux and Crossplane objects of a cluster, by the release that each names. */
export class OwnerIndex {
  readonly all: readonly Owner[];
  readonly #byRelease: Map<string, Owner[]>;

  /** `isBlindTo` says whether objects of a kind may exist in a namespace without being among `objectsOf`. */
  constructor(
    objectsOf: ObjectsOf,
    private readonly isBlindTo: (kind: ApiKind, namespace: string) => boolean,
  ) {
    this.all = [
      ...objectsOf(HELM_RELEASES).map(knownFluxOwner),
      ...RELEASES.flatMap(objectsOf).map((object) => crossplaneOwner(object, objectsOf)),
    ];
    this.#byRelease = groupBy(this.all, ({ release }) => releaseKey(release));
  }

  /** For a release in the owners' own cluster. */
  policiesFor(release: Release): Policy[] {
    const named = groupBy(
      this.#byRelease.get(releaseKey(release)) ?? [],
      ({ destination }) => destination.kind === 'local',
    );
    const owners = governing(release, named.get(true) ?? [], named.get(false));
    return [...owners.map(({ policy }) => policy), ...this.#unseen(release, owners.length > 0)];
  }

  /** An owner that cannot be seen may be suspended, or have rules that protect something. */
  #unseen(release: Release, hasOwner: boolean): Policy[] {
    const origin = originOf(release);
    if (origin)
      return this.isBlindTo(HELM_RELEASES, origin.namespace)
        ? [unreadablePolicy(`helmreleases.${HELM_RELEASES.group}`, origin.namespace)]
        : [];
    // A namespaced Release can also install into another namespace.
    const ownerIsElsewhere = !hasOwner && isStoredByProvider(release);
    return RELEASES.filter(
      (kind) => this.isBlindTo(kind, release.namespace) || (ownerIsElsewhere && this.isBlindTo(kind, '')),
    ).map(({ group }) => unreadablePolicy(`releases.${group}`));
  }
}

function isStoredByProvider({ head }: Release): boolean {
  return /provider-helm|helm-provider/.test(head.ref.storedBy) && !head.ref.storedBy.startsWith('terraform');
}

const fluxOwners = new WeakMap<JsonObject, Owner>();

/** The index is rebuilt whenever one object changes, and the others need not be parsed again. */
function knownFluxOwner(helmRelease: JsonObject): Owner {
  const owner = fluxOwners.get(helmRelease) ?? fluxOwner(helmRelease);
  fluxOwners.set(helmRelease, owner);
  return owner;
}

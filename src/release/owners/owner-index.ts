import { groupBy } from '../../common/collections.js';
import type { JsonObject } from '../../common/json.js';
import { matchesAnyGlob } from '../../common/matching.js';
import { groupOf, type ObjectRef } from '../../common/object.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { serviceAccountUser } from '../../kube/identity.js';
import type { ApiKind } from '../../kube/resource.js';
import { type Policy, unreadablePolicy } from '../../policy/policy.js';
import { adviceToTrust, Permit, type WriteOptions } from '../permit.js';
import type { Release } from '../release.js';
import { crossplane } from './crossplane.js';
import { flux } from './flux.js';
import { governingOwners, type ObjectsOf, type Owner, type OwnerType, pickFields } from './owner.js';

export type OwnerName = OwnerType['name'];

/** Help texts and output list them in this order. */
export const OWNER_TYPES: readonly OwnerType[] = [flux, crossplane];

export const OWNER_KINDS: readonly ApiKind[] = OWNER_TYPES.flatMap(({ kinds, configKinds }) => [
  ...kinds,
  ...configKinds,
]);

/** Returns the type of owner whose objects have this kind. */
export function ownerTypeOf(kind: ApiKind): OwnerType | undefined {
  return OWNER_TYPES.find(({ kinds }) => kinds.includes(kind));
}

/** Reduces an object of one of the `OWNER_KINDS` to the fields that are kept in memory. */
export function withSettingsOnly(kind: ApiKind, object: JsonObject): JsonObject {
  const type = OWNER_TYPES.find(({ kinds, configKinds }) => kinds.includes(kind) || configKinds.includes(kind));
  const { annotations = {}, spec = {} } = type?.settings ?? {};
  const metadata = { name: true, namespace: true, uid: true, annotations } as const;
  return pickFields(object, { apiVersion: true, kind: true, metadata, spec });
}

/** Returns the owner that a release's objects are labelled with. */
export function originOf(release: Release): { type: OwnerType; namespace: string; name: string } | undefined {
  return OWNER_TYPES.flatMap((type) => {
    const origin = type.originOf?.(release);
    return origin ? { ...origin, type } : [];
  })[0];
}

/** Returns the type of an owner and the path of its values, or undefined if the object cannot own a release. */
export function valuesHolderOf(ref: ObjectRef): { type: OwnerType; valuesAt: readonly string[] } | undefined {
  return OWNER_TYPES.flatMap((type) =>
    type.fileKinds.flatMap(({ kind, group, valuesAt }) =>
      valuesAt && kind === ref.kind && group.test(groupOf(ref.apiVersion)) ? { type, valuesAt } : [],
    ),
  )[0];
}

/** Indexes the owners in a cluster by the release that each names. */
export class OwnerIndex {
  readonly all: readonly Owner[];
  readonly #byRelease: Map<string, Owner[]>;

  /**
   * `mayBeHidden` says whether objects of a kind may exist in a namespace without being among `objectsOf`. A namespaced
   * owner that names no service account is given `defaultServiceAccount`.
   */
  constructor(
    objectsOf: ObjectsOf,
    private readonly mayBeHidden: (kind: ApiKind, namespace: string) => boolean,
    defaultServiceAccount?: string,
  ) {
    const owners = OWNER_TYPES.flatMap((type) =>
      type.kinds.flatMap(objectsOf).map((one) => type.ownerOf(one, objectsOf)),
    );
    this.all = owners.map((owner) => withAccount(owner, defaultServiceAccount));
    this.#byRelease = groupBy(this.all, ({ release }) => releaseKey(release));
  }

  /** Returns the owners that name this release, whichever cluster they mean and whether or not they are trusted. */
  naming(release: ReleaseId): readonly Owner[] {
    return this.#byRelease.get(releaseKey(release)) ?? [];
  }

  /** Returns the owners that govern a release in their own cluster. */
  ownersOf(release: Release, trusts: (owner: Owner) => boolean): Owner[] {
    const named = groupBy(
      this.naming(release).filter((owner) => !owner.needsTrust || trusts(owner)),
      ({ destination }) => destination.kind === 'local',
    );
    return governingOwners(release, named.get(true) ?? [], named.get(false));
  }

  policiesFor(release: Release, trusts: (owner: Owner) => boolean): Policy[] {
    const owners = this.ownersOf(release, trusts);
    return [...owners.map(({ policy }) => policy), ...this.#forHiddenOwners(release, owners.length > 0)];
  }

  /** An owner that may not be listed could be suspended, or have rules that protect something. */
  #forHiddenOwners(release: Release, hasOwner: boolean): Policy[] {
    const origin = originOf(release);
    const types = origin ? [origin.type] : OWNER_TYPES.filter((type) => !type.originOf);
    return types.flatMap((type) => {
      // An owner can also install into another namespace than its own.
      const ownerIsElsewhere = !hasOwner && type.hasStored?.(release);
      const namespaces = origin ? [origin.namespace] : [release.namespace, ...(ownerIsElsewhere ? [''] : [])];
      return type.kinds
        .filter((kind) => namespaces.some((namespace) => this.mayBeHidden(kind, namespace)))
        .map(({ group }) => unreadablePolicy(`${type.plural}.${group}`, origin?.namespace));
    });
  }
}

function withAccount(owner: Owner, account: string | undefined): Owner {
  const { ref, policy } = owner;
  if (!account || !ref.namespace || policy.actAs) return owner;
  return { ...owner, policy: { ...policy, actAs: serviceAccountUser(ref.namespace, account) } };
}

/** Whether an object's namespace is trusted. `advice` begins a sentence on how to trust it, as in "Pass --trust shop". */
export type Trust = { readonly trusted: true } | { readonly trusted: false; readonly advice: string };

export interface TrustOptions extends Pick<WriteOptions, 'trust'> {
  /** Globs of namespaces whose objects may name other clusters. Trusted namespaces always may. */
  readonly remoteClusters?: readonly string[];
}

interface TrustFacts {
  /** Returns the operator's policies that cover a release. An owner's own settings are not among them. */
  policiesCovering(release: ReleaseId): readonly Policy[];
  isAdminNamespace(namespace: string): boolean;
}

type OwnerIdentity = Pick<Owner, 'ref' | 'release'>;

/**
 * Says how far a HelmRelease or a Release may reach. An object is trusted as a release of its name would be in the
 * object's own namespace, so pointing it at a trusted namespace gains nothing. A cluster-scoped object is always
 * trusted, since it takes rights on the whole cluster to write one.
 */
export class OwnerTrust {
  constructor(
    private readonly options: TrustOptions,
    private readonly facts: TrustFacts,
  ) {}

  of({ ref: { namespace }, release: { name } }: OwnerIdentity): Trust {
    if (namespace === undefined) return { trusted: true };
    const home = { namespace, name, inAdminNamespace: this.facts.isAdminNamespace(namespace) };
    const requester = { purpose: 'watch', trust: this.options.trust } as const;
    const { trusted, settings } = Permit.decide(home, this.facts.policiesCovering(home), requester);
    return trusted ? { trusted } : { trusted, advice: adviceToTrust(home, settings) };
  }

  readonly trusts = (owner: OwnerIdentity): boolean => this.of(owner).trusted;

  /** Returns the reason if the owner's kubeconfig may not be used. Using one calls a server of its author's choice. */
  remoteRefusal(owner: OwnerIdentity): string | undefined {
    const { namespace = '' } = owner.ref;
    return this.trusts(owner) || matchesAnyGlob(this.options.remoteClusters ?? [], namespace)
      ? undefined
      : `Objects in the namespace ${namespace} may not name another cluster. Pass --remote-clusters ${namespace}, or --trust, to allow it.`;
  }
}

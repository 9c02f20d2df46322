import type { JsonObject } from '../../common/json.js';
import { groupOf, type ObjectRef } from '../../common/object.js';
import type { ApiKind } from '../../kube/resource.js';
import type { Release } from '../release.js';
import { crossplane } from './crossplane.js';
import { flux } from './flux.js';
import type { OwnerType } from './owner.js';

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
  return type?.withSettingsOnly(object) ?? object;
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

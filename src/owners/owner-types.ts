import type { Release } from '../engine/release/release.js';
import type { ApiKind } from '../kube/resource.js';
import type { JsonObject } from '../manifest/json.js';
import type { Management, OwnerType } from './owner-type.js';
import * as registry from './registry.js';

export type OwnerName = (typeof registry)[keyof typeof registry]['name'];

export const OWNER_TYPES: readonly OwnerType<OwnerName>[] = Object.values(registry).sort((a, b) => a.order - b.order);

export const OWNER_KINDS: readonly ApiKind[] = OWNER_TYPES.flatMap(({ kinds, configKinds }) => [
  ...kinds,
  ...configKinds,
]);

export type LoadedOwner = Management & { readonly name: string };

export function loadOwners(names: readonly string[]): Promise<LoadedOwner[]> {
  const types = OWNER_TYPES.filter(({ name }) => names.includes(name));
  return Promise.all(types.map(async (type) => ({ ...(await type.load()), name: type.name })));
}

export function ownerTypeOf(kind: ApiKind): OwnerType | undefined {
  return OWNER_TYPES.find(({ kinds }) => kinds.includes(kind));
}

/** What is kept of an object of one of the `OWNER_KINDS`. */
export function withSettingsOnly(kind: ApiKind, object: JsonObject): JsonObject {
  const type = OWNER_TYPES.find(({ kinds, configKinds }) => kinds.includes(kind) || configKinds.includes(kind));
  return type?.withSettingsOnly(object) ?? object;
}

/** The owner that a release's objects are labelled with. */
export function originOf(release: Release): { type: OwnerType; namespace: string; name: string } | undefined {
  return OWNER_TYPES.flatMap((type) => {
    const origin = type.originOf?.(release);
    return origin ? { ...origin, type } : [];
  })[0];
}

import type { Release } from '../engine/release/release.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import type { KubeconfigRef } from '../kube/config/secret-kubeconfig.js';
import type { ApiKind } from '../kube/resource.js';
import type { JsonObject } from '../manifest/json.js';
import type { ObjectRef } from '../manifest/object.js';
import type { Policy } from '../policy/policy.js';

export type Destination =
  | { readonly kind: 'local' }
  | { readonly kind: 'remote'; readonly secret: KubeconfigRef }
  | { readonly kind: 'unknown'; readonly reason: string };

/** An object that owns a release, as far as it bears on drift. */
export interface Owner {
  readonly ref: ObjectRef & { readonly uid?: string };
  readonly release: ReleaseId;
  readonly destination: Destination;
  readonly policy: Policy;
  /** True if the release itself bears this owner's mark. */
  hasMarked(release: Release): boolean;
  /** True if naming a release is not enough to govern it. */
  readonly needsMark: boolean;
  /** True if it names a release beyond its namespace, and nothing on a release can show its right to that. */
  readonly needsTrust: boolean;
}

export type ObjectsOf = (kind: ApiKind) => readonly JsonObject[];

/**
 * The owners that govern a release, from those that name it in the cluster where it is. A kubeconfig Secret may lead
 * back to the owner's own cluster, so a release that bears the mark of an owner `elsewhere` is governed by it too.
 */
export function governing(release: Release, here: readonly Owner[], elsewhere: readonly Owner[] = []): Owner[] {
  const direct = here.filter((owner) => !owner.needsMark || owner.hasMarked(release));
  return direct.length > 0 ? direct : elsewhere.filter((owner) => owner.hasMarked(release));
}

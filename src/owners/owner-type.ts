import type { Release } from '../engine/release/release.js';
import type { PostRendering } from '../helm/post-renderer.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import type { ApiKind } from '../kube/resource.js';
import type { JsonObject } from '../manifest/json.js';
import type { ObjectRef } from '../manifest/object.js';
import type { ParsedPolicy } from '../policy/policy.js';
import type { ObjectsOf, Owner } from './owner.js';

/** A project whose objects own Helm releases. Every command loads this much of it, and `manage/` has the rest. */
export interface OwnerType<Name extends string = string> {
  /** One lower-case word, as in `--manage NAME` and `keelson crds --NAME`. */
  readonly name: Name;
  readonly crdsHelp: string;
  /** The kinds whose objects each name a release, and their resource name in RBAC. */
  readonly kinds: readonly ApiKind[];
  readonly plural: string;
  /** Kinds that those refer to. A change in one may bear on any release. */
  readonly configKinds: readonly ApiKind[];
  readonly fileKinds: readonly FileKind[];
  /** Real kinds of those groups that Keelson does not read, and so no slips. */
  readonly unreadKinds: readonly string[];
  /** Of an object of `kinds` or `configKinds`, only what `releaseOf` and `ownerOf` read. That is all that is kept in memory. */
  withSettingsOnly(object: JsonObject): JsonObject;
  releaseOf(object: JsonObject): ReleaseId;
  ownerOf(object: JsonObject, objectsOf: ObjectsOf): Owner;
  /** For a type that labels a release's objects with their owner. No other object of it can own that release. */
  originOf?(release: Release): { namespace: string; name: string } | undefined;
  /** For a type that does not: whether its controller wrote the release. */
  hasStored?(release: Release): boolean;
}

/** A kind that `check` and `--policy` read. */
export interface FileKind {
  readonly kind: string;
  readonly group: RegExp;
  /** It has no namesake in another API, so it is read even under a mistyped apiVersion. */
  readonly distinctive?: boolean;
  policyOf?(document: JsonObject): ParsedPolicy | Promise<ParsedPolicy>;
  /** Where it holds a release's values. */
  readonly valuesAt?: readonly string[];
}

/** How an owner renders its release. */
export interface Recipe {
  /** What helm is given, if `inline` are the values in the owner itself. */
  valuesWith(inline: JsonObject): Promise<JsonObject>;
  /** Values that came from Secrets. */
  readonly secrets: readonly string[];
  readonly postRendering: PostRendering;
  chart(): Promise<{ readonly path: string }>;
}

/** The recipe of one release's owner. */
export interface OwnerRecipe extends Recipe {
  readonly owner: ObjectRef;
  /** The values in the owner itself. */
  readonly inline: JsonObject;
}

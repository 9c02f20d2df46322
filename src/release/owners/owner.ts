// An owner is the Flux HelmRelease or Crossplane Release that owns a Helm release, and its drift settings apply to that
// release. This file says what each type of owner must provide, and `flux.ts` and `crossplane.ts` provide it.
// `OwnerIndex` finds the owners of a release.

import { dig, isObject, type Json, type JsonObject } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import type { ObjectRef } from '../../common/object.js';
import type { PostRendering } from '../../helm/post-renderer.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { KubeconfigRef } from '../../kube/config/remote-cluster.js';
import type { ApiKind } from '../../kube/resource.js';
import type { ParsedPolicy, Policy } from '../../policy/policy.js';
import type { Problem } from '../../policy/validate.js';
import type { Release } from '../release.js';

/** An owner's ignore rules stay in memory, compiled, at many times the size of their text. */
const MAX_RULES_LENGTH = 32 << 10;
/** Stands in for rules that are too long, so that they are still refused. */
const TOO_LONG = '(too long)';
/** A page of owners is parsed whole, and values can take twenty times the size of their text. */
export const MAX_OWNER_PAGE_BYTES = 4 << 20;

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
  /** Checks whether the release itself carries a label or a manager that points to this owner. */
  hasMarked(release: Release): boolean;
  /** True if naming a release is not enough to govern it. */
  readonly needsMark: boolean;
  /** True if it names a release beyond its namespace, and nothing on a release can show its right to that. */
  readonly needsTrust: boolean;
}

export type ObjectsOf = (kind: ApiKind) => readonly JsonObject[];

/** A project whose objects own Helm releases. Every command loads this much of it, and `manage/` has the rest. */
export interface OwnerType {
  /** One lower-case word, as in `--manage NAME` and `keelson crds --NAME`. */
  readonly name: 'flux' | 'crossplane';
  readonly crdsHelp: string;
  /** The kinds whose objects each name a release, and their resource name in RBAC. */
  readonly kinds: readonly ApiKind[];
  readonly plural: string;
  /** Kinds that those refer to. A change in one may bear on any release. */
  readonly configKinds: readonly ApiKind[];
  readonly fileKinds: readonly FileKind[];
  /** Other real kinds of those groups, which Keelson does not read and must not take for typos. */
  readonly unreadKinds: readonly string[];
  /** The fields that `releaseOf` and `ownerOf` read, in any of its kinds. Only those are kept in memory. */
  readonly settings: { readonly annotations?: Fields; readonly spec: Fields };
  releaseOf(object: JsonObject): ReleaseId;
  ownerOf(object: JsonObject, objectsOf: ObjectsOf): Owner;
  /** Returns the owner that a release's objects are labelled with, if this type labels them. No other can then own it. */
  originOf?(release: Release): { namespace: string; name: string } | undefined;
  /** Checks whether this type's controller stored the release, for a type that sets no labels. */
  hasStored?(release: Release): boolean;
}

/** A kind that `check` and `--policy` read. */
export interface FileKind {
  readonly kind: string;
  readonly group: RegExp;
  /** True if no other API has a kind of this name, so that it is read even under a mistyped apiVersion. */
  readonly distinctive?: boolean;
  policyOf?(document: JsonObject): ParsedPolicy | Promise<ParsedPolicy>;
  /** Where it holds a release's values. */
  readonly valuesAt?: readonly string[];
}

/** How an owner renders its release. */
export interface Recipe {
  /** Returns the values that helm is given, if `inline` are the values in the owner itself. */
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

/**
 * Returns the owners that govern a release. Those `here` name it in its own cluster. A kubeconfig Secret may lead back
 * to the owner's cluster, so an owner `elsewhere` governs it too if the release carries that owner's mark.
 */
export function governingOwners(release: Release, here: readonly Owner[], elsewhere: readonly Owner[] = []): Owner[] {
  const direct = here.filter((owner) => !owner.needsMark || owner.hasMarked(release));
  return direct.length > 0 ? direct : elsewhere.filter((owner) => owner.hasMarked(release));
}

/** `true` stands for a field that holds a string, a number or a boolean. A function says what to keep of a field. */
interface Fields {
  readonly [key: string]: true | Fields | ((value: Json) => Json | undefined);
}

/** Copies only the named fields. A value of the wrong type keeps its type, so that it is still refused. */
export function pickFields(object: JsonObject, fields: Fields): JsonObject {
  const entries = Object.entries(fields).flatMap(([key, inner]): [string, Json | undefined][] => {
    const value = dig(object, key);
    if (value === undefined) return [];
    if (typeof inner === 'function') return [[key, inner(value)]];
    if (isObject(value)) return [[key, inner === true ? {} : pickFields(value, inner)]];
    return [[key, Array.isArray(value) ? [] : value]];
  });
  return Object.fromEntries(entries);
}

/** Returns an owner's ignore rules, or a placeholder if they are too long to keep in memory. */
export function rulesToKeep(rules: Json | undefined): Json | undefined {
  const text = typeof rules === 'string' ? rules : stringifyJson(rules ?? null);
  return text.length > MAX_RULES_LENGTH ? TOO_LONG : rules;
}

/** Returns the problem to report if the ignore rules at this path are too long. */
export function lengthProblem(rules: Json | undefined, path: string[]): Problem | undefined {
  const message = `is longer than ${MAX_RULES_LENGTH >> 10} KiB. Use fewer ignore rules, or move them to a DriftPolicy.`;
  return rulesToKeep(rules) === TOO_LONG ? { path, message } : undefined;
}

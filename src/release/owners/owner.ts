import { dig, isObject, type Json, type JsonObject, stringifyJson } from '../../common/json.js';
import { annotationOf, type ObjectRef } from '../../common/object.js';
import type { PostRendering } from '../../helm/post-renderer.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { KubeconfigRef } from '../../kube/config/remote-cluster.js';
import type { ApiKind } from '../../kube/resource.js';
import type { ParsedPolicy, Policy } from '../../policy/policy.js';
import type { Problem } from '../../policy/validate.js';
import type { Release } from '../release.js';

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

/** An owner's ignore rules stay in memory, compiled, at many times the size of their text. */
const MAX_RULES_LENGTH = 32 << 10;
/** Is kept in place of rules that are too long, so that they are still refused. */
const TOO_LONG = '(too long)';

/** A page of owners is parsed whole, and values can take twenty times the size of their text. */
export const MAX_OWNER_PAGE_BYTES = 4 << 20;

/** `true` stands for a field that holds a string, a number or a boolean. */
interface Fields {
  readonly [key: string]: true | Fields;
}

/** A copy with only the named fields. A value of the wrong type keeps its type, so that it is still refused. */
export function pickFields(object: Json | undefined, fields: Fields): JsonObject {
  const entries = Object.entries(fields).flatMap(([key, inner]): [string, Json][] => {
    const value = dig(object, key);
    if (value === undefined) return [];
    if (isObject(value)) return [[key, inner === true ? {} : pickFields(value, inner)]];
    return [[key, Array.isArray(value) ? [] : value]];
  });
  return Object.fromEntries(entries);
}

/** An object's identity, with this spec and these annotations in place of its own. */
export function withSpec(object: JsonObject, spec: JsonObject, annotations: JsonObject = {}): JsonObject {
  const metadata = pickFields(object.metadata, { name: true, namespace: true, uid: true });
  return { apiVersion: object.apiVersion, kind: object.kind, metadata: { ...metadata, annotations }, spec };
}

export function pickAnnotations(object: JsonObject, names: readonly string[]): JsonObject {
  return Object.fromEntries(names.map((name) => [name, annotationOf(object, name)]));
}

export function areTooLong(rules: Json | undefined): boolean {
  if (rules === undefined) return false;
  return rules === TOO_LONG || (typeof rules === 'string' ? rules : stringifyJson(rules)).length > MAX_RULES_LENGTH;
}

export function rulesToKeep(rules: Json | undefined): Json | undefined {
  return areTooLong(rules) ? TOO_LONG : rules;
}

export function tooLongAt(path: readonly string[]): Problem {
  const message = `is longer than ${MAX_RULES_LENGTH >> 10} KiB. Use fewer ignore rules, or move them to a DriftPolicy.`;
  return { path: [...path], message };
}

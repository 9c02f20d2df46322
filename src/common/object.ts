import { type Json, type JsonObject, numberAt, stringAt } from './json.js';

export interface ObjectRef {
  readonly apiVersion: string;
  readonly kind: string;
  /** This is absent for a cluster-scoped object. */
  readonly namespace?: string;
  readonly name: string;
}

/** Returns the type and the name of an object. A part that is missing is empty. */
export function refOf(object: JsonObject): ObjectRef {
  return {
    apiVersion: stringAt(object.apiVersion) ?? '',
    kind: stringAt(object.kind) ?? '',
    namespace: stringAt(object.metadata, 'namespace') || undefined,
    name: stringAt(object.metadata, 'name') ?? '',
  };
}

/** Returns the API group of an API version, which is empty for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** Returns an API version without its group. */
export function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1);
}

/** Returns a kind with its group, such as `Deployment.apps`, or `Secret` in the core group. */
export function groupKind(ref: Pick<ObjectRef, 'apiVersion' | 'kind'>): string {
  const group = groupOf(ref.apiVersion);
  return group ? `${ref.kind}.${group}` : ref.kind;
}

/** Checks whether a kind is the core Secret. */
export function isSecret(ref: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return groupKind(ref) === 'Secret';
}

/** Checks whether an object is a CustomResourceDefinition. */
export function isCrd(object: JsonObject): boolean {
  return groupKind(refOf(object)) === 'CustomResourceDefinition.apiextensions.k8s.io';
}

/** Identifies an object, whichever API version it is read through. */
export function objectKey(ref: ObjectRef): string {
  return `${groupKind(ref)}/${ref.namespace ?? ''}/${ref.name}`;
}

/** Names an object for a message, such as `Deployment shop/web`. */
export function describeRef(ref: Omit<ObjectRef, 'apiVersion'>): string {
  return `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ''}${ref.name}`;
}

/** Returns the value of one of an object's labels. */
export function labelOf(object: JsonObject | undefined, key: string): string | undefined {
  return stringAt(object, 'metadata', 'labels', key);
}

/** Returns the value of one of an object's annotations. */
export function annotationOf(object: JsonObject | undefined, key: string): string | undefined {
  return stringAt(object, 'metadata', 'annotations', key);
}

/** Returns an object's resource version, or an empty string if it has none. */
export function resourceVersionOf(object: JsonObject | undefined): string {
  return stringAt(object, 'metadata', 'resourceVersion') ?? '';
}

/** Returns the number that the server raises with each change of an object's spec, if the kind has one. */
export function generationOf(object: JsonObject | undefined): number | undefined {
  return numberAt(object, 'metadata', 'generation');
}

/** Returns the UID, which distinguishes an object from an earlier one of its name. */
export function uidOf(object: Json | undefined): string | undefined {
  return stringAt(object, 'metadata', 'uid');
}

/** Returns when the server created an object, in milliseconds, or NaN if it does not say. */
export function createdAtOf(object: JsonObject | undefined): number {
  return Date.parse(stringAt(object, 'metadata', 'creationTimestamp') ?? '');
}

/** Checks whether an object is being deleted. */
export function isTerminating(object: JsonObject | undefined): boolean {
  return stringAt(object, 'metadata', 'deletionTimestamp') !== undefined;
}

/** Returns a number that each edit of an object raises. A ConfigMap or Secret has no generation. */
export function specVersionOf(live: JsonObject): number {
  return generationOf(live) ?? Number(resourceVersionOf(live));
}

/** Returns only the keys that name an object. */
export function bareRef({ apiVersion, kind, namespace, name }: ObjectRef): ObjectRef {
  return { apiVersion, kind, namespace, name };
}

/** Returns a key for one field of an object. An empty field stands for the whole object. */
export function fieldKey(object: ObjectRef, { field }: { readonly field: string }): string {
  return `${objectKey(object)} ${field}`;
}

import { isObject, type Json, type JsonObject, stringAt } from './json.js';

export interface ObjectRef {
  readonly apiVersion: string;
  readonly kind: string;
  /** Absent for a cluster-scoped object. */
  readonly namespace?: string;
  readonly name: string;
}

export function refOf(object: JsonObject): ObjectRef {
  const metadata = isObject(object.metadata) ? object.metadata : {};
  return {
    apiVersion: textOf(object.apiVersion),
    kind: textOf(object.kind),
    namespace: textOf(metadata.namespace) || undefined,
    name: textOf(metadata.name),
  };
}

function textOf(value: Json | undefined): string {
  return typeof value === 'string' ? value : '';
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

export function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.indexOf('/') + 1);
}

/** `Deployment.apps`, or `Secret` in the core group. */
export function groupKind(ref: Pick<ObjectRef, 'apiVersion' | 'kind'>): string {
  const group = groupOf(ref.apiVersion);
  return group ? `${ref.kind}.${group}` : ref.kind;
}

export function isSecret(ref: Pick<ObjectRef, 'apiVersion' | 'kind'>): boolean {
  return groupKind(ref) === 'Secret';
}

/** Identifies an object, whichever API version it is read through. */
export function objectKey(ref: ObjectRef): string {
  return `${groupKind(ref)}/${ref.namespace ?? ''}/${ref.name}`;
}

export function describeRef(ref: Omit<ObjectRef, 'apiVersion'>): string {
  return `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ''}${ref.name}`;
}

export function labelOf(object: JsonObject | undefined, key: string): string | undefined {
  return stringAt(object, 'metadata', 'labels', key);
}

export function annotationOf(object: JsonObject | undefined, key: string): string | undefined {
  return stringAt(object, 'metadata', 'annotations', key);
}

export function resourceVersionOf(object: JsonObject | undefined): string {
  return stringAt(object, 'metadata', 'resourceVersion') ?? '';
}

/** Returns the UID, which tells an object from an earlier one of its name. */
export function uidOf(object: Json | undefined): string | undefined {
  return stringAt(object, 'metadata', 'uid');
}

/** Returns when the server created an object, in milliseconds, or NaN if it does not say. */
export function createdAtOf(object: JsonObject | undefined): number {
  return Date.parse(stringAt(object, 'metadata', 'creationTimestamp') ?? '');
}

export function isTerminating(object: JsonObject | undefined): boolean {
  return stringAt(object, 'metadata', 'deletionTimestamp') !== undefined;
}

import type { JsonObject } from '../manifest/json.js';
import type { Resource } from './resource.js';

export const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
} as const;
export const JSON_TYPE = 'application/json';

/** Plain JSON is the fallback for aggregated APIs that cannot send metadata alone. */
export function accepting({ metadataOnly }: { readonly metadataOnly?: boolean }, kind: string): { accept?: string } {
  return metadataOnly ? { accept: `${JSON_TYPE};as=${kind};g=meta.k8s.io;v=v1,${JSON_TYPE}` } : {};
}

/** List items come without a type, and metadata-only ones as PartialObjectMetadata. */
export function typed(object: JsonObject, { apiVersion, kind }: Resource): JsonObject {
  object.apiVersion = apiVersion;
  object.kind = kind;
  return object;
}

/** The ways in which the API server and common webhooks say that a field cannot be changed in place. */
export const IMMUTABLE_FIELD =
  /immutable|updates to .{0,512} are forbidden|may not change|cannot change|can ?not be (changed|less)|may not be updated/is;

/** The object with which the API server answers when it has no other to send. */
export function statusObject(code: number, reason?: string, message?: string): JsonObject {
  return { apiVersion: 'v1', kind: 'Status', status: code < 300 ? 'Success' : 'Failure', code, reason, message };
}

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

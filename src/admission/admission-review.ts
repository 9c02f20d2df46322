import { field, isObject, type Json, type JsonObject, objectAt, stringAt, stringsAt } from '../common/json.js';

/** The `request` of an AdmissionReview. */
export interface AdmissionRequest {
  readonly uid: string;
  readonly operation: string;
  readonly group: string;
  readonly plural: string;
  readonly subresource?: string;
  readonly user: string;
  readonly groups: readonly string[];
  readonly dryRun: boolean;
  /** Absent for a deletion. */
  readonly object?: JsonObject;
  /** Absent for a creation. A collection is deleted object by object, and only this names each. */
  readonly oldObject?: JsonObject;
  /** The CreateOptions, UpdateOptions or DeleteOptions. */
  readonly options: JsonObject;
}

/** A write that is neither warned of nor refused has no message. */
export interface AdmissionAnswer {
  readonly allowed: boolean;
  readonly message?: string;
  /** True for the answer to another watcher's probe, which is no verdict on a write. */
  readonly isProbe?: boolean;
}

/** Undefined if it is no AdmissionReview. */
export function parseAdmissionReview(review: Json): AdmissionRequest | undefined {
  const request = objectAt(review, 'request');
  const [uid, operation] = [stringAt(request, 'uid'), stringAt(request, 'operation')];
  if (!uid || !operation) return undefined;
  const [object, oldObject] = [field(request, 'object'), field(request, 'oldObject')];
  return {
    uid,
    operation,
    group: stringAt(request, 'resource', 'group') ?? '',
    plural: stringAt(request, 'resource', 'resource') ?? '',
    subresource: stringAt(request, 'subResource') || undefined,
    user: stringAt(request, 'userInfo', 'username') ?? '',
    groups: stringsAt(request, 'userInfo', 'groups'),
    dryRun: request.dryRun === true,
    object: isObject(object) ? object : undefined,
    oldObject: isObject(oldObject) ? oldObject : undefined,
    options: objectAt(request, 'options'),
  };
}

export function admissionReviewFor({ uid }: AdmissionRequest, { allowed, message }: AdmissionAnswer): JsonObject {
  const said = allowed
    ? { warnings: message ? [message] : undefined }
    : { status: { code: 403, reason: 'Forbidden', message } };
  return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: { uid, allowed, ...said } };
}

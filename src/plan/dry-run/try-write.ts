// Asks the server what one of helm's writes would do.

import { setAt } from '../../common/field-path.js';
import { type JsonObject, objectAt } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import { resourceVersionOf } from '../../common/object.js';
import { FieldSet, withoutManagedFields, writersOf } from '../../drift/managed-fields.js';
import type { Schema } from '../../drift/schema.js';
import { objectIn, type Refusal, refusalIn, warningsIn } from '../../helm/answers.js';
import type { RelayedAnswer, RelayedRequest } from '../../kube/dry-run-relay.js';
import { JSON_TYPE, PATCH_TYPES } from '../../kube/resource.js';
import type { NodePortClaim } from './node-ports.js';
import { mergeApplied, pruneUnapplied } from './server-side-apply.js';

/** Sends a request as a dry run, and asks for an answer in JSON. */
export type Send = (request: RelayedRequest) => Promise<RelayedAnswer>;

/** The server's answer to a dry run. If both fields are set, `after` is what the write would give if it were forced. */
export interface WriteResult {
  readonly after?: JsonObject;
  readonly refusal?: Refusal;
  readonly warnings?: readonly string[];
}

/** What helm's writes to one object would do. */
export interface DryRunWrite extends WriteResult, NodePortClaim {
  readonly verb: 'create' | 'update' | 'delete';
  readonly before?: JsonObject;
  /** Why the server could not judge it. */
  readonly doubt?: string;
}

/** The object after Helm 4 has moved the fields that it once wrote by patching to its server-side apply manager. */
interface Migration {
  readonly object: JsonObject;
  readonly schema: Schema;
}

export function resultOf(answer: RelayedAnswer): WriteResult {
  const refusal = refusalIn(answer);
  return refusal ? { refusal } : { after: objectIn(answer), warnings: warningsIn(answer) };
}

/**
 * Tries a server-side apply. Dry runs do not build on one another, so after a migration the server still sees the old
 * manager: it reports conflicts with helm itself, and removes nothing. Those conflicts are dropped here, the removal is
 * worked out from `managedFields`, and the server judges the outcome as an update.
 */
export async function tryApply(send: Send, request: RelayedRequest, migration?: Migration): Promise<WriteResult> {
  const { fieldManager = '' } = request.query;
  let result = resultOf(await send(request));
  let conflict: Refusal | undefined;
  if (result.refusal?.kind === 'field-conflict') {
    const withItself = `conflict with "${fieldManager}" using `;
    const causes = result.refusal.causes.filter(({ message }) => !migration || !message.startsWith(withItself));
    if (causes.length > 0) conflict = { ...result.refusal, causes };
    result = resultOf(await send({ ...request, query: { ...request.query, force: 'true' } }));
  }
  // What is yet to be removed may be the very thing that made the object invalid.
  if (migration && (result.after || [400, 403, 422].includes(result.refusal?.status ?? 0))) {
    const { object, schema } = migration;
    const applied = objectIn(request) ?? {};
    const writers = writersOf(object);
    const own = writers.find(({ manager, operation }) => manager === fieldManager && operation === 'Apply');
    const whole = result.after ?? objectAt(mergeApplied(object, applied, schema));
    const others = writers.filter((writer) => writer !== own).map(({ fields }) => fields);
    const left = objectAt(pruneUnapplied(whole, applied, schema, { own: own?.fields ?? new FieldSet(), others }));
    const headers = { ...request.headers, 'content-type': JSON_TYPE };
    // The server moves a Secret's `stringData` into `data` only after the removal.
    const body = stringifyJson(withoutManagedFields({ ...left, stringData: applied.stringData }));
    result = resultOf(await send({ method: 'PUT', path: request.path, query: { fieldManager }, headers, body }));
  }
  return { ...result, refusal: conflict ?? result.refusal };
}

/** Tries a write in the namespace `default`. Validation is the same in every namespace, and only it names fields. */
export async function invalidAnywhere(
  send: Send,
  request: RelayedRequest,
  namespace: string,
): Promise<Refusal | undefined> {
  const collection = request.method === 'POST' ? request.path : request.path.replace(/\/[^/]+$/, '');
  const path = collection.replace(`/namespaces/${namespace}/`, '/namespaces/default/');
  const body = stringifyJson(setAt(objectIn(request) ?? {}, ['metadata', 'namespace'], 'default'));
  const headers = { 'content-type': JSON_TYPE };
  const { refusal } = resultOf(await send({ method: 'POST', path, query: {}, headers, body }));
  return refusal?.status === 422 && refusal.causes.some(({ field }) => field) ? refusal : undefined;
}

export function isApply({ headers }: RelayedRequest): boolean {
  return headers['content-type'] === PATCH_TYPES.apply;
}

/** Returns the same write, for a newer version of the object. */
export function rebased(request: RelayedRequest, live: JsonObject | undefined): RelayedRequest {
  const resourceVersion = resourceVersionOf(live);
  if (request.headers['content-type'] === PATCH_TYPES.json) {
    const pinned = /("path":"\/metadata\/resourceVersion","value":")\d+/;
    return { ...request, body: request.body?.toString().replace(pinned, (_, start) => start + resourceVersion) };
  }
  const object = request.method === 'PUT' && objectIn(request);
  if (!object) return request;
  return { ...request, body: stringifyJson(setAt(object, ['metadata', 'resourceVersion'], resourceVersion)) };
}

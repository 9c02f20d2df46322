import { merged, pruned } from '../../drift/apply.js';
import { FieldSet, withoutManagedFields, writersOf } from '../../drift/managed-fields.js';
import type { Shape } from '../../drift/shape.js';
import type { RelayedAnswer, RelayedRequest } from '../../kube/dry-run-relay.js';
import { JSON_TYPE } from '../../kube/wire-format.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';
import { stringifyJson } from '../../manifest/json-text.js';
import { isAccepted, isFieldConflict, objectIn, type Refusal, refusalIn, type Send } from './answers.js';

/** With both, `after` is what the write would give if it were forced. */
export interface Result {
  readonly after?: JsonObject;
  readonly refusal?: Refusal;
}

/** The object after Helm 4 has made the fields that it once wrote by patching its own as an applier. */
export interface Migration {
  readonly object: JsonObject;
  readonly shape: Shape;
}

export function resultOf(answer: RelayedAnswer): Result {
  return isAccepted(answer) ? { after: objectIn(answer) } : { refusal: refusalIn(answer) };
}

/**
 * Tries a server-side apply. Dry runs do not build on one another, so after a migration the server still sees the old
 * owner: it reports conflicts with helm itself, and removes nothing. Those conflicts are dropped here, the removal is
 * worked out from `managedFields`, and the server judges the outcome as an update.
 */
export async function tryApply(send: Send, request: RelayedRequest, migration?: Migration): Promise<Result> {
  const { fieldManager = '' } = request.query;
  let result = resultOf(await send(request));
  let conflict: Refusal | undefined;
  if (result.refusal && isFieldConflict(result.refusal)) {
    conflict = migration ? withoutConflictsWith(fieldManager, result.refusal) : result.refusal;
    result = resultOf(await send({ ...request, query: { ...request.query, force: 'true' } }));
  }
  // What is yet to be removed may be the very thing that made the object invalid.
  if (migration && (result.after || [400, 403, 422].includes(result.refusal?.status ?? 0))) {
    const { object, shape } = migration;
    const applied = objectIn(request) ?? {};
    const writers = writersOf(object);
    const own = writers.find(({ manager, operation }) => manager === fieldManager && operation === 'Apply');
    const whole = result.after ?? objectAt(merged(object, applied, shape));
    const others = writers.filter((writer) => writer !== own).map(({ fields }) => fields);
    const left = objectAt(pruned(whole, applied, shape, { own: own?.fields ?? new FieldSet(), others }));
    const headers = { ...request.headers, 'content-type': JSON_TYPE };
    // The server moves a Secret's `stringData` into `data` only after the removal.
    const body = stringifyJson(withoutManagedFields({ ...left, stringData: applied.stringData }));
    result = resultOf(await send({ method: 'PUT', path: request.path, query: { fieldManager }, headers, body }));
  }
  return { after: result.after, refusal: conflict ?? result.refusal };
}

function withoutConflictsWith(manager: string, refusal: Refusal): Refusal | undefined {
  const causes = refusal.causes.filter(({ message }) => !message.startsWith(`conflict with "${manager}" using `));
  return causes.length > 0 ? { ...refusal, causes } : undefined;
}

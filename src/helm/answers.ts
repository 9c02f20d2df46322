import { isObject, type JsonObject, listAt, stringAt } from '../common/json.js';
import { stringifyJson, tryParseJson } from '../common/json-text.js';
import type { RelayedAnswer, RelayedRequest } from '../kube/dry-run-relay.js';
import { JSON_TYPE, statusObject } from '../kube/resource.js';

/** The API server's reasons for refusing a write. The texts can quote the object. */
export interface Refusal {
  readonly status: number;
  readonly reason: string;
  readonly message: string;
  readonly causes: readonly { readonly reason: string; readonly field: string; readonly message: string }[];
  /** Is set for the refusals that need handling of their own. `kindOf` says what each means. */
  readonly kind?: 'busy' | 'field-conflict' | 'lacks-right' | 'stale';
}

/** Returns the JSON object in the body of a request or an answer, if it holds one. */
export function objectIn({ body }: Pick<RelayedRequest, 'body'>): JsonObject | undefined {
  const value = tryParseJson(body);
  return isObject(value) ? value : undefined;
}

/** Returns an answer whose body is this object. */
export function answerWith(object: JsonObject, status = 200): RelayedAnswer {
  return { status, headers: { 'content-type': JSON_TYPE }, body: stringifyJson(object) };
}

/** Returns an answer whose body is a Kubernetes Status. */
export function statusAnswer(code: number, reason?: string, message?: string): RelayedAnswer {
  return answerWith(statusObject(code, reason, message), code);
}

/** Returns the texts of an answer's `Warning` headers, such as those of PodSecurity. */
export function warningsIn({ headers }: RelayedAnswer): string[] {
  const quoted = [headers.warning ?? []].flat().flatMap((line) => [...line.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)]);
  return quoted.map(([, text = '']) => Buffer.from(text.replace(/\\(.)/g, '$1'), 'latin1').toString());
}

/** Parses the Status in a refused request's answer. It returns undefined if the server accepted the request. */
export function refusalIn(answer: RelayedAnswer): Refusal | undefined {
  if (answer.status >= 200 && answer.status < 300) return undefined;
  const status = objectIn(answer);
  const refusal = {
    status: answer.status,
    reason: stringAt(status, 'reason') ?? '',
    message: stringAt(status, 'message') ?? `HTTP ${answer.status}`,
    causes: listAt(status, 'details', 'causes').map((cause) => ({
      reason: stringAt(cause, 'reason') ?? '',
      field: stringAt(cause, 'field') ?? '',
      message: stringAt(cause, 'message') ?? '',
    })),
  };
  return { ...refusal, kind: kindOf(refusal) };
}

function kindOf({ status, reason, message, causes }: Refusal): Refusal['kind'] {
  // The server did not judge the request at all.
  if (status === 429 || status >= 502) return 'busy';
  // Another manager holds a field of a server-side apply.
  if (causes.some((cause) => cause.reason === 'FieldManagerConflict')) return 'field-conflict';
  // RBAC refused the request, and not admission control.
  if (status === 403 && /is forbidden: User ".*" cannot /.test(message)) return 'lacks-right';
  return reason === 'Conflict' && message.includes('the object has been modified') ? 'stale' : undefined;
}

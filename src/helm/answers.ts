import { isObject, type JsonObject, listAt, stringAt, stringifyJson, tryParseJson } from '../common/json.js';
import type { RelayedAnswer, RelayedRequest } from '../kube/dry-run-relay.js';
import { JSON_TYPE, statusObject } from '../kube/resource.js';

export type Send = (request: RelayedRequest) => Promise<RelayedAnswer>;

/** The API server's reasons for refusing a write. The texts can quote the object. */
export interface Refusal {
  readonly status: number;
  readonly reason: string;
  readonly message: string;
  readonly causes: readonly { readonly reason: string; readonly field: string; readonly message: string }[];
}

/** Checks whether an answer has a 2xx status. */
export function isAccepted({ status }: RelayedAnswer): boolean {
  return status >= 200 && status < 300;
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

/** Returns the same request, but asking for JSON in place of protobuf. */
export function askingForJson(request: RelayedRequest): RelayedRequest {
  return { ...request, headers: { ...request.headers, accept: JSON_TYPE } };
}

/** Parses the Status in a refused request's answer. */
export function refusalIn(answer: RelayedAnswer): Refusal {
  const status = objectIn(answer);
  return {
    status: answer.status,
    reason: stringAt(status, 'reason') ?? '',
    message: stringAt(status, 'message') ?? `HTTP ${answer.status}`,
    causes: listAt(status, 'details', 'causes').map((cause) => ({
      reason: stringAt(cause, 'reason') ?? '',
      field: stringAt(cause, 'field') ?? '',
      message: stringAt(cause, 'message') ?? '',
    })),
  };
}

/** Checks whether an apply was refused because another manager holds a field. */
export function isFieldConflict({ causes }: Refusal): boolean {
  return causes.some(({ reason }) => reason === 'FieldManagerConflict');
}

/** Checks whether RBAC refused the request, and not admission control. */
export function lacksRight({ status, message }: Refusal): boolean {
  return status === 403 && /is forbidden: User ".*" cannot /.test(message);
}

/** Checks whether the server was too busy to judge the request. */
export function isBusy({ status }: { readonly status: number }): boolean {
  return status === 429 || status >= 502;
}

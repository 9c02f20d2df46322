import { isObject, type JsonObject, listAt, parseJson, stringAt, stringifyJson } from '../common/json.js';
import type { RelayedAnswer, RelayedRequest } from '../kube/dry-run-relay.js';
import { JSON_TYPE, statusObject } from '../kube/resource.js';

export type Send = (request: RelayedRequest) => Promise<RelayedAnswer>;

/** The server's no to a write. Its texts can quote the object. */
export interface Refusal {
  readonly status: number;
  readonly reason: string;
  readonly message: string;
  readonly causes: readonly { readonly reason: string; readonly field: string; readonly message: string }[];
}

export function isAccepted({ status }: RelayedAnswer): boolean {
  return status >= 200 && status < 300;
}

export function objectIn({ body }: Pick<RelayedRequest, 'body'>): JsonObject | undefined {
  try {
    const value = parseJson(body?.toString() ?? '');
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

export function answerWith(object: JsonObject, status = 200): RelayedAnswer {
  return { status, headers: { 'content-type': JSON_TYPE }, body: stringifyJson(object) };
}

export function statusAnswer(code: number, reason?: string, message?: string): RelayedAnswer {
  return answerWith(statusObject(code, reason, message), code);
}

export function askingForJson(request: RelayedRequest): RelayedRequest {
  return { ...request, headers: { ...request.headers, accept: JSON_TYPE } };
}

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

export function isFieldConflict({ causes }: Refusal): boolean {
  return causes.some(({ reason }) => reason === 'FieldManagerConflict');
}

export function lacksRight({ status, message }: Refusal): boolean {
  return status === 403 && /is forbidden: User ".*" cannot /.test(message);
}

/** The server was too busy to judge the request. */
export function isBusy({ status }: { readonly status: number }): boolean {
  return status === 429 || status >= 502;
}

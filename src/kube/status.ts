import type { JsonObject } from '../manifest/json.js';

/** The ways in which the API server and common webhooks say that a field cannot be changed in place. */
export const IMMUTABLE_FIELD =
  /immutable|updates to .{0,512} are forbidden|may not change|cannot change|can ?not be (changed|less)|may not be updated/is;

/** The object with which the API server answers when it has no other to send. */
export function statusObject(code: number, reason?: string, message?: string): JsonObject {
  return { apiVersion: 'v1', kind: 'Status', status: code < 300 ? 'Success' : 'Failure', code, reason, message };
}

import { type JsonObject, stringAt } from '../../manifest/json.js';
import { annotationOf } from '../../manifest/object.js';

const HANDLED = {
  requestedAt: 'lastHandledReconcileAt',
  forceAt: 'lastHandledForceAt',
  resetAt: 'lastHandledResetAt',
} as const;

/** People ask for something by setting an annotation to a new value, and the status records the last one handled. */
export type Request = keyof typeof HANDLED;

export function tokenOf(object: JsonObject, request: Request): string | undefined {
  return annotationOf(object, `reconcile.fluxcd.io/${request}`);
}

export function isRequested(object: JsonObject, request: Request): boolean {
  const token = tokenOf(object, request);
  return token !== undefined && token !== stringAt(object, 'status', HANDLED[request]);
}

export function handled(object: JsonObject, request: Request): JsonObject {
  return isRequested(object, request) ? { [HANDLED[request]]: tokenOf(object, request) } : {};
}

import { dig, type JsonObject, listAt, stringAt, stringsAt } from '../../common/json.js';
import { describeRef, refOf } from '../../common/object.js';

/** Checks whether a Flux object has `spec.suspend` set. */
export function isSuspended(source: JsonObject | undefined): boolean {
  return dig(source, 'spec', 'suspend') === true;
}

/** Checks whether source-controller has published an artifact for a source. */
export function isPublished(source: JsonObject): boolean {
  return Boolean(stringAt(source, 'status', 'artifact', 'url'));
}

/** Checks whether source-controller has ever worked on a source. Keelson then leaves its status alone. */
export function belongsToSourceController(source: JsonObject): boolean {
  return (
    isPublished(source) ||
    stringsAt(source, 'metadata', 'finalizers').includes('finalizers.fluxcd.io') ||
    listAt(source, 'metadata', 'managedFields').some((entry) => stringAt(entry, 'manager') === 'source-controller')
  );
}

/** Names a source for a message. */
export function titleOf(source: JsonObject): string {
  return describeRef(refOf(source));
}

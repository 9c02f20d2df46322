import { dig, type JsonObject } from '../manifest/json.js';
import { groupKind, type ObjectRef } from '../manifest/object.js';

export const NETWORK_POLICY = 'NetworkPolicy.networking.k8s.io';

const EMPTY_AGAIN = 'a new one would be empty';
const RUNS_AGAIN = 'creating it would run it again';
const RISK_OF_CREATING = new Map([
  ['Job.batch', RUNS_AGAIN],
  ['Pod', RUNS_AGAIN],
  ['PersistentVolumeClaim', EMPTY_AGAIN],
  ['PersistentVolume', 'its data may be gone'],
  ['Namespace', EMPTY_AGAIN],
]);
const NEVER_DELETED = new Set([
  'PersistentVolumeClaim',
  'PersistentVolume',
  'Namespace',
  'CustomResourceDefinition.apiextensions.k8s.io',
]);

/** Why a missing object of this kind is created only on request. */
export function riskOfCreating(ref: ObjectRef): string | undefined {
  return RISK_OF_CREATING.get(groupKind(ref));
}

export function mayBeDeleted(ref: ObjectRef): boolean {
  return !NEVER_DELETED.has(groupKind(ref));
}

export function deletesItself(ref: ObjectRef, declared: JsonObject): boolean {
  return groupKind(ref) === 'Job.batch' && typeof dig(declared, 'spec', 'ttlSecondsAfterFinished') === 'number';
}

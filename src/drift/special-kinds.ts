import { dig, type JsonObject, stringsAt } from '../common/json.js';
import { annotationOf, groupKind, groupOf, type ObjectRef, refOf } from '../common/object.js';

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

/** The finalizers of these only take down a load balancer, or count a Job's pods. */
const HARMLESSLY_FINALIZED = ['Service', 'Ingress.networking.k8s.io', 'Pod', 'Job.batch'];

/** The API groups of Kubernetes itself that have a dot in their name. CRDs cannot be in a group without one. */
const BUILT_IN_GROUPS = new Set(
  [
    ...['admissionregistration', 'apiextensions', 'apiregistration', 'certificates', 'coordination', 'discovery'],
    ...['events', 'flowcontrol.apiserver', 'internal.apiserver', 'networking', 'node', 'rbac.authorization'],
    ...['resource', 'scheduling', 'storage', 'storagemigration'],
  ].map((name) => `${name}.k8s.io`),
);

/** Returns the reason why a missing object of this kind is created only on request, if it is. */
export function riskOfCreating(ref: ObjectRef): string | undefined {
  return RISK_OF_CREATING.get(groupKind(ref));
}

/** Checks whether Keelson may ever delete an object of this kind. */
export function mayBeDeleted(ref: ObjectRef): boolean {
  return !NEVER_DELETED.has(groupKind(ref));
}

/** Returns the reason not to delete an object with a finalizer, by which an operator may delete a database. */
export function riskOfFinalizing(live: JsonObject): string | undefined {
  const [finalizer] = stringsAt(live, 'metadata', 'finalizers');
  if (finalizer === undefined || HARMLESSLY_FINALIZED.includes(groupKind(refOf(live)))) return undefined;
  return `it has the finalizer ${finalizer}, whose controller may delete more than undo can bring back`;
}

/** Checks whether the object is a Job that Kubernetes deletes some time after it has finished. */
export function deletesItself(ref: ObjectRef, declared: JsonObject): boolean {
  return groupKind(ref) === 'Job.batch' && typeof dig(declared, 'spec', 'ttlSecondsAfterFinished') === 'number';
}

/** Checks whether a kind is a custom resource, whose fields only its own controller understands. */
export function isCustom({ apiVersion }: Pick<ObjectRef, 'apiVersion'>): boolean {
  const group = groupOf(apiVersion);
  return group.includes('.') && !BUILT_IN_GROUPS.has(group);
}

// nelm and werf store Helm releases too. Their annotations say that an object of the manifest is not always applied.

function optionsOf(declared: JsonObject, key: string): string[] | undefined {
  return annotationOf(declared, `werf.io/${key}`)
    ?.split(',')
    .map((option) => option.trim());
}

/** Returns the annotation by which the object may be meant to be absent, if it has one. */
export function nelmMayLeaveAbsent(declared: JsonObject): string | undefined {
  const stages = optionsOf(declared, 'deploy-on');
  const isAlwaysDeployed = ['install', 'upgrade', 'rollback'].every(
    (action) => stages?.some((stage) => stage.endsWith(`-${action}`) || stage === action) ?? true,
  );
  if (!isAlwaysDeployed) return 'werf.io/deploy-on';
  if (optionsOf(declared, 'delete-policy')?.some((policy) => policy === 'succeeded' || policy === 'failed'))
    return 'werf.io/delete-policy';
  return optionsOf(declared, 'resource-policy')?.includes('skip-create') ? 'werf.io/resource-policy' : undefined;
}

/** Checks whether upgrades leave the live object alone, so that the manifest does not say what it should hold. */
export function nelmSkipsUpdates(declared: JsonObject): boolean {
  return optionsOf(declared, 'resource-policy')?.includes('skip-update') ?? false;
}

import { type Writer, writersOf } from '../../drift/managed-fields.js';
import { isHelmLike, isPersonsTool, isUsedByPeople, KEELSON_MANAGER, UNDO_MANAGER } from '../../drift/managers.js';
import type { AdmissionRequest } from '../../kube/admission.js';
import { CRDS, NAMESPACES } from '../../kube/resource.js';
import { stringAt } from '../../manifest/json.js';
import { groupOf } from '../../manifest/object.js';
import { matchesAnyGlob } from '../../util/glob.js';

const CONTROL_PLANE = ['system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler', 'system:node:*'];
/**
 * The programs of GKE, EKS, AKS, k3s and RKE2 that log in as users. The prefix alone does not tell: `system:admin`,
 * `system:anonymous` and `eks:support-engineer` are people.
 */
const PLATFORM_USERS = [
  ...['system:*-controller', 'system:*-controller-*', 'system:controller:*', 'system:*-manager', 'system:*-autoscaler'],
  ...['system:vpa-*', 'system:gke-*', 'system:metrics-server-nanny', 'system:kube-proxy', 'system:*-supervisor'],
  ...['eks:*-controller', 'eks:*-manager', 'eks:*-scheduler', 'eks:cluster-bootstrap'],
  ...['aksService', 'k3s-cloud-controller-manager', 'rke2-cloud-controller-manager'],
];
const SERVICE_ACCOUNT = /^system:serviceaccount:[^:]+:(.+)$/;
const SYSTEM_ACCOUNT = 'system:serviceaccount:kube-system:';
const OWN_AND_KUBERNETES = [KEELSON_MANAGER, UNDO_MANAGER, 'kube-controller-manager', 'kube-scheduler', 'kubelet'];

/** The field manager of a write. Without the option the server takes it from the user agent, and only records it. */
export function managerOf({ options, object = {}, oldObject = {} }: AdmissionRequest): string | undefined {
  const before = writersOf(oldObject);
  const wrote = ({ manager, operation, time, fields }: Writer): boolean => {
    const earlier = before.find((one) => one.manager === manager && one.operation === operation);
    return !earlier || earlier.time !== time || [...fields.members()].some((keys) => !earlier.fields.has(keys));
  };
  return stringAt(options, 'fieldManager') ?? writersOf(object).find(wrote)?.manager;
}

/** The name of the ServiceAccount that made the request, if one did. */
export function accountOf({ user }: AdmissionRequest): string | undefined {
  return SERVICE_ACCOUNT.exec(user)?.[1];
}

/** True if it is about a Namespace or a CRD, whose deletion takes other objects along. */
export function holdsOthers({ group, plural }: AdmissionRequest): boolean {
  return [NAMESPACES, CRDS].some((one) => one.plural === plural && groupOf(one.apiVersion) === group);
}

/** True for a write by Kubernetes, Helm or Keelson, which is never warned of or refused. */
export function isInfrastructure(request: AdmissionRequest): boolean {
  const { user, operation, options } = request;
  if (matchesAnyGlob(CONTROL_PLANE, user)) return true;
  const manager = operation === 'DELETE' ? '' : (managerOf(request) ?? '');
  if (isHelmLike(manager) || OWN_AND_KUBERNETES.includes(manager)) return true;
  // Controllers run under these accounts, and so do people who log in to a dashboard.
  if (user.startsWith(SYSTEM_ACCOUNT)) return !isPersonsTool(manager);
  // A deletion has no field manager. The garbage collector and Keelson say which instance they mean, and people do not.
  // For a Namespace or a CRD the server adds that itself.
  return operation === 'DELETE' && !holdsOthers(request) && stringAt(options, 'preconditions', 'uid') !== undefined;
}

/**
 * True if a person made the request: a user that is neither a ServiceAccount nor a platform's program, or a
 * ServiceAccount with a person's tool. `manualManagers` are the tools that a policy adds.
 */
export function isPerson(request: AdmissionRequest, manualManagers: readonly string[]): boolean {
  if (isInfrastructure(request)) return false;
  // A platform's tool says nothing, since the add-on manager runs kubectl.
  if (accountOf(request) === undefined) return !matchesAnyGlob(PLATFORM_USERS, request.user);
  return showsPersonsTool(request, manualManagers);
}

/** True if the request shows that it was made with a person's tool, whoever the user is. */
export function showsPersonsTool(request: AdmissionRequest, manualManagers: readonly string[]): boolean {
  const manager = request.operation === 'DELETE' ? undefined : managerOf(request);
  // What Rancher's own controllers write makes no drift, so its name counts as a tool's. Its account's name does not.
  if (manager !== undefined) return isUsedByPeople(manager, manualManagers);
  // A deletion has no field manager, and a Scale often has none. A console's account is named after the console.
  const account = request.operation === 'DELETE' || request.subresource !== undefined ? accountOf(request) : undefined;
  return account !== undefined && isPersonsTool(account, manualManagers);
}

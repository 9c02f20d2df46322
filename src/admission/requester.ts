// Works out who made an admission request: a person, a program, or Kubernetes, Helm or Keelson themselves.

import { KeelsonError } from '../common/errors.js';
import { type JsonObject, stringAt } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { groupOf, type ObjectRef, refOf } from '../common/object.js';
import { type Writer, writersOf } from '../drift/managed-fields.js';
import {
  CONTROL_PLANE,
  isHelmLike,
  isPersonsTool,
  isProgramsUser,
  isUsedByPeople,
  KEELSON_MANAGER,
  UNDO_MANAGER,
} from '../drift/managers.js';
import { isHeld, revisionsInForce, type StoredRelease } from '../helm/revision-ref.js';
import type { KubeReader } from '../kube/client.js';
import type { ReleaseContext } from '../release/context.js';
import { readDeclarationIndex } from '../release/declarers.js';
import { refusalForClaimant } from '../write/other-releases.js';
import { FreshReads } from '../write/preflight.js';
import type { AdmissionRequest } from './server.js';
import { HOLDERS } from './webhooks.js';

const SERVICE_ACCOUNT = /^system:serviceaccount:[^:]+:(.+)$/;
const SYSTEM_ACCOUNT = 'system:serviceaccount:kube-system:';
const OWN_AND_KUBERNETES = [KEELSON_MANAGER, UNDO_MANAGER, 'kube-controller-manager', 'kube-scheduler', 'kubelet'];
/** A person waits while release records are read, so only this many are. */
const MOST_READ = 4;

/** Returns the field manager of a write. If the options name none, the server has recorded it from the user agent. */
export function managerOf({ options, object = {}, oldObject = {} }: AdmissionRequest): string | undefined {
  const before = writersOf(oldObject);
  const wrote = ({ manager, operation, time, fields }: Writer): boolean => {
    const earlier = before.find((one) => one.manager === manager && one.operation === operation);
    return !earlier || earlier.time !== time || [...fields.members()].some((keys) => !earlier.fields.has(keys));
  };
  return stringAt(options, 'fieldManager') ?? writersOf(object).find(wrote)?.manager;
}

/** Returns the name of the ServiceAccount that made the request, if one did. */
export function accountOf({ user }: AdmissionRequest): string | undefined {
  return SERVICE_ACCOUNT.exec(user)?.[1];
}

/** Checks whether the request is about a Namespace or a CRD, whose deletion deletes other objects too. */
export function holdsOthers({ group, plural }: AdmissionRequest): boolean {
  return HOLDERS.some((one) => one.plural === plural && groupOf(one.apiVersion) === group);
}

/** Checks whether Kubernetes, Helm or Keelson made the write. Such a write is never warned of or refused. */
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
 * Checks whether a person made the request: a user that is neither a ServiceAccount nor a platform's program, or a
 * ServiceAccount with a person's tool. `manualManagers` are the tools that a policy adds.
 */
export function isPerson(request: AdmissionRequest, manualManagers: readonly string[]): boolean {
  if (isInfrastructure(request)) return false;
  // A platform's tool says nothing, since the add-on manager runs kubectl.
  if (accountOf(request) === undefined) return !isProgramsUser(request.user);
  return showsPersonsTool(request, manualManagers);
}

/** Checks whether the request shows that it was made with a person's tool, whoever the user is. */
export function showsPersonsTool(request: AdmissionRequest, manualManagers: readonly string[]): boolean {
  const manager = request.operation === 'DELETE' ? undefined : managerOf(request);
  // What Rancher's own controllers write makes no drift, so its name counts as a tool's. Its account's name does not.
  if (manager !== undefined) return isUsedByPeople(manager, manualManagers);
  // A deletion has no field manager, and a Scale often has none. A console's account is named after the console.
  const account = request.operation === 'DELETE' || request.subresource !== undefined ? accountOf(request) : undefined;
  return account !== undefined && isPersonsTool(account, manualManagers);
}

/**
 * Checks whether another release has taken the object over, or declares it too while Helm is at work on that release.
 * Helm deletes with no field manager, and whether or not the object is still its release's. `declaring` are the other
 * guarded releases that declare the object, and `stored` are all in Helm's storage.
 */
export async function isDeletedForAnother(
  context: ReleaseContext,
  live: JsonObject,
  declaring: readonly ReleaseContext[],
  stored: readonly StoredRelease[],
): Promise<boolean> {
  const ref = refOf(live);
  const latest = stored
    .filter(({ head }) => isHeld(head))
    .sort((a, b) => Number(b.head.resourceVersion) - Number(a.head.resourceVersion))
    .slice(0, MOST_READ);
  const signs = await Promise.all([
    refusalForClaimant(context, live).then(Boolean),
    ...declaring.map((other) => new FreshReads(other).helmHasBegun(true)),
    ...latest.map((release) => hasDeclared(context.cluster.client, release, ref)),
  ]);
  return signs.includes(true);
}

/** An upgrade or a rollback deletes what the revisions before it declared. A damaged record must not switch `deny` off. */
function hasDeclared(client: KubeReader, release: StoredRelease, ref: ObjectRef): Promise<boolean> {
  const revisions = release.revisions.slice(0, -1);
  const before = revisions.at(-1);
  const heads = [release.head, ...(before ? revisionsInForce({ ...release, head: before, revisions }) : [])];
  const answers = heads.slice(0, MOST_READ).map((head) =>
    readDeclarationIndex(client, { ...release, head, revisions: [head] }).then(
      (index) => index.declares(ref),
      (error: unknown) => (error instanceof KeelsonError ? false : Promise.reject(error)),
    ),
  );
  return Promise.all(answers).then((all) => all.includes(true));
}

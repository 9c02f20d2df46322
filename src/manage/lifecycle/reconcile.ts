// This folder takes a release to the state that its owner asks for, whichever API the owner has. Start at
// `reconcile`, which deals with finalizers, suspension and moves. converge.ts then loops over observe.ts, decide.ts
// and actions.ts.
import { equal, stringsAt } from '../../common/json.js';
import { isTerminating, uidOf } from '../../common/object.js';
import { isHeld, releaseKey } from '../../helm/revision-ref.js';
import { ReleaseMovedError } from '../../helm/storage.js';
import { hasStatus, NotTrustedError } from '../../kube/api-error.js';
import { federatedClusterIn } from '../../kube/config/remote-cluster.js';
import { serviceAccountOf } from '../../kube/identity.js';
import { uninstall, unlock } from './actions.js';
import { blockedPhase, type Converged, converge, pausedRevision } from './converge.js';
import type { ReleaseTarget, UninstallOptions } from './desired.js';
import { Blocked, holderOf, notTrusted, SERVICE_ACCOUNT_KIND, Stalled } from './managed-api.js';
import { isInstalled, type Observed, observe } from './observe.js';
import { transferFields, upstreamManagerOf } from './prepare.js';
import type { Reconciliation } from './reconciliation.js';
import type { Phase } from './status.js';

const RELEASE_NAME = /^(?=.{1,53}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const NAMESPACE = /^(?=.{1,63}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
/** Stands in for the target when the question is only whether the status records a release at all. */
const NO_TARGET: ReleaseTarget = { name: '', namespace: '', targetNamespace: '' };

export type Reconciled = Converged & { readonly intervalMs?: number };

/** Reconciles one owner, and publishes a failure in its status. Returns undefined once a deleted owner is let go. */
export async function reconcile(pass: Reconciliation): Promise<Reconciled | undefined> {
  try {
    return await (isTerminating(pass.object) ? finalize(pass) : deploy(pass));
  } catch (error) {
    if (pass.options.setting.signal.aborted || hasStatus(error, 409) || error instanceof ReleaseMovedError) throw error;
    return stopAt(pass, blockedPhase(error instanceof NotTrustedError ? notTrusted(error.message) : error));
  }
}

async function deploy(pass: Reconciliation): Promise<Reconciled> {
  const { api, object, inputs } = pass;
  await pass.setFinalizer(true);
  if (api.isSuspended(object)) return stopAt(pass, { kind: 'suspended' });
  await pass.syncDependents();
  const target = await api.targetOf(object, inputs);
  checkNames(target);
  const desired = await api.desiredOf(object, inputs);
  const { install, upgrade, rollback, intervalMs } = desired;
  if (inputs.helmMajor === 3 && [install, upgrade, rollback].some(({ serverSideApply }) => serverSideApply)) {
    throw new Stalled(
      'UnsupportedField',
      'serverSideApply needs Helm 4, and Keelson runs Helm 3. Remove the field, or name a Helm 4 with --helm.',
    );
  }
  const earlier = api.installedAt(object, target);
  const place = ({ name, namespace, targetNamespace }: ReleaseTarget): string[] => [name, namespace, targetNamespace];
  if (earlier && !equal(place(earlier), place(target))) {
    const paused = desired.force ? undefined : await keptByPause(pass, earlier);
    if (paused) return { ...paused, intervalMs };
    const keepHistory = desired.uninstall.keepHistory && releaseKey(earlier) !== releaseKey(target);
    await remove(pass, earlier, { ...desired.uninstall, keepHistory }, true);
    // The status forgets the old release at once. If the new one is blocked, another may be installed in the old place.
    await pass.publish({ phase: { kind: 'acting', action: 'uninstall' }, head: null });
  }

  const { client, observed } = await pass.open(target);
  const otherOwner = otherOwnerOf(pass, observed, target);
  if (otherOwner)
    throw new Blocked(
      'ReleaseTaken',
      `${otherOwner} already manages the release ${releaseKey(target)}. Give one of the two another release name.`,
    );
  if (isInstalled(observed) && observed.targetNamespace !== target.targetNamespace) {
    throw new Blocked(
      'ReleaseTaken',
      `The release ${releaseKey(target)} is installed in the namespace ${observed.targetNamespace}, not in ${target.targetNamespace}. Correct the namespace, or choose another release name.`,
    );
  }
  return { ...(await converge(pass, client, desired, observed)), intervalMs };
}

/** Moving a release uninstalls it, which would wipe a manual revision just as an upgrade would. */
async function keptByPause(pass: Reconciliation, earlier: ReleaseTarget): Promise<Converged | undefined> {
  const { client, observed } = await pass.open(earlier);
  if (!isInstalled(observed) || otherOwnerOf(pass, observed, earlier)) return undefined;
  const paused = await pausedRevision(client, observed, pass.api.lastMadeOf(pass.object));
  if (paused) await pass.publish({ phase: paused.phase });
  return paused;
}

async function stopAt(pass: Reconciliation, phase: Phase): Promise<Reconciled> {
  await pass.publish({ phase });
  return { phase };
}

function checkNames({ name, namespace, targetNamespace }: ReleaseTarget): void {
  const bad = [namespace, targetNamespace].find((one) => !NAMESPACE.test(one));
  if (bad !== undefined) throw new Stalled('InvalidSpec', `"${bad}" is not a namespace name. Correct it.`);
  if (!RELEASE_NAME.test(name))
    throw new Stalled(
      'InvalidSpec',
      `"${name}" is not a release name: use up to 53 lower-case letters, digits, dashes and dots.`,
    );
}

function otherOwnerOf(pass: Reconciliation, observed: Observed | undefined, target: ReleaseTarget): string | undefined {
  const uid = observed?.owner;
  return uid && uid !== uidOf(pass.object) ? pass.options.releases.describeOwner(uid, target) : undefined;
}

async function finalize(pass: Reconciliation): Promise<Reconciled | undefined> {
  const { api, object, inputs } = pass;
  if (!stringsAt(object, 'metadata', 'finalizers').includes(api.finalizer)) return undefined;
  if (api.isSuspended(object) && api.suspendsDeletion) return stopAt(pass, { kind: 'suspended' });
  const options = api.isSuspended(object) ? undefined : api.removalOf(object);
  if (options) {
    const target = await api.targetOf(object, inputs).catch((error: unknown) => {
      // A missing input must not block the deletion of an object that never installed anything.
      if (error instanceof Blocked && !api.installedAt(object, NO_TARGET)) return undefined;
      throw error;
    });
    const installed = target && api.installedAt(object, target);
    if (target)
      await remove(pass, installed ?? target, options, installed !== undefined).catch(async (error: unknown) => {
        if (installed && !(await hasLostAccess(pass, installed))) throw error;
      });
  }
  if (!api.isSuspended(object)) await pass.syncDependents();
  await pass.setFinalizer(false);
  return undefined;
}

/** Checks whether the kubeconfig or service account is gone. Deleting their namespace must not hang on the owner. */
async function hasLostAccess({ inputs }: Reconciliation, { kubeconfig, actAs }: ReleaseTarget): Promise<boolean> {
  const holder = kubeconfig && (await inputs.read(holderOf(kubeconfig), kubeconfig));
  if (kubeconfig && !holder) return true;
  const account = kubeconfig
    ? holder && kubeconfig.inConfigMap && federatedClusterIn(holder, kubeconfig).account
    : serviceAccountOf(actAs ?? '');
  return account ? (await inputs.read(SERVICE_ACCOUNT_KIND, account)) === undefined : false;
}

/** Uninstalls a release only if it is this object's, by its label or, with `recorded`, by the object's status. */
async function remove(
  pass: Reconciliation,
  target: ReleaseTarget,
  options: UninstallOptions,
  recorded: boolean,
): Promise<void> {
  const { client, observed } = await pass.open(target);
  if (!observed || otherOwnerOf(pass, observed, target) || !(recorded || observed.owner === client.owner)) return;
  // A release of this name whose objects are elsewhere is not the one that the status speaks of.
  if (observed.owner !== client.owner && observed.targetNamespace !== target.targetNamespace) return;
  if (observed.head.status === 'uninstalled' && options.keepHistory) return;
  await pass.publish({ phase: { kind: 'acting', action: 'uninstall' }, target, head: observed.head }, observed);
  if (observed.madeByKeelson && isHeld(observed.head) && observed.head.status !== 'uninstalling')
    await unlock(client, observed);
  await uninstall(client, observed, options);
}

/** Gives the upstream controller the fields of a release that Keelson made. Returns false if that is still to do. */
export async function returnToUpstream(pass: Reconciliation): Promise<boolean> {
  const { api, object, inputs } = pass;
  if (api.isSuspended(object)) return false;
  if (isTerminating(object) || !api.installedAt(object, NO_TARGET)) return true;
  try {
    const client = await pass.connect(await api.targetOf(object, inputs));
    const observed = await observe(client.kube, client.target);
    if (isInstalled(observed) && observed.owner === client.owner)
      await transferFields(client, observed.stored, upstreamManagerOf(client, observed) ?? client.upstream.manager);
    return true;
  } catch (error) {
    // Only a change to the object or its inputs can help, and that starts another reconcile.
    if (error instanceof Blocked || error instanceof NotTrustedError) return false;
    throw error;
  }
}

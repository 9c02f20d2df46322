import { equal, type JsonObject, stringsAt } from '../../common/json.js';
import { isTerminating, uidOf } from '../../common/object.js';
import { isHeld, releaseKey } from '../../helm/revision-ref.js';
import { federatedClusterIn } from '../../kube/config/remote-cluster.js';
import { serviceAccountOf } from '../../kube/identity.js';
import { uninstall, unlock } from './actions.js';
import { type Converged, converge, type Publish, pausedRevision } from './converge.js';
import type { ReleaseTarget, UninstallOptions } from './desired.js';
import { Blocked, holderOf, type Inputs, type ManagedApi, SERVICE_ACCOUNT_KIND } from './managed-api.js';
import { type Observed, observe, type ReleaseClient } from './observe.js';
import { HELM, managerFor, passFields } from './prepare.js';

const RELEASE_NAME = /^(?=.{1,53}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const NAMESPACE = /^(?=.{1,63}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
/** Stands in for the target when the question is only whether the status records a release at all. */
const NO_TARGET: ReleaseTarget = { name: '', namespace: '', targetNamespace: '' };

/** One reconcile of one owner. */
export interface Reconciliation {
  readonly api: ManagedApi;
  readonly object: JsonObject;
  /** The same, with the status as last published. */
  current(): JsonObject;
  readonly inputs: Inputs;
  readonly publish: Publish;
  clientFor(target: ReleaseTarget): Promise<ReleaseClient>;
  setFinalizer(present: boolean): Promise<void>;
  keepCompanions(): Promise<void>;
  /** Names the object with this uid, if it still exists and manages this release. */
  describeClaimant(uid: string, target: ReleaseTarget): string | undefined;
  whenReady(client: ReleaseClient): Promise<void>;
}

export type Reconciled = Converged & { readonly intervalMs?: number };

/** Throws `Blocked` if the object cannot be acted on. Returns nothing once it has let the object go. */
export async function reconcile(pass: Reconciliation): Promise<Reconciled | undefined> {
  const { api, object, inputs } = pass;
  if (isTerminating(object)) return finalize(pass);
  await pass.setFinalizer(true);
  if (api.isSuspended(object)) return suspend(pass);
  await pass.keepCompanions();
  const target = await api.targetOf(object, inputs);
  checkNames(target);
  const desired = await api.desiredOf(object, inputs);
  if (
    inputs.helmMajor === 3 &&
    [desired.install, desired.upgrade, desired.rollback].some(({ serverSideApply }) => serverSideApply)
  ) {
    throw new Blocked(
      'UnsupportedField',
      'serverSideApply needs Helm 4, and Keelson runs Helm 3. Remove the field, or name a Helm 4 with --helm.',
      true,
    );
  }
  const earlier = api.installedAt(object, target);
  const place = ({ name, namespace, targetNamespace }: ReleaseTarget): string[] => [name, namespace, targetNamespace];
  if (earlier && !equal(place(earlier), place(target))) {
    const paused = desired.force ? undefined : await keptByPause(pass, earlier);
    if (paused) return { ...paused, intervalMs: desired.intervalMs };
    const keepHistory = desired.uninstall.keepHistory && releaseKey(earlier) !== releaseKey(target);
    await remove(pass, earlier, { ...desired.uninstall, keepHistory }, true);
    // Forgotten at once: if the new place is blocked, a later release at the old one must not be taken for this one.
    await pass.publish({ phase: { kind: 'acting', action: 'uninstall' }, head: null, warnings: [] }, undefined);
  }

  const client = await pass.clientFor(target);
  const observed = await observe(client.kube, target);
  const otherOwner = otherOwnerOf(pass, observed, target);
  if (otherOwner)
    throw new Blocked(
      'ReleaseTaken',
      `${otherOwner} already manages the release ${releaseKey(target)}. Give one of the two another release name.`,
    );
  if (observed && observed.head.status !== 'uninstalled' && observed.targetNamespace !== target.targetNamespace) {
    throw new Blocked(
      'ReleaseTaken',
      `The release ${releaseKey(target)} is installed in the namespace ${observed.targetNamespace}, not in ${target.targetNamespace}. Correct the namespace, or choose another release name.`,
    );
  }
  const publish: Publish = async (update, seen) => {
    if (update.phase.kind === 'ready')
      await pass.whenReady(client).catch(async (error: unknown) => {
        // What was attempted must be recorded even so.
        await pass.publish(
          { ...update, phase: { kind: 'waiting', reason: 'Finishing', message: 'The release is deployed.' } },
          seen,
        );
        throw error;
      });
    await pass.publish(update, seen);
  };
  const converged = await converge(client, desired, observed, {
    progress: api.progressOf(object, desired),
    history: () => api.historyOf?.(pass.current()),
    lastMade: () => api.lastMadeOf(pass.current()),
    lacksInventory: api.lacksInventory?.(object),
    publish,
  });
  return { ...converged, intervalMs: desired.intervalMs };
}

/** Moving a release uninstalls it, which would wipe a manual revision just as an upgrade would. */
async function keptByPause(pass: Reconciliation, earlier: ReleaseTarget): Promise<Converged | undefined> {
  const client = await pass.clientFor(earlier);
  const observed = await observe(client.kube, earlier);
  if (!observed || observed.head.status === 'uninstalled' || otherOwnerOf(pass, observed, earlier)) return undefined;
  const paused = await pausedRevision(client, observed, pass.api.lastMadeOf(pass.object));
  if (paused) await pass.publish({ phase: paused.phase, warnings: [] }, undefined);
  return paused;
}

async function suspend({ publish }: Reconciliation): Promise<Reconciled> {
  const phase = { kind: 'suspended' } as const;
  await publish({ phase, warnings: [] }, undefined);
  return { phase };
}

function checkNames({ name, namespace, targetNamespace }: ReleaseTarget): void {
  const bad = [namespace, targetNamespace].find((one) => !NAMESPACE.test(one));
  if (bad !== undefined) throw new Blocked('InvalidSpec', `"${bad}" is not a namespace name. Correct it.`, true);
  if (!RELEASE_NAME.test(name))
    throw new Blocked(
      'InvalidSpec',
      `"${name}" is not a release name: use up to 53 lower-case letters, digits, dashes and dots.`,
      true,
    );
}

function otherOwnerOf(
  { object, describeClaimant }: Reconciliation,
  observed: Observed | undefined,
  target: ReleaseTarget,
): string | undefined {
  const owner = observed?.owner;
  return owner && owner !== uidOf(object) ? describeClaimant(owner, target) : undefined;
}

async function finalize(pass: Reconciliation): Promise<Reconciled | undefined> {
  const { api, object, inputs } = pass;
  if (!stringsAt(object, 'metadata', 'finalizers').includes(api.finalizer)) return undefined;
  if (api.isSuspended(object) && api.suspendsDeletion) return suspend(pass);
  const options = api.isSuspended(object) ? undefined : api.removalOf(object);
  if (options) {
    const target = await api.targetOf(object, inputs).catch((error: unknown) => {
      // An object that never got anywhere must not be kept from going by what it lacks.
      if (error instanceof Blocked && !api.installedAt(object, NO_TARGET)) return undefined;
      throw error;
    });
    const installed = target && api.installedAt(object, target);
    if (target)
      await remove(pass, installed ?? target, options, installed !== undefined).catch(async (error: unknown) => {
        if (installed && !(await hasLostAccess(pass, installed))) throw error;
      });
  }
  if (!api.isSuspended(object)) await pass.keepCompanions();
  await pass.setFinalizer(false);
  return undefined;
}

/** A namespace that is being deleted takes these along, and must not then wait for ever on the object. */
async function hasLostAccess({ inputs }: Reconciliation, { kubeconfig, actAs }: ReleaseTarget): Promise<boolean> {
  const holder = kubeconfig && (await inputs.read(holderOf(kubeconfig), kubeconfig));
  if (kubeconfig && !holder) return true;
  const account = kubeconfig
    ? holder && kubeconfig.inConfigMap && federatedClusterIn(holder, kubeconfig).account
    : serviceAccountOf(actAs ?? '');
  return account ? (await inputs.read(SERVICE_ACCOUNT_KIND, account)) === undefined : false;
}

/** Uninstalls a release only if it is this object's: by its mark, or because the status says so. */
async function remove(
  pass: Reconciliation,
  target: ReleaseTarget,
  options: UninstallOptions,
  recorded: boolean,
): Promise<void> {
  const client = await pass.clientFor(target);
  const observed = await observe(client.kube, target);
  if (!observed || otherOwnerOf(pass, observed, target) || !(recorded || observed.owner === client.owner)) return;
  // A release of this name whose objects are elsewhere is not the one that the status speaks of.
  if (observed.owner !== client.owner && observed.targetNamespace !== target.targetNamespace) return;
  if (observed.head.status === 'uninstalled' && options.keepHistory) return;
  await pass.publish(
    { phase: { kind: 'acting', action: 'uninstall' }, target, head: observed.head, warnings: [] },
    observed,
  );
  if (observed.madeHere && isHeld(observed.head) && observed.head.status !== 'uninstalling')
    await unlock({ client, observed });
  await uninstall({ client, observed, desired: { uninstall: options } });
}

/** Gives the real controller the fields of a release that Keelson has made for this object. Nothing else is written. */
export async function returnToUpstream({
  api,
  object,
  inputs,
  clientFor,
}: Pick<Reconciliation, 'api' | 'object' | 'inputs' | 'clientFor'>): Promise<void> {
  if (isTerminating(object) || api.isSuspended(object) || !api.installedAt(object, NO_TARGET)) return;
  const client = await clientFor(await api.targetOf(object, inputs));
  const observed = await observe(client.kube, client.target);
  if (observed?.owner !== client.owner || observed.head.status === 'uninstalled') return;
  const manager = managerFor(client, observed.stored);
  await passFields(client, observed.stored, { manager: manager === HELM ? client.upstream.manager : manager });
}

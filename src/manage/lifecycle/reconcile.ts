// This folder takes a release to the state that its owner asks for, whichever API the owner has. Start at `reconcile`
// for finalizers, suspension and moves. `converge` then loops over observe.ts, decide.ts and actions.ts.

import { backOff } from '../../common/async.js';
import { onFirstUse } from '../../common/collections.js';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { equal, type JsonObject, stringsAt } from '../../common/json.js';
import { groupOf, isTerminating, type ObjectRef, refOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { parseObjects } from '../../helm/manifest.js';
import { isHeld, releaseKey } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../../helm/storage.js';
import { hasStatus, NotTrustedError } from '../../kube/api-error.js';
import { federatedClusterIn } from '../../kube/config/remote-cluster.js';
import { serviceAccountOf } from '../../kube/identity.js';
import { loadRelease } from '../../release/release.js';
import { act, uninstall, unlock } from './actions.js';
import { type Decision, decide, remediationsOf, stateOf } from './decide.js';
import type { Desired, ReleaseTarget, UninstallOptions } from './desired.js';
import { Blocked, holderOf, notTrusted, type ReleaseClient, SERVICE_ACCOUNT_KIND, Stalled } from './managed-api.js';
import { isInstalled, type Observed, observe } from './observe.js';
import { crdsOfChart, transferFields, upstreamManagerOf } from './prepare.js';
import type { OpenedRelease, Reconciliation } from './reconciliation.js';
import { failuresOf, isReleaseAction, NO_FAILURES, type Phase, type Progress, type StatusUpdate } from './status.js';

const RELEASE_NAME = /^(?=.{1,53}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const NAMESPACE = /^(?=.{1,63}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
/** Stands in for the target when the question is only whether the status records a release at all. */
const NO_TARGET: ReleaseTarget = { name: '', namespace: '', targetNamespace: '' };
/** This is enough to unlock, upgrade, retry, test and remediate. The next reconcile does anything further. */
const MAX_ACTIONS = 6;
const RETRY_MS = { first: 1000, most: 300_000 } as const;
/** The reason of the phase in which a pause keeps a manual revision in place. */
export const RELEASE_PAUSED = 'ReleasePaused';

/** The phase in which a reconcile ended. `intervalMs` says how soon to check for a new chart. */
export type Reconciled = Phase & { readonly intervalMs?: number };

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

  const opened = await pass.open(target);
  const { observed, otherOwner } = opened;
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
  return { ...(await converge(pass, opened, desired)), intervalMs };
}

/** Observes, decides and acts until the release is as desired, or nothing more can be done now. */
async function converge(pass: Reconciliation, opened: OpenedRelease, wanted: Desired): Promise<Phase> {
  const { client } = opened;
  const { api, object } = pass;
  const { now } = client.cluster;
  const start = api.progressOf(object, wanted);
  let [desired, observed, progress] = [wanted, opened.observed, start];
  let last: Pick<StatusUpdate, 'attempt' | 'warnings'> = {};
  const crds = onFirstUse(() => crdsOfChart(client, wanted));
  let inventoryIsDue = api.lacksInventory?.(object);
  const listed = async (): Promise<Pick<StatusUpdate, 'inventory' | 'warnings'>> => {
    // A release that the object has not taken over yet is not its own to list.
    if (!inventoryIsDue || !isInstalled(observed) || observed.owner !== client.owner) return {};
    inventoryIsDue = false;
    try {
      return { inventory: await inventoryOf(client, observed, await crds()) };
    } catch (error) {
      // What was attempted must be recorded even so.
      const warning = `The objects of the release could not be listed. ${messageOf(error)}`;
      return { warnings: [...(last.warnings ?? []), warning] };
    }
  };
  const report = async (phase: Phase): Promise<Phase> => {
    const head = observed?.head ?? null;
    const update = { phase, target: client.target, desired, progress, head, ...last, ...(await listed()) };
    if (phase.kind === 'ready')
      await api.whenReady?.(object, client, pass.options.client).catch(async (error: unknown) => {
        // What was attempted must be recorded even so.
        await pass.publish({ ...update, phase: waiting('Finishing', 'The release is deployed.') }, observed);
        throw error;
      });
    await pass.publish(update, observed);
    return phase;
  };

  for (let actions = 0; ; actions++) {
    const history = api.historyOf?.(pass.current);
    const state = stateOf(observed, desired, progress, history, client.upstreamManagers);
    const remediations = remediationsOf(observed, history, desired, progress);
    const decision = decide({ state, desired, progress, remediations, now: now() });
    if (decision.action === 'none') {
      if (decision.because === 'ready') progress = { ...progress, ...NO_FAILURES };
      return report(phaseWithoutAction(decision, observed, progress));
    }
    const { action } = decision;
    // A forced release overrides a pause, since a person asked for it too, and later.
    const mayBePaused = action === 'upgrade' && !desired.force;
    const paused = mayBePaused && (await pausedRevision(pass, { client, observed }));
    if (paused) return report(paused);
    const failures = failuresOf(progress);
    if ((isReleaseAction(action) && failures > failuresOf(start)) || actions === MAX_ACTIONS)
      return report(waiting('Retrying', 'It will be tried again shortly.', now() + backOff(failures, RETRY_MS)));
    // This is recorded first, so that after a kill a failed upgrade is not blamed on the install before it.
    if (isReleaseAction(action)) progress = { ...progress, lastAction: action };
    await report({ kind: 'acting', action });
    const acted = await act(action, { client, desired, observed, crds, rollBackTo: remediations.rollBackTo }, progress);
    ({ observed, progress } = acted);
    last = { attempt: acted.attempt, warnings: acted.warnings };
    if (acted.attempt.made) inventoryIsDue = api.lacksInventory !== undefined;
    if (isReleaseAction(action)) desired = { ...desired, force: false };
    if (acted.blocked) return report(blockedPhase(acted.blocked));
  }
}

/** Moving a release uninstalls it, which would wipe a manual revision just as an upgrade would. */
async function keptByPause(pass: Reconciliation, earlier: ReleaseTarget): Promise<Phase | undefined> {
  const opened = await pass.open(earlier);
  if (!isInstalled(opened.observed) || opened.otherOwner) return undefined;
  const paused = await pausedRevision(pass, opened);
  return paused && stopAt(pass, paused);
}

async function stopAt(pass: Reconciliation, phase: Phase): Promise<Phase> {
  await pass.publish({ phase });
  return phase;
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
  const { client, observed, otherOwner } = await pass.open(target);
  if (!observed || otherOwner || !(recorded || observed.owner === client.owner)) return;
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
      await transferFields(client, observed.stored, upstreamManagerOf(client, observed) ?? client.upstreamManagers[0]);
    return true;
  } catch (error) {
    // Only a change to the object or its inputs can help, and that starts another reconcile.
    if (error instanceof Blocked || error instanceof NotTrustedError) return false;
    throw error;
  }
}

/** Returns the phase to report if a person made the newest revision, and a pause of the whole release protects it. */
async function pausedRevision(pass: Reconciliation, { client, observed }: OpenedRelease): Promise<Phase | undefined> {
  if (!observed) return undefined;
  const { head, madeByKeelson, stored } = observed;
  // A rollback has no label of its own, so only the object's status shows that Keelson ran it.
  const isOwn = madeByKeelson || head.revision === pass.api.lastMadeOf(pass.current);
  if (isOwn || client.upstreamManagers.includes(stored.head.storedBy)) return undefined;
  const { pauses } = await client.contextFor(await loadRelease(client.cluster, stored));
  const [longest] = pauses.filter(({ object }) => !object).sort((a, b) => Date.parse(b.until) - Date.parse(a.until));
  if (!longest) return undefined;
  const cause =
    longest.source === 'window'
      ? 'a no-heal window is open.'
      : `the release is paused. To end the pause: keelson resume ${stored.name} -n ${stored.namespace}`;
  const message = `Revision ${head.revision} was made by hand, and stays at least until ${longest.until} because ${cause}`;
  return waiting(RELEASE_PAUSED, message, Date.parse(longest.until));
}

function waiting(reason: string, message: string, until?: number): Phase {
  return { kind: 'waiting', reason, message, until };
}

function phaseWithoutAction(
  decision: Extract<Decision, { action: 'none' }>,
  observed: Observed | undefined,
  progress: Progress,
): Phase {
  switch (decision.because) {
    case 'ready':
      return { kind: 'ready' };
    case 'forbidden':
      return { kind: 'observing' };
    case 'retry-later':
      return waiting('Retrying', `It will be tried again at ${formatTime(decision.until)}.`, decision.until);
    case 'locked': {
      const status = observed?.head.status;
      const advice = status === 'uninstalling' ? '"helm uninstall" finishes' : '"helm rollback" unlocks';
      const message = `Another client's Helm has held the release as ${status} since ${formatTime(observed?.settledAt ?? 0)}. If that is no longer running, ${advice} it.`;
      return waiting('ReleaseLocked', message);
    }
    case 'exhausted': {
      const action = progress.lastAction ?? 'upgrade';
      const message = `Failed to ${action} after ${progress[`${action}Failures`]} attempt(s). Change the chart or the values, or reset the retries.`;
      return { kind: 'exhausted', message };
    }
  }
}

/** Returns the phase of an object whose reconcile has failed with an error. */
function blockedPhase(error: unknown): Phase {
  const { reason, message, stalled } =
    error instanceof Blocked ? error : new Blocked('ReconciliationFailed', messageOf(error));
  return { kind: 'blocked', reason, message, stalled };
}

/** Lists the objects of the newest revision without its hooks, and then those in the chart's `crds/`. */
async function inventoryOf(
  { kube, cluster }: ReleaseClient,
  { stored, targetNamespace }: Observed,
  crds: readonly JsonObject[],
): Promise<ObjectRef[]> {
  const { objects, problems } = parseObjects((await readRecord(kube, stored.head)).manifest);
  if (problems.length > 0) throw new KeelsonError(`Its manifest cannot be read: ${problems[0]}.`);
  const refs: ObjectRef[] = [];
  for (const ref of objects.map(refOf)) {
    const resource = ref.namespace ? undefined : await cluster.discovery.find(groupOf(ref.apiVersion), ref.kind);
    refs.push(resource?.namespaced ? { ...ref, namespace: targetNamespace } : ref);
  }
  return [...refs, ...crds.map(refOf)];
}

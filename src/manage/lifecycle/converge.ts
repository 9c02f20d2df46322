import { backOff } from '../../common/async.js';
import { onFirstUse } from '../../common/collections.js';
import { KeelsonError, messageOf } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import { groupOf, type ObjectRef, refOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { parseObjects } from '../../helm/manifest.js';
import { readRecord } from '../../helm/storage.js';
import { loadRelease } from '../../release/release.js';
import { act } from './actions.js';
import { type Decision, decide, remediationsOf, stateOf } from './decide.js';
import type { Desired } from './desired.js';
import { Blocked, type ReleaseClient } from './managed-api.js';
import { isInstalled, type Observed } from './observe.js';
import { crdsOfChart } from './prepare.js';
import type { Reconciliation } from './reconciliation.js';
import {
  type Attempt,
  failuresOf,
  isReleaseAction,
  NO_FAILURES,
  type Phase,
  type Progress,
  type StatusUpdate,
} from './status.js';

/** This is enough to unlock, upgrade, retry, test and remediate. The next reconcile does anything further. */
const MAX_ACTIONS = 6;
const RETRY_MS = { first: 1000, most: 300_000 } as const;

/** The reason of the phase in which a pause keeps a manual revision in place. */
export const RELEASE_PAUSED = 'ReleasePaused';

export interface Converged {
  readonly phase: Phase;
  /** When to go on. Nothing is attempted before then, unless the object or its inputs change. */
  readonly resumeAt?: number;
}

/** Observes, decides and acts until the release is as desired, or nothing more can be done now. */
export async function converge(
  pass: Reconciliation,
  client: ReleaseClient,
  wanted: Desired,
  first: Observed | undefined,
): Promise<Converged> {
  const { api, object } = pass;
  const { now } = client.cluster;
  const start = api.progressOf(object, wanted);
  let [desired, observed, progress] = [wanted, first, start];
  let attempt: Attempt | undefined;
  let warnings: readonly string[] = [];
  const crds = onFirstUse(() => crdsOfChart(client, wanted));
  let inventoryIsDue = api.lacksInventory?.(object);
  const listed = async (): Promise<Pick<StatusUpdate, 'inventory' | 'warnings'>> => {
    // A release that the object has not taken over yet is not its own to list.
    if (!inventoryIsDue || !isInstalled(observed) || observed.owner !== client.owner) return { warnings };
    inventoryIsDue = false;
    try {
      return { warnings, inventory: await inventoryOf(client, observed, await crds()) };
    } catch (error) {
      // What was attempted must be recorded even so.
      return { warnings: [...warnings, `The objects of the release could not be listed. ${messageOf(error)}`] };
    }
  };
  const report = async (phase: Phase, resumeAt?: number): Promise<Converged> => {
    const head = observed?.head ?? null;
    const update = { phase, target: client.target, desired, progress, head, attempt, ...(await listed()) };
    if (phase.kind === 'ready')
      await api.whenReady?.(object, client, pass.options.client).catch(async (error: unknown) => {
        // What was attempted must be recorded even so.
        await pass.publish({ ...update, phase: waiting('Finishing', 'The release is deployed.') }, observed);
        throw error;
      });
    await pass.publish(update, observed);
    return { phase, resumeAt };
  };

  for (let actions = 0; ; actions++) {
    const history = api.historyOf?.(pass.current);
    const state = stateOf(observed, desired, progress, { history, upstream: client.upstream });
    const remediations = remediationsOf(observed, history, desired, progress);
    const decision = decide({ state, desired, progress, remediations, now: now() });
    if (decision.action === 'none') {
      if (decision.because === 'ready') progress = { ...progress, ...NO_FAILURES };
      return report(phaseWithoutAction(decision, observed, progress), 'until' in decision ? decision.until : undefined);
    }
    const { action } = decision;
    // A forced release overrides a pause, since a person asked for it too, and later.
    const mayBePaused = action === 'upgrade' && !desired.force;
    const paused = mayBePaused && (await pausedRevision(client, observed, api.lastMadeOf(pass.current)));
    if (paused) return report(paused.phase, paused.resumeAt);
    const failures = failuresOf(progress);
    if ((isReleaseAction(action) && failures > failuresOf(start)) || actions === MAX_ACTIONS)
      return report(waiting('Retrying', 'It will be tried again shortly.'), now() + backOff(failures, RETRY_MS));
    // This is recorded first, so that after a kill a failed upgrade is not blamed on the install before it.
    if (isReleaseAction(action)) progress = { ...progress, lastAction: action };
    await report({ kind: 'acting', action });
    const acted = await act(action, { client, desired, observed, crds, rollBackTo: remediations.rollBackTo }, progress);
    ({ attempt, observed, progress, warnings } = acted);
    if (attempt.made) inventoryIsDue = api.lacksInventory !== undefined;
    if (isReleaseAction(action)) desired = { ...desired, force: false };
    if (acted.blocked) return report(blockedPhase(acted.blocked));
  }
}

/** Returns the phase of an object whose reconcile has failed with an error. */
export function blockedPhase(error: unknown): Phase {
  const { reason, message, stalled } =
    error instanceof Blocked ? error : new Blocked('ReconciliationFailed', messageOf(error));
  return { kind: 'blocked', reason, message, stalled };
}

/** Returns the phase to report if a person made the newest revision, and a pause of the whole release protects it. */
export async function pausedRevision(
  client: ReleaseClient,
  observed: Observed | undefined,
  lastMade: number | undefined,
): Promise<Converged | undefined> {
  if (!observed) return undefined;
  const { head, madeByKeelson, stored } = observed;
  // A rollback has no label of its own, so only `lastMade`, from the object's status, shows that Keelson ran it.
  if (madeByKeelson || head.revision === lastMade || client.upstream.names.includes(stored.head.storedBy))
    return undefined;
  const { pauses } = await client.contextFor(await loadRelease(client.cluster, stored));
  const [longest] = pauses.filter(({ object }) => !object).sort((a, b) => Date.parse(b.until) - Date.parse(a.until));
  if (!longest) return undefined;
  const cause =
    longest.source === 'window'
      ? 'a no-heal window is open.'
      : `the release is paused. To end the pause: keelson resume ${stored.name} -n ${stored.namespace}`;
  const message = `Revision ${head.revision} was made by hand, and stays at least until ${longest.until} because ${cause}`;
  return { phase: waiting(RELEASE_PAUSED, message), resumeAt: Date.parse(longest.until) };
}

function waiting(reason: string, message: string): Phase {
  return { kind: 'waiting', reason, message };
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
      return waiting('Retrying', `It will be tried again at ${formatTime(decision.until)}.`);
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

import { backOff } from '../../common/async.js';
import { onFirstUse } from '../../common/collections.js';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { ProgramMemoryError } from '../../common/io/program-memory.js';
import type { JsonObject } from '../../common/json.js';
import { groupOf, type ObjectRef, refOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { parseObjects } from '../../helm/manifest.js';
import { readRecord } from '../../helm/storage.js';
import { NotTrustedError } from '../../kube/api-error.js';
import { loadRelease } from '../../release/release.js';
import type { ActivePause } from '../../release/state/pauses.js';
import { type ActionContext, type HelmAction, release, rollBack, runTests, uninstall, unlock } from './actions.js';
import { type Decision, decide, remediesOf, stateOf, testResult } from './decide.js';
import type { Desired } from './desired.js';
import {
  type ActionName,
  type Attempt,
  Blocked,
  notTrusted,
  type Phase,
  type Progress,
  type Recorded,
  reasonOf,
  type StatusUpdate,
  type Upstream,
} from './managed-api.js';
import { type Observed, observe, type ReleaseClient } from './observe.js';
import { clearObstacles, crdsOfChart } from './prepare.js';

const ACTIONS: Readonly<Record<ActionName, HelmAction>> = {
  install: (context) => release('install', context),
  upgrade: (context) => release('upgrade', context),
  test: runTests,
  rollback: rollBack,
  uninstall,
  unlock,
};

interface Acted {
  readonly attempt: Attempt;
  readonly observed: Observed | undefined;
  readonly progress: Progress;
  readonly warnings: readonly string[];
  /** Set if it failed and left no trace in storage, so that the same action would be chosen again at once. */
  readonly blocked?: Blocked;
}

/** Carries out one decision, looks at the result, and counts a failure. */
async function act(action: ActionName, context: Omit<ActionContext, 'warn'>, progress: Progress): Promise<Acted> {
  const { client, desired, observed: before } = context;
  const warnings: string[] = [];
  let manifestDigest = '';
  let failure: string | undefined;
  let isRefused = false;
  const releases = action === 'install' || action === 'upgrade';
  const began = client.cluster.now();
  try {
    manifestDigest = (await ACTIONS[action]({ ...context, warn: (more) => warnings.push(...more) })) ?? '';
  } catch (error) {
    client.setting.signal.throwIfAborted();
    // A killed helm has recorded no outcome. The next pass takes it up as it would after Keelson itself was killed.
    if (!(error instanceof KeelsonError) || error instanceof ProgramMemoryError) throw error;
    failure = messageOf(error);
    isRefused = error instanceof NotTrustedError;
  }
  const durationMs = client.cluster.now() - began;
  const observed = await observe(client.kube, client.target);
  const isNew =
    observed !== undefined &&
    observed.head.revision !== before?.head.revision &&
    (observed.madeHere || action === 'rollback');
  const { name, version } = desired.chart;
  const what = `Helm ${action} of ${client.target.targetNamespace}/${client.target.name}${releases ? ` with the chart ${name}@${version}` : ''}`;
  const message = failure === undefined ? `${what} succeeded.` : `${what} failed: ${failure}`;
  const made = isNew ? { ...observed.head, manifestDigest } : undefined;
  const attempt: Attempt = { action, ok: failure === undefined, message, made, durationMs };
  if (failure === undefined) return { attempt, observed, warnings, progress };

  const testsFailed =
    action === 'test' && observed && desired.test && testResult(observed.head, desired.test) === 'failed';
  if (!isNew && !testsFailed) {
    const blocked = isRefused ? notTrusted(message) : new Blocked(reasonOf(attempt), message);
    return { attempt, observed, warnings, progress, blocked };
  }
  // A failure that an edit caused is not the configuration's, and is tried again at once.
  const cleared =
    releases && observed?.head.status === 'failed' ? await clearObstacles(client, observed.stored, failure) : [];
  const blamed = progress.lastAction ?? 'upgrade';
  const counts = releases ? cleared.length === 0 : action === 'test' && !desired[blamed].ignoreTestFailures;
  const counter = `${blamed}Failures` as const;
  return {
    attempt,
    observed,
    warnings: [...warnings, ...cleared],
    progress: counts ? { ...progress, [counter]: progress[counter] + 1 } : progress,
  };
}

/** Enough to unlock, upgrade, retry, test and remediate. The next pass takes up anything further. */
const MAX_ACTIONS = 6;
const RETRY_MS = { first: 1000, most: 300_000 } as const;

/** The reason of the phase in which a pause keeps a manual revision in place. */
export const RELEASE_PAUSED = 'ReleasePaused';

export type Publish = (update: StatusUpdate, observed: Observed | undefined) => Promise<void>;

/** The object's status, which is all that is remembered between passes. */
export interface StatusAccess {
  /** As the pass begins. */
  readonly progress: Progress;
  /** As last published. */
  history(): readonly Recorded[] | undefined;
  /** The newest revision that Keelson made for the object, as last published. */
  lastMade(): number | undefined;
  /** As the pass begins. Absent if the status has no list of objects. */
  readonly lacksInventory?: boolean;
  readonly publish: Publish;
}

export interface Converged {
  readonly phase: Phase;
  /** When to go on. Nothing is attempted before then, unless the object or its inputs change. */
  readonly resumeAt?: number;
}

/** Observes, decides and acts until the release is as desired, or nothing more can be done now. */
export async function converge(
  client: ReleaseClient,
  wanted: Desired,
  first: Observed | undefined,
  { progress: start, history, lastMade, lacksInventory, publish }: StatusAccess,
): Promise<Converged> {
  const { now } = client.cluster;
  let [desired, observed, progress] = [wanted, first, start];
  let attempt: Attempt | undefined;
  let warnings: readonly string[] = [];
  const crds = onFirstUse(() => crdsOfChart(client, wanted));
  let listIsDue = lacksInventory === true;
  const listed = async (): Promise<Pick<StatusUpdate, 'inventory' | 'warnings'>> => {
    // A release that the object has not taken over yet is not its own to list.
    if (!listIsDue || observed?.owner !== client.owner || observed.head.status === 'uninstalled') return { warnings };
    listIsDue = false;
    try {
      return { warnings, inventory: await inventoryOf(client, observed, await crds()) };
    } catch (error) {
      // What was attempted must be recorded even so.
      return { warnings: [...warnings, `The objects of the release could not be listed. ${messageOf(error)}`] };
    }
  };
  const report = async (phase: Phase, resumeAt?: number): Promise<Converged> => {
    await publish(
      { phase, target: client.target, desired, progress, head: observed?.head ?? null, attempt, ...(await listed()) },
      observed,
    );
    return { phase, resumeAt };
  };

  for (let actions = 0; ; actions++) {
    const state = stateOf(observed, desired, progress, { history: history(), upstream: client.upstream });
    const remedies = remediesOf(observed, history(), desired, progress);
    const decision = decide({ state, desired, progress, remedies, now: now() });
    if (decision.action === 'rest') {
      if (decision.because === 'ready') progress = { ...progress, installFailures: 0, upgradeFailures: 0 };
      return report(phaseAtRest(decision, observed, progress), 'until' in decision ? decision.until : undefined);
    }
    // Asking for a forced release is a person's decision too, and the later one.
    const paused =
      decision.action === 'upgrade' && !desired.force && (await pausedRevision(client, observed, lastMade()));
    if (paused) return report(paused.phase, paused.resumeAt);
    const failures = progress.installFailures + progress.upgradeFailures;
    const releasing = decision.action === 'install' || decision.action === 'upgrade' ? decision.action : undefined;
    const retries = releasing && failures > start.installFailures + start.upgradeFailures;
    if (retries || actions === MAX_ACTIONS) {
      const resumeAt = now() + backOff(failures, RETRY_MS);
      return report({ kind: 'waiting', reason: 'Retrying', message: 'It will be tried again shortly.' }, resumeAt);
    }
    // Recorded first, so that after a kill a failed upgrade is not blamed on the install before it.
    if (releasing) progress = { ...progress, lastAction: releasing };
    await report({ kind: 'acting', action: decision.action });
    const acted = await act(
      decision.action,
      { client, desired, observed, crds, rollBackTo: remedies.rollBackTo },
      progress,
    );
    ({ attempt, observed, progress, warnings } = acted);
    if (attempt.made) listIsDue = lacksInventory !== undefined;
    if (releasing) desired = { ...desired, force: false };
    if (acted.blocked) return report(blockedPhase(acted.blocked));
  }
}

export function blockedPhase({ reason, message, stalled }: Blocked): Phase {
  return { kind: 'blocked', reason, message, stalled };
}

/** What to report if the last revision was made by hand, and a pause of the whole release keeps it in place. */
export async function pausedRevision(
  client: ReleaseClient,
  observed: Observed | undefined,
  lastMade: number | undefined,
): Promise<Converged | undefined> {
  if (!observed || !isManual(observed, lastMade, client.upstream)) return undefined;
  const pause = await pauseOfRelease(client, observed);
  return pause && { phase: pausedPhase(observed, pause), resumeAt: Date.parse(pause.until) };
}

function pausedPhase({ head, stored }: Observed, { until, source }: ActivePause): Phase {
  const cause = source === 'window' ? 'a no-heal window is open' : 'the release is paused';
  const wayOut = source === 'window' ? '' : ` To end the pause: keelson resume ${stored.name} -n ${stored.namespace}`;
  return {
    kind: 'waiting',
    reason: RELEASE_PAUSED,
    message: `Revision ${head.revision} was made by hand, and stays at least until ${until} because ${cause}.${wayOut}`,
  };
}

function phaseAtRest(
  decision: Extract<Decision, { action: 'rest' }>,
  observed: Observed | undefined,
  progress: Progress,
): Phase {
  switch (decision.because) {
    case 'ready':
      return { kind: 'ready' };
    case 'forbidden':
      return { kind: 'observing' };
    case 'retry-later':
      return {
        kind: 'waiting',
        reason: 'Retrying',
        message: `It will be tried again at ${formatTime(decision.until)}.`,
      };
    case 'locked': {
      const status = observed?.head.status;
      const wayOut = status === 'uninstalling' ? '"helm uninstall" finishes' : '"helm rollback" unlocks';
      const message = `Another client's Helm has held the release as ${status} since ${formatTime(observed?.settledAt ?? 0)}. If that is no longer running, ${wayOut} it.`;
      return { kind: 'waiting', reason: 'ReleaseLocked', message };
    }
    case 'exhausted': {
      const action = progress.lastAction ?? 'upgrade';
      return {
        kind: 'exhausted',
        message: `Failed to ${action} after ${progress[`${action}Failures`]} attempt(s). Change the chart or the values, or reset the retries.`,
      };
    }
  }
}

/**
 * True if a person's `helm upgrade` or `helm rollback` made the newest revision. A rollback bears no mark of who ran it,
 * so `lastMade`, the newest revision that the object's status records as Keelson's, has to tell.
 */
function isManual({ head, madeHere, stored }: Observed, lastMade: number | undefined, { names }: Upstream): boolean {
  return !madeHere && head.revision !== lastMade && !names.includes(stored.head.storedBy);
}

/** Of the pauses and no-heal windows that cover the whole release, the one that ends last. */
async function pauseOfRelease(client: ReleaseClient, { stored }: Observed): Promise<ActivePause | undefined> {
  const { pauses } = await client.contextFor(await loadRelease(client.cluster, stored));
  return pauses.filter(({ object }) => !object).sort((a, b) => Date.parse(b.until) - Date.parse(a.until))[0];
}

/** The objects of the newest revision in the order of its manifest, then what the chart has in `crds/`. No hooks. */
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

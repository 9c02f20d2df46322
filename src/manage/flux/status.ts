import { dig, entriesOf, isObject, type JsonObject, listAt, numberAt, objectAt, stringAt } from '../../common/json.js';
import { generationOf, groupOf, type ObjectRef, versionOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { wasDeployed } from '../../helm/revision-ref.js';
import { condition, conditionsOf, type NewCondition, withTransitionTimes } from '../../kube/conditions.js';
import { isInstall, testResult } from '../lifecycle/decide.js';
import { configDigest, type Desired, type ReleaseTarget } from '../lifecycle/desired.js';
import {
  type ActionName,
  driftCondition,
  failuresOf,
  isReleaseAction,
  type Phase,
  type Progress,
  type RecordedRevision,
  reasonOf,
  type Snapshot,
  type StatusUpdate,
} from '../lifecycle/status.js';
import { handled, isRequested } from './source-status.js';

const MAX_HISTORY = 5;
/** The history has this in place of the digest of a manifest that is not known to be Keelson's own. */
const UNVERIFIED = 'unverified';
const RBAC = 'rbac.authorization.k8s.io';

/** Returns the new status of a HelmRelease. */
export function statusOf(object: JsonObject, update: StatusUpdate, now: number): JsonObject {
  const status = objectAt(object, 'status');
  const { phase, desired, progress, target, attempt } = update;
  if (phase.kind === 'suspended') return status;
  const generation = generationOf(object);
  const previous = conditionsOf(object);
  const current = conditionsFor(update, previous).map((one) => ({ ...one, observedGeneration: generation }));
  const conditions = withTransitionTimes(current, previous, now);
  const attempted = desired &&
    progress && {
      lastAttemptedGeneration: generation,
      lastAttemptedRevision: desired.chart.version,
      lastAttemptedRevisionDigest: desired.chart.ociDigest,
      lastAttemptedConfigDigest: configDigest(desired),
      lastAttemptedReleaseAction: progress.lastAction,
      installFailures: progress.installFailures || undefined,
      upgradeFailures: progress.upgradeFailures || undefined,
      failures: failuresOf(progress) || undefined,
      ...handled(object, 'resetAt'),
      // A forced release counts as handled once it has been tried, so that a restart in between does not lose it.
      ...(desired.force ? {} : handled(object, 'forceAt')),
    };
  const place = desired &&
    target && { storageNamespace: target.namespace, history: newHistory(object, update, target) };
  const released = attempt && isReleaseAction(attempt.action);
  const timed = released && { lastAttemptedReleaseActionDuration: `${Math.round(attempt.durationMs) / 1000}s` };
  const gone = update.head === null && { history: undefined };
  const finished = phase.kind === 'acting' ? {} : { observedGeneration: generation, ...handled(object, 'requestedAt') };
  return { ...status, ...attempted, ...timed, ...place, ...gone, ...inventoryIn(update), ...finished, conditions };
}

/** Reads the failure counts from the status. They start again with a new spec or configuration, or on request. */
export function progressOf(object: JsonObject, desired: Desired): Progress {
  const status = objectAt(object, 'status');
  const same =
    status.lastAttemptedConfigDigest === configDigest(desired) &&
    status.lastAttemptedGeneration === generationOf(object) &&
    !isRequested(object, 'resetAt');
  const action = status.lastAttemptedReleaseAction;
  return {
    installFailures: (same && numberAt(status, 'installFailures')) || 0,
    upgradeFailures: (same && numberAt(status, 'upgradeFailures')) || 0,
    lastAction: isReleaseAction(action) ? action : undefined,
  };
}

/** Checks whether `status.inventory` has to be made anew: it is missing, or an interrupted action may have outdated it. */
export function lacksInventory(object: JsonObject): boolean {
  const wasActing = conditionsOf(object).some(({ type, status }) => type === 'Ready' && status === 'Unknown');
  return wasActing || dig(object, 'status', 'inventory') === undefined;
}

/** Returns the entries of `status.history`, newest first. */
export function historyOf(object: JsonObject): JsonObject[] {
  return listAt(object, 'status', 'history').filter(isObject);
}

/** Reads one entry of `status.history`. */
export function recordedOf(entry: JsonObject): RecordedRevision {
  return {
    revision: numberAt(entry, 'version') ?? 0,
    status: stringAt(entry, 'status') ?? '',
    chartName: stringAt(entry, 'chartName') ?? '',
    installed: entry.action === 'install',
    testsFailed: entriesOf(entry.testHooks).some(([, hook]) => stringAt(hook, 'phase') === 'Failed'),
  };
}

/** Returns the conditions of a HelmRelease. Only the results of past actions carry over, so nothing else can stick. */
function conditionsFor(update: StatusUpdate, previous: readonly NewCondition[]): NewCondition[] {
  const { phase, attempt, desired, head, progress } = update;
  const kept = (type: string): NewCondition | undefined => previous.find((one) => one.type === type);
  const resultOf = (type: string, ...actions: ActionName[]): NewCondition | undefined =>
    attempt && actions.includes(attempt.action)
      ? condition(type, attempt.ok, reasonOf(attempt), attempt.message)
      : undefined;
  const isReady = phase.kind === 'ready';
  const hasReleased = isReleaseAction(attempt?.action);

  let released = resultOf('Released', 'install', 'upgrade') ?? kept('Released');
  if (isReady && released?.status !== 'True') {
    const reason = head?.revision === 1 ? 'InstallSucceeded' : 'UpgradeSucceeded';
    released = condition('Released', true, reason, `Revision ${head?.revision} is as declared.`);
  }

  const startsOver = hasReleased || isReady || (phase.kind === 'acting' && isReleaseAction(phase.action));
  let remediated = failuresOf(progress) > 0 ? resultOf('Remediated', 'rollback', 'uninstall') : undefined;
  if (!startsOver) remediated ??= kept('Remediated');

  let tested = resultOf('TestSuccess', 'test');
  if (!hasReleased && (!desired || desired.test)) tested ??= kept('TestSuccess');
  if (isReady && desired?.test && head && tested?.status !== 'True' && testResult(head, desired.test) === 'passed') {
    const message = head.tests.length > 0 ? 'The tests have passed.' : 'The chart has no tests.';
    tested = condition('TestSuccess', true, 'TestSucceeded', message);
  }

  const drifted = driftCondition(update, 'NoDriftDetected') ?? (desired ? undefined : kept('Drifted'));
  const results = [released, tested, remediated, drifted].filter((one) => one !== undefined);
  return [...phaseConditions(phase, results), ...results];
}

/** Returns Ready, and Reconciling or Stalled where one of them applies. */
function phaseConditions(phase: Phase, results: readonly NewCondition[]): NewCondition[] {
  const result = (type: string): NewCondition | undefined => results.find((one) => one.type === type);
  const [released, tested, remediated] = [result('Released'), result('TestSuccess'), result('Remediated')];
  const failure = [released, tested].find((one) => one?.status === 'False');
  const notReady = (reason: string, message: string): NewCondition => {
    const causes = [failure?.message, remediated?.message].filter(Boolean).join(' ');
    return condition('Ready', false, (remediated ?? failure)?.reason ?? reason, causes || message);
  };
  const retrying = (message: string): NewCondition => condition('Reconciling', true, 'ProgressingWithRetry', message);
  switch (phase.kind) {
    case 'acting': {
      const message = `Running a Helm ${phase.action}.`;
      return [
        condition('Ready', 'Unknown', 'Progressing', message),
        condition('Reconciling', true, 'Progressing', message),
      ];
    }
    case 'waiting':
      if (phase.reason === 'Retrying') return [notReady(phase.reason, phase.message), retrying(phase.message)];
      return [condition('Ready', false, phase.reason, phase.message), retrying(phase.message)];
    case 'blocked':
      return [
        condition('Ready', false, phase.reason, phase.message),
        phase.stalled ? condition('Stalled', true, phase.reason, phase.message) : retrying(phase.message),
      ];
    case 'exhausted':
      return [notReady('RetriesExceeded', phase.message), condition('Stalled', true, 'RetriesExceeded', phase.message)];
    default: {
      const best = tested?.status === 'True' ? tested : released;
      return [condition('Ready', true, best?.reason ?? 'Succeeded', best?.message ?? '')];
    }
  }
}

/** Returns the revisions that Keelson made, newest first, each with its present status. */
function newHistory(object: JsonObject, update: StatusUpdate, target: ReleaseTarget): JsonObject[] | undefined {
  const { head, attempt, desired } = update;
  const isHere = (entry: JsonObject): boolean =>
    entry.name === target.name && entry.namespace === target.targetNamespace;
  const moved = stringAt(object, 'status', 'storageNamespace') !== target.namespace;
  if (!head) return undefined;
  const made = attempt?.made;
  const startsOver = moved || (made !== undefined && isInstall(made));
  const earlier = historyOf(object).filter(
    (entry) => !startsOver && isHere(entry) && (numberAt(entry, 'version') ?? 0) <= head.revision,
  );
  const rest = earlier
    .filter(({ version }) => version !== made?.revision)
    .map((entry) => {
      if (entry.version === head.revision) return { ...entry, status: head.status, testHooks: testHooksOf(head) };
      return head.status === 'deployed' && entry.status === 'deployed' ? { ...entry, status: 'superseded' } : entry;
    });
  // A rollback brings back a stored manifest, which is Keelson's own only if an earlier entry says so.
  const isRestored = attempt?.action === 'rollback' && earlier.some(({ digest }) => digest === head.manifestDigest);
  const restored = isRestored ? head.manifestDigest : '';
  const newest = made && {
    name: target.name,
    namespace: target.targetNamespace,
    version: made.revision,
    status: made.status,
    action: attempt.action,
    chartName: made.chartName,
    chartVersion: made.chartVersion,
    appVersion: made.appVersion,
    configDigest: `sha256:${made.valuesDigest}`,
    digest: made.manifestDigest || restored || UNVERIFIED,
    firstDeployed: formatTime(made.firstDeployedAt),
    lastDeployed: formatTime(made.lastDeployedAt),
    ociDigest: attempt.action === 'rollback' ? undefined : desired?.chart.ociDigest,
  };
  const history = trimmed([...(newest ? [newest] : []), ...rest]);
  return history.length > 0 ? history : undefined;
}

/** However many revisions fail, the one to roll back to stays. */
function trimmed(history: readonly JsonObject[]): JsonObject[] {
  const lastGood = history.map(recordedOf).findIndex((entry) => wasDeployed(entry) && !entry.testsFailed);
  return history.filter((_, i) => i < MAX_HISTORY || i === lastGood);
}

function testHooksOf({ tests }: Snapshot): JsonObject | undefined {
  const time = (at: number): string | undefined => (at ? formatTime(at) : undefined);
  const run = tests.flatMap(({ name, phase, startedAt, completedAt }) =>
    phase ? [[name, { phase, lastStarted: time(startedAt), lastCompleted: time(completedAt) }]] : [],
  );
  return run.length > 0 ? Object.fromEntries(run) : undefined;
}

function entryOf({ apiVersion, kind, namespace = '', name }: ObjectRef): JsonObject {
  const group = groupOf(apiVersion);
  const id = [namespace, group === RBAC ? name.replaceAll(':', '__') : name, group, kind].join('_');
  return { id, v: versionOf(apiVersion) };
}

/** Returns the change to `status.inventory`. As in Flux, an uninstall that remediates leaves it as it was. */
function inventoryIn({ inventory, head, progress }: StatusUpdate): JsonObject {
  if (inventory) return { inventory: { entries: inventory.map(entryOf) } };
  const isGone = head === null || head?.status === 'uninstalled';
  return isGone && failuresOf(progress) === 0 ? { inventory: undefined } : {};
}

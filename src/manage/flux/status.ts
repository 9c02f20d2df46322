import { dig, entriesOf, isObject, type JsonObject, listAt, numberAt, objectAt, stringAt } from '../../common/json.js';
import { groupOf, type ObjectRef, versionOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { wasDeployed } from '../../helm/revision-ref.js';
import { type Condition, condition, conditionsOf, type NewCondition, stamped } from '../../kube/conditions.js';
import { isInstall, testResult } from '../lifecycle/decide.js';
import { configDigest, type Desired, type ReleaseTarget } from '../lifecycle/desired.js';
import {
  type Attempt,
  type Progress,
  type Recorded,
  reasonOf,
  type Snapshot,
  type StatusUpdate,
} from '../lifecycle/managed-api.js';
import { handled, isRequested } from './source-status.js';

const outcomeOf = (attempt: Attempt, type: string): NewCondition =>
  condition(type, attempt.ok, reasonOf(attempt), attempt.message);

/** The conditions of a HelmRelease. Only the results of past actions carry over, so nothing else can stick. */
function conditionsFor(update: StatusUpdate, previous: readonly Condition[]): NewCondition[] {
  const { phase, attempt, drift, desired, head, progress } = update;
  const kept = (type: string): NewCondition | undefined => previous.find((one) => one.type === type);
  const releases = attempt?.action === 'install' || attempt?.action === 'upgrade';
  const failures = (progress?.installFailures ?? 0) + (progress?.upgradeFailures ?? 0);
  const remediates = (attempt?.action === 'rollback' || attempt?.action === 'uninstall') && failures > 0;
  const startsOver =
    releases ||
    phase.kind === 'ready' ||
    (phase.kind === 'acting' && (phase.action === 'install' || phase.action === 'upgrade'));

  let released = releases ? outcomeOf(attempt, 'Released') : kept('Released');
  if (phase.kind === 'ready' && released?.status !== 'True') {
    released = condition(
      'Released',
      true,
      head?.revision === 1 ? 'InstallSucceeded' : 'UpgradeSucceeded',
      `Revision ${head?.revision} is as declared.`,
    );
  }
  const remediated = remediates ? outcomeOf(attempt, 'Remediated') : startsOver ? undefined : kept('Remediated');
  let tested =
    attempt?.action === 'test'
      ? outcomeOf(attempt, 'TestSuccess')
      : releases || (desired && !desired.test)
        ? undefined
        : kept('TestSuccess');
  if (
    phase.kind === 'ready' &&
    desired?.test &&
    head &&
    tested?.status !== 'True' &&
    testResult(head, desired.test) === 'passed'
  ) {
    tested = condition(
      'TestSuccess',
      true,
      'TestSucceeded',
      head.tests.length > 0 ? 'The tests have passed.' : 'The chart has no tests.',
    );
  }
  const driftReason =
    drift?.drifted === 'Unknown' ? 'CheckFailed' : drift?.drifted ? 'DriftDetected' : 'NoDriftDetected';
  const drifted = drift
    ? condition('Drifted', drift.drifted, driftReason, drift.message)
    : desired
      ? undefined
      : kept('Drifted');
  const results = { released, remediated, tested };
  return [...summary(update, results), released, tested, remediated, drifted].filter((one) => one !== undefined);
}

function summary(
  { phase }: StatusUpdate,
  { released, remediated, tested }: Record<'released' | 'remediated' | 'tested', NewCondition | undefined>,
): NewCondition[] {
  const failure = [released, tested].find((one) => one?.status === 'False');
  const notReady = (reason: string, message: string): NewCondition => {
    const story = [failure?.message, remediated?.message].filter(Boolean).join(' ');
    return condition('Ready', false, (remediated ?? failure)?.reason ?? reason, story || message);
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
      return [
        phase.reason === 'Retrying'
          ? notReady(phase.reason, phase.message)
          : condition('Ready', false, phase.reason, phase.message),
        retrying(phase.message),
      ];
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

const MAX_HISTORY = 5;
/** In place of the digest of a manifest that Keelson cannot vouch for. */
const UNVERIFIED = 'unverified';

export function historyOf(object: JsonObject): JsonObject[] {
  return listAt(object, 'status', 'history').filter(isObject);
}

export function recordedOf(entry: JsonObject): Recorded {
  return {
    revision: numberAt(entry, 'version') ?? 0,
    status: stringAt(entry, 'status') ?? '',
    chartName: stringAt(entry, 'chartName') ?? '',
    installed: entry.action === 'install',
    testsFailed: entriesOf(entry.testHooks).some(([, hook]) => stringAt(hook, 'phase') === 'Failed'),
  };
}

/** Newest first. It lists the revisions that Keelson made, and follows what became of them. */
function newHistory(
  object: JsonObject,
  { head, attempt, desired }: StatusUpdate,
  target: ReleaseTarget,
): JsonObject[] | undefined {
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
  const restored =
    attempt?.action === 'rollback' && earlier.some(({ digest }) => digest === head.manifestDigest)
      ? head.manifestDigest
      : '';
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
  const time = (at: number | undefined): string | undefined => (at ? formatTime(at) : undefined);
  const run = tests
    .filter(({ phase }) => phase)
    .map(({ name, phase, startedAt, completedAt }) => [
      name,
      { phase, lastStarted: time(startedAt), lastCompleted: time(completedAt) },
    ]);
  return run.length > 0 ? Object.fromEntries(run) : undefined;
}

const RBAC = 'rbac.authorization.k8s.io';

function entryOf({ apiVersion, kind, namespace = '', name }: ObjectRef): JsonObject {
  const group = groupOf(apiVersion);
  const id = [namespace, group === RBAC ? name.replaceAll(':', '__') : name, group, kind].join('_');
  return { id, v: versionOf(apiVersion) };
}

/** The part of the status that changes. As in Flux, an uninstall that remediates leaves the list as it was. */
function inventoryIn({ inventory, head, progress }: StatusUpdate): JsonObject {
  if (inventory) return { inventory: { entries: inventory.map(entryOf) } };
  const failures = (progress?.installFailures ?? 0) + (progress?.upgradeFailures ?? 0);
  const isGone = head === null || head?.status === 'uninstalled';
  return isGone && failures === 0 ? { inventory: undefined } : {};
}

/** Also after a stop in the middle of an action, which may have made a revision that the list does not show. */
export function lacksInventory(object: JsonObject): boolean {
  const wasActing = conditionsOf(object).some(({ type, status }) => type === 'Ready' && status === 'Unknown');
  return wasActing || dig(object, 'status', 'inventory') === undefined;
}

export function progressOf(object: JsonObject, desired: Desired): Progress {
  const status = objectAt(object, 'status');
  const same =
    status.lastAttemptedConfigDigest === configDigest(desired) &&
    status.lastAttemptedGeneration === numberAt(object, 'metadata', 'generation') &&
    !isRequested(object, 'resetAt');
  const action = status.lastAttemptedReleaseAction;
  return {
    installFailures: (same && numberAt(status, 'installFailures')) || 0,
    upgradeFailures: (same && numberAt(status, 'upgradeFailures')) || 0,
    lastAction: action === 'install' || action === 'upgrade' ? action : undefined,
  };
}

export function statusOf(object: JsonObject, update: StatusUpdate, now: number): JsonObject {
  const status = objectAt(object, 'status');
  const { phase, desired, progress, target, attempt } = update;
  if (phase.kind === 'suspended') return status;
  const generation = numberAt(object, 'metadata', 'generation');
  const previous = conditionsOf(object);
  const conditions = stamped(
    conditionsFor(update, previous).map((one) => ({ ...one, observedGeneration: generation })),
    previous,
    now,
  );
  const attempted = desired &&
    progress && {
      lastAttemptedGeneration: generation,
      lastAttemptedRevision: desired.chart.version,
      lastAttemptedRevisionDigest: desired.chart.ociDigest,
      lastAttemptedConfigDigest: configDigest(desired),
      lastAttemptedReleaseAction: progress.lastAction,
      installFailures: progress.installFailures || undefined,
      upgradeFailures: progress.upgradeFailures || undefined,
      failures: progress.installFailures + progress.upgradeFailures || undefined,
      ...handled(object, 'resetAt'),
      // A forced release counts as handled once it has been tried, so that a restart in between does not lose it.
      ...(desired.force ? {} : handled(object, 'forceAt')),
    };
  const place = desired &&
    target && { storageNamespace: target.namespace, history: newHistory(object, update, target) };
  const released = attempt?.action === 'install' || attempt?.action === 'upgrade';
  const timed = released && { lastAttemptedReleaseActionDuration: `${Math.round(attempt.durationMs) / 1000}s` };
  const gone = update.head === null && { history: undefined };
  const finished = phase.kind === 'acting' ? {} : { observedGeneration: generation, ...handled(object, 'requestedAt') };
  return { ...status, ...attempted, ...timed, ...place, ...gone, ...inventoryIn(update), ...finished, conditions };
}

import { conditionsOf, stamped } from '../kube/conditions.js';
import { configDigest, type Desired, type Target } from '../lifecycle/desired.js';
import type { Progress, Snapshot, Standing } from '../lifecycle/managed-api.js';
import { formatTime } from '../manifest/duration.js';
import { isObject, type JsonObject, listAt, numberAt, objectAt, stringAt } from '../manifest/json.js';
import { conditionsFor } from './conditions.js';
import { handled, isRequested } from './requests.js';

const MAX_HISTORY = 5;
/** In place of the digest of a manifest that Keelson cannot vouch for. */
const UNVERIFIED = 'unverified';

export function historyOf(object: JsonObject): JsonObject[] {
  return listAt(object, 'status', 'history').filter(isObject);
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

export function statusOf(object: JsonObject, standing: Standing, now: number): JsonObject {
  const status = objectAt(object, 'status');
  const { phase, desired, progress, target } = standing;
  if (phase.kind === 'suspended') return status;
  const generation = numberAt(object, 'metadata', 'generation');
  const previous = conditionsOf(object);
  const conditions = stamped(
    conditionsFor(standing, previous).map((one) => ({ ...one, observedGeneration: generation })),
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
    target && { storageNamespace: target.namespace, history: newHistory(object, standing, target) };
  const finished = phase.kind === 'acting' ? {} : { observedGeneration: generation, ...handled(object, 'requestedAt') };
  return { ...status, ...attempted, ...place, ...finished, conditions };
}

/** Newest first. It lists the revisions that Keelson made, and follows what became of them. */
function newHistory(
  object: JsonObject,
  { head, attempt, desired }: Standing,
  target: Target,
): JsonObject[] | undefined {
  const isHere = (entry: JsonObject): boolean =>
    entry.name === target.name && entry.namespace === target.targetNamespace;
  const moved = stringAt(object, 'status', 'storageNamespace') !== target.namespace;
  if (!head) return undefined;
  const earlier = historyOf(object).filter(
    (entry) => !moved && isHere(entry) && (numberAt(entry, 'version') ?? 0) <= head.revision,
  );
  const made = attempt?.made;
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
  const history = [...(newest ? [newest] : []), ...rest].slice(0, MAX_HISTORY);
  return history.length > 0 ? history : undefined;
}

function testHooksOf({ tests }: Snapshot): JsonObject | undefined {
  const time = (text: string | undefined): string | undefined =>
    Date.parse(text ?? '') > 0 ? formatTime(Date.parse(text ?? '')) : undefined;
  const run = tests
    .filter(({ phase }) => phase)
    .map(({ name, phase, startedAt, completedAt }) => [
      name,
      { phase, lastStarted: time(startedAt), lastCompleted: time(completedAt) },
    ]);
  return run.length > 0 ? Object.fromEntries(run) : undefined;
}

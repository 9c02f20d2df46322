import { conditionsOf, stamped } from '../../kube/conditions.js';
import { configDigest, type Desired } from '../../lifecycle/desired.js';
import type { Progress, StatusUpdate } from '../../lifecycle/managed-api.js';
import { type JsonObject, numberAt, objectAt } from '../../manifest/json.js';
import { conditionsFor } from './conditions.js';
import { newHistory } from './history.js';
import { inventoryIn } from './inventory.js';
import { handled, isRequested } from './requests.js';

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

import { dig, type JsonObject, objectAt, stringAt } from '../../common/json.js';
import { annotationOf, generationOf, isTerminating } from '../../common/object.js';
import { condition, conditionsOf, type NewCondition, truncate, withTransitionTimes } from '../../kube/conditions.js';
import { configDigest, type Desired } from '../lifecycle/desired.js';
import {
  driftCondition,
  failuresOf,
  isReleaseAction,
  NO_FAILURES,
  type Progress,
  type StatusUpdate,
} from '../lifecycle/status.js';

export const REQUESTED_AT = 'crossplane.io/reconcile-requested-at';
/** The deployed revision has to stay among them while later ones fail. */
const MAX_MANIFESTS = 5;
const MAX_DESCRIPTION = 1000;
const MAX_CAUSE = 3000;
const PAUSED_MESSAGE = 'Paused by crossplane.io/paused or by empty managementPolicies.';

/**
 * What Keelson remembers of its work on a Release. provider-helm's CRDs prune every status field that they do not know,
 * so it is kept as a query string in `status.patchesSha`, which only a controller reads.
 */
interface WorkRecord {
  /** The digest of the configuration that `progress` is about. */
  readonly config?: string;
  readonly progress: Progress;
  /** The chart last asked for, at which a spec without a version stays. */
  readonly chart?: string;
  readonly version?: string;
  /** The newest revision that Keelson made. */
  readonly revision?: number;
  /** Digests of the manifests that Keelson made, the latest first. */
  readonly manifests: readonly string[];
}

/** Returns the new status of a Release. */
export function statusOf(object: JsonObject, update: StatusUpdate, now: number): JsonObject {
  const { phase, head } = update;
  const observedGeneration = generationOf(object);
  const previous = conditionsOf(object);
  const current = (each: NewCondition): NewCondition => ({
    ...each,
    message: each.message || undefined,
    observedGeneration,
  });
  // A reconcile that did not read the release keeps what the status says about it.
  const unseen = phase.kind === 'suspended' || (head === undefined && phase.kind === 'blocked');
  const kept = (type: string): NewCondition | undefined =>
    unseen ? previous.find((each) => each.type === type) : undefined;
  const drifted = driftCondition(update, 'NoDrift');
  const conditions = [
    kept('Ready') ?? current(readyCondition(object, update)),
    current(syncedCondition(update, causeOf(update, previous))),
    drifted ? current(drifted) : kept('Drifted'),
  ].filter((each) => each !== undefined);
  const record = nextRecord(recordOf(object), update);
  const handled = update.progress && annotationOf(object, REQUESTED_AT);
  return {
    atProvider: atProviderOf(object, update),
    conditions: withTransitionTimes(conditions, previous, now),
    failed: failuresOf(record.progress) || undefined,
    synced: unseen ? dig(object, 'status', 'synced') : phase.kind === 'ready',
    patchesSha: formatRecord(record) || undefined,
    observedGeneration,
    lastHandledReconcileAt: handled ?? stringAt(object, 'status', 'lastHandledReconcileAt'),
  };
}

/** Returns the recorded failure counts. They start again with a new configuration, or on request. */
export function progressOf(object: JsonObject, desired: Desired): Progress {
  const { config, progress } = recordOf(object);
  const request = annotationOf(object, REQUESTED_AT);
  const requested = request !== undefined && request !== stringAt(object, 'status', 'lastHandledReconcileAt');
  return config === configDigest(desired) && !requested ? progress : NO_FAILURES;
}

/** Reads what Keelson has recorded in a Release's status. */
export function recordOf(object: JsonObject): WorkRecord {
  const fields = new URLSearchParams(stringAt(object, 'status', 'patchesSha'));
  const text = (key: string): string | undefined => fields.get(key) ?? undefined;
  const last = text('last');
  return {
    config: text('config'),
    progress: {
      installFailures: Number(text('installFailures')) || 0,
      upgradeFailures: Number(text('upgradeFailures')) || 0,
      ...(isReleaseAction(last) && { lastAction: last }),
    },
    chart: text('chart'),
    version: text('version'),
    revision: Number(text('revision')) || undefined,
    manifests: fields.getAll('manifest'),
  };
}

function formatRecord({ config, progress, chart, version, revision, manifests }: WorkRecord): string {
  const { installFailures, upgradeFailures, lastAction: last } = progress;
  const values = { config, chart, version, revision, last, installFailures, upgradeFailures };
  const fields = new URLSearchParams();
  for (const [key, value] of Object.entries(values)) if (value) fields.append(key, String(value));
  for (const digest of manifests) fields.append('manifest', digest);
  return fields.toString();
}

function nextRecord(record: WorkRecord, { phase, desired, progress, attempt }: StatusUpdate): WorkRecord {
  const made = attempt?.made?.manifestDigest;
  const manifests = made ? [...new Set([made, ...record.manifests])].slice(0, MAX_MANIFESTS) : record.manifests;
  const revision = attempt?.made?.revision ?? record.revision;
  if (!desired || !progress) return { ...record, revision, manifests };
  const { name: chart, version } = desired.chart;
  const counted = phase.kind === 'ready' ? { ...progress, ...NO_FAILURES } : progress;
  return { config: configDigest(desired), progress: counted, chart, version, revision, manifests };
}

function atProviderOf(object: JsonObject, { phase, head, desired }: StatusUpdate): JsonObject {
  const before = objectAt(object, 'status', 'atProvider');
  if (head === undefined) return before;
  const ready = phase.kind === 'ready';
  const ownershipTaken = before.ownershipTaken === true || (ready && desired?.install.takeOwnership) || undefined;
  if (head === null) return { ownershipTaken };
  return {
    state: head.status,
    revision: head.revision,
    releaseDescription: truncate(head.description, MAX_DESCRIPTION),
    version: head.chartVersion,
    digest: ready ? desired?.chart.ociDigest : before.digest,
    ownershipTaken,
  };
}

function readyCondition(object: JsonObject, { phase, head }: StatusUpdate): NewCondition {
  if (isTerminating(object)) return condition('Ready', false, 'Deleting', '');
  if (phase.kind === 'ready' || (phase.kind === 'observing' && head?.status === 'deployed'))
    return condition('Ready', true, 'Available', '');
  const creating = phase.kind === 'acting' && phase.action === 'install';
  return condition('Ready', false, creating ? 'Creating' : 'Unavailable', '');
}

/** Returns helm's error for the last failure. A later reconcile finds it in the condition, above the last line. */
function causeOf({ attempt, progress }: StatusUpdate, previous: readonly NewCondition[]): string {
  if (attempt?.ok === false) return truncate(attempt.message, MAX_CAUSE);
  if (failuresOf(progress) === 0) return '';
  const message = previous.find(({ type }) => type === 'Synced')?.message ?? '';
  return message.slice(0, Math.max(0, message.lastIndexOf('\n')));
}

function syncedCondition({ phase, head, warnings = [] }: StatusUpdate, cause: string): NewCondition {
  const success = (...notes: string[]): NewCondition =>
    condition('Synced', true, 'ReconcileSuccess', [...notes, ...warnings].join(' '));
  const error = (message: string): NewCondition =>
    condition('Synced', false, 'ReconcileError', cause && cause !== message ? `${cause}\n${message}` : message);
  switch (phase.kind) {
    case 'ready':
      return success();
    case 'suspended':
      return condition('Synced', false, 'ReconcilePaused', PAUSED_MESSAGE);
    case 'acting':
      return (cause ? error : success)(`Running ${phase.action}.`);
    case 'observing':
      return head && head.status !== 'uninstalled'
        ? success('The release is left as it is, since spec.managementPolicies lacks Update.')
        : error('The release does not exist. Install it, or add Create to spec.managementPolicies.');
    case 'exhausted':
      return error(`${phase.message} A new value of the annotation ${REQUESTED_AT} resets them.`);
    default:
      return error(phase.message);
  }
}

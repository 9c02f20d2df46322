import { dig, type JsonObject, numberAt, objectAt, stringAt } from '../../common/json.js';
import { annotationOf, isTerminating } from '../../common/object.js';
import {
  type Condition,
  condition,
  conditionsOf,
  type NewCondition,
  stamped,
  truncate,
} from '../../kube/conditions.js';
import { configDigest, type Desired } from '../lifecycle/desired.js';
import type { Progress, StatusUpdate } from '../lifecycle/managed-api.js';

const NO_PROGRESS: Progress = { installFailures: 0, upgradeFailures: 0 };

/**
 * What Keelson remembers of its work on a Release. provider-helm's CRDs prune every status field that they do not know,
 * so it is kept as a query string in `status.patchesSha`, which only a controller reads.
 */
export interface WorkRecord {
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

export function recordOf(object: JsonObject): WorkRecord {
  const fields = new URLSearchParams(stringAt(object, 'status', 'patchesSha'));
  const text = (key: string): string | undefined => fields.get(key) ?? undefined;
  const last = text('last');
  return {
    config: text('config'),
    progress: {
      installFailures: Number(text('installFailures')) || 0,
      upgradeFailures: Number(text('upgradeFailures')) || 0,
      ...((last === 'install' || last === 'upgrade') && { lastAction: last }),
    },
    chart: text('chart'),
    version: text('version'),
    revision: Number(text('revision')) || undefined,
    manifests: fields.getAll('manifest'),
  };
}

function formatRecord({ config, progress, chart, version, revision, manifests }: WorkRecord): string {
  const { installFailures, upgradeFailures, lastAction: last } = progress;
  const fields = new URLSearchParams();
  for (const [key, value] of Object.entries({
    config,
    chart,
    version,
    revision,
    last,
    installFailures,
    upgradeFailures,
  }))
    if (value) fields.append(key, String(value));
  for (const digest of manifests) fields.append('manifest', digest);
  return fields.toString();
}

export const REQUESTED_AT = 'crossplane.io/reconcile-requested-at';
/** The deployed revision has to stay among them while later ones fail. */
const MAX_MANIFESTS = 5;
const MAX_DESCRIPTION = 1000;
const MAX_CAUSE = 3000;

export function progressOf(object: JsonObject, desired: Desired): Progress {
  const { config, progress } = recordOf(object);
  const request = annotationOf(object, REQUESTED_AT);
  const requested = request !== undefined && request !== stringAt(object, 'status', 'lastHandledReconcileAt');
  return config === configDigest(desired) && !requested ? progress : NO_PROGRESS;
}

export function statusOf(object: JsonObject, update: StatusUpdate, now: number): JsonObject {
  const { phase, head, drift } = update;
  const observedGeneration = numberAt(object, 'metadata', 'generation');
  const previous = conditionsOf(object);
  const current = (each: NewCondition): NewCondition => ({
    ...each,
    message: each.message || undefined,
    observedGeneration,
  });
  // A pass that did not see the release has no news about it.
  const unseen = phase.kind === 'suspended' || (head === undefined && phase.kind === 'blocked');
  const kept = (type: string): Condition | undefined =>
    unseen ? previous.find((each) => each.type === type) : undefined;
  const reason = drift?.drifted === 'Unknown' ? 'CheckFailed' : drift?.drifted ? 'DriftDetected' : 'NoDrift';
  const drifted = drift && condition('Drifted', drift.drifted, reason, drift.message);
  const conditions = [
    kept('Ready') ?? current(readiness(object, update)),
    current(syncing(update, causeOf(update, previous))),
    drifted ? current(drifted) : kept('Drifted'),
  ].filter((each) => each !== undefined);
  const record = nextRecord(recordOf(object), update);
  const handled = update.progress && annotationOf(object, REQUESTED_AT);
  return {
    atProvider: observation(object, update),
    conditions: stamped(conditions, previous, now),
    failed: record.progress.installFailures + record.progress.upgradeFailures || undefined,
    synced: unseen ? dig(object, 'status', 'synced') : phase.kind === 'ready',
    patchesSha: formatRecord(record) || undefined,
    observedGeneration,
    lastHandledReconcileAt: handled ?? stringAt(object, 'status', 'lastHandledReconcileAt'),
  };
}

function nextRecord(record: WorkRecord, { phase, desired, progress, attempt }: StatusUpdate): WorkRecord {
  const made = attempt?.made?.manifestDigest;
  const manifests = made ? [...new Set([made, ...record.manifests])].slice(0, MAX_MANIFESTS) : record.manifests;
  const revision = attempt?.made?.revision ?? record.revision;
  if (!desired || !progress) return { ...record, revision, manifests };
  const { name: chart, version } = desired.chart;
  const counted = phase.kind === 'ready' ? { ...progress, ...NO_PROGRESS } : progress;
  return { config: configDigest(desired), progress: counted, chart, version, revision, manifests };
}

function observation(object: JsonObject, { phase, head, desired }: StatusUpdate): JsonObject {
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

function readiness(object: JsonObject, { phase, head }: StatusUpdate): NewCondition {
  if (isTerminating(object)) return condition('Ready', false, 'Deleting', '');
  if (phase.kind === 'ready' || (phase.kind === 'observing' && head?.status === 'deployed'))
    return condition('Ready', true, 'Available', '');
  const creating = phase.kind === 'acting' && phase.action === 'install';
  return condition('Ready', false, creating ? 'Creating' : 'Unavailable', '');
}

/** Helm's words on the last failure. A later pass has them only in the condition, above its last line. */
function causeOf({ attempt, progress }: StatusUpdate, previous: readonly Condition[]): string {
  if (attempt?.ok === false) return truncate(attempt.message, MAX_CAUSE);
  if (!progress?.installFailures && !progress?.upgradeFailures) return '';
  const message = previous.find(({ type }) => type === 'Synced')?.message ?? '';
  return message.slice(0, Math.max(0, message.lastIndexOf('\n')));
}

function syncing({ phase, head, warnings }: StatusUpdate, cause: string): NewCondition {
  const success = (...notes: string[]): NewCondition =>
    condition('Synced', true, 'ReconcileSuccess', [...notes, ...warnings].join(' '));
  const error = (message: string): NewCondition =>
    condition('Synced', false, 'ReconcileError', cause && cause !== message ? `${cause}\n${message}` : message);
  switch (phase.kind) {
    case 'ready':
      return success();
    case 'suspended':
      return condition(
        'Synced',
        false,
        'ReconcilePaused',
        'Paused by crossplane.io/paused or by empty managementPolicies.',
      );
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

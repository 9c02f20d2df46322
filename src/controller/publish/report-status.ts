import { stringifyJson } from '../../common/json-text.js';
import { describeRef, type ObjectRef } from '../../common/object.js';
import type { Risk } from '../../drift/risk/risk.js';
import { condition, type NewCondition, truncate, withTransitionTimes } from '../../kube/conditions.js';
import { driftedIn, errorsIn, type ReleaseView } from '../../report/events.js';
import { count } from '../../report/plain-text.js';
import type { ObjectReport, ReportedChange, Shown } from '../../report/report.js';
import { risksIn } from '../../report/summary.js';
import { describeByHand, describePause } from '../../report/wording.js';
import type { DriftReportStatus } from './crds.js';

/** Together these keep a report under about 400 KiB. */
const MAX = { objects: 20, outside: 5, changes: 10, contested: 20, value: 120, path: 250, message: 1000 } as const;

export const OUTDATED_CRD =
  'The DriftReport CRD is older than this version of Keelson, so a report cannot list all findings. Run "keelson crds | kubectl apply --server-side --force-conflicts -f -".';

type ConditionState = [status: boolean | 'Unknown', reason: string, message: string];

type ObjectStatus = DriftReportStatus['objects'][number];
export type ChangeStatus = ObjectStatus['changes'][number];
type PreviousStatus = Pick<DriftReportStatus, 'conditions' | 'lastCorrection' | 'releasedByHand'>;

/** Returns the status of a release's DriftReport, with its lists and values cut to a bounded size. */
export function reportStatusOf(view: ReleaseView, previous: PreviousStatus, now: number): DriftReportStatus {
  const { report, subject } = view;
  const listed = report.objects.filter(({ state }) => state !== 'in-sync');
  const { strays = [], pods = [], outside = [] } = report;
  const risks = risksIn(report);
  // A release that is not being checked, as during an upgrade, is still at what was made by hand.
  const byHand = report.checked > 0 ? report.releasedByHand : previous.releasedByHand;
  const releasedByHand = first(MAX.objects, byHand ?? [], (one) => ({ ...one, user: truncate(one.user, MAX.path) }));
  const isTruncated =
    Math.max(listed.length, strays.length, pods.length, risks.length) > MAX.objects ||
    outside.length > MAX.outside ||
    [...listed, ...outside].some(({ changes }) => changes.length > MAX.changes);
  return {
    release: subject.name,
    releaseNamespace: subject.namespace,
    cluster: subject.remote?.cluster,
    revision: report.revision,
    state: report.state,
    mode: view.mode,
    driftedObjects: driftedIn(view).length,
    objects: listed.slice(0, MAX.objects).map(objectStatus),
    strays: first(MAX.objects, strays, (stray) => ({
      ...refStatus(stray),
      tie: stray.tie,
      reason: truncate(stray.reason, MAX.path),
      by: stray.by,
      at: stray.at,
      risk: stray.risk && riskStatus(stray.risk),
    })),
    pods: first(MAX.objects, pods, ({ name, namespace, workload, finding, reason, by, at, risk }) => ({
      name,
      namespace,
      workload,
      finding,
      reason: truncate(reason, MAX.path),
      by,
      at,
      risk: risk && riskStatus(risk),
    })),
    outside: first(MAX.outside, outside, (one) => ({
      ...refStatus(one),
      origin: one.origin,
      state: one.state,
      changes: changesStatus(one.changes),
    })),
    risks: first(MAX.objects, risks, (risk) => ({
      ...refStatus(risk.object),
      level: risk.level,
      ...fieldAndReason(risk),
      by: risk.by,
      user: clipped(risk.user),
    })),
    truncated: isTruncated || undefined,
    contested: view.contested.slice(0, MAX.contested).map((one) => ({ ...one, field: truncate(one.field, MAX.path) })),
    pauses: report.pauses
      .slice(0, MAX.objects)
      .map(({ ofAll: _ofAll, ...pause }) => ({ ...pause, reason: clipped(pause.reason) })),
    releasedByHand,
    lastCorrection: previous.lastCorrection,
    conditions: withTransitionTimes(conditionsFor(view, describeByHand({ releasedByHand })), previous.conditions, now),
  };
}

/**
 * Returns the status to write when an outdated CRD refuses the full one. It lists no findings, never says that the
 * release is in sync, and names the command that upgrades the CRD.
 */
export function outdatedCrdStatus(full: DriftReportStatus, previous: PreviousStatus, now: number): DriftReportStatus {
  const { release, releaseNamespace, cluster, revision, mode, driftedObjects, lastCorrection } = full;
  const conditions = [
    condition('InSync', driftedObjects > 0 ? false : 'Unknown', 'OutdatedCRD', OUTDATED_CRD),
    condition('Ready', false, 'OutdatedCRD', OUTDATED_CRD),
    ...full.conditions.filter(({ type }) => type !== 'InSync' && type !== 'Ready'),
  ];
  const unchanged = { release, releaseNamespace, cluster, revision, mode, driftedObjects, lastCorrection };
  return {
    ...unchanged,
    state: driftedObjects > 0 ? 'drifted' : 'error',
    objects: [],
    truncated: true,
    contested: [],
    conditions: withTransitionTimes(conditions, previous.conditions, now),
  };
}

function clipped(text: string | undefined): string | undefined {
  return text && truncate(text, MAX.path);
}

function refStatus({ apiVersion, kind, namespace, name }: ObjectRef): ObjectRef {
  return {
    apiVersion: truncate(apiVersion, MAX.path),
    kind: truncate(kind, MAX.path),
    namespace: clipped(namespace),
    name: truncate(name, 253),
  };
}

function riskStatus({ level, reason }: Risk): Risk {
  return { level, reason: truncate(reason, MAX.path) };
}

function shortValue(value: Shown | undefined): string | undefined {
  if (value === undefined) return undefined;
  return truncate(typeof value === 'string' ? value : stringifyJson(value), MAX.value);
}

/** Gives a change's field and live value, shortened as a DriftReport stores them. */
export function fieldAndValue(change: Pick<ReportedChange, 'field' | 'actual'>): { field: string; actual?: string } {
  return { field: truncate(change.field, MAX.path), actual: shortValue(change.actual) };
}

/** Gives a risk's field and reason in the same way. */
export function fieldAndReason(risk: { field: string; reason: string }): { field: string; reason: string } {
  return { field: truncate(risk.field, MAX.path), reason: truncate(risk.reason, MAX.path) };
}

function changesStatus(changes: readonly ReportedChange[]): ChangeStatus[] {
  return changes.slice(0, MAX.changes).map(({ path, type, expected, by, user, at, firstSeenAt, risk, ...change }) => ({
    ...fieldAndValue(change),
    path: truncate(path, MAX.path),
    type,
    by,
    user: clipped(user),
    at,
    firstSeenAt,
    expected: shortValue(expected),
    risk: risk && riskStatus(risk),
  }));
}

function objectStatus(object: ObjectReport): ObjectStatus {
  const { state, changes, error, heal } = object;
  const message = error ?? (heal && 'reason' in heal ? heal.reason : undefined);
  const shortMessage = message && truncate(message, MAX.message);
  return { ...refStatus(object), state, message: shortMessage, changes: changesStatus(changes) };
}

/** Returns the entries for the first few items. An empty list is left out of the status. */
function first<Item, Entry>(max: number, items: readonly Item[], entryOf: (item: Item) => Entry): Entry[] | undefined {
  return items.length > 0 ? items.slice(0, max).map(entryOf) : undefined;
}

function conditionsFor(view: ReleaseView, [byHand]: readonly string[]): NewCondition[] {
  const fights = view.contested.map(
    (one) => `${describeRef(one)} ${one.field || '(the object)'} with ${one.manager ?? 'an unknown client'}`,
  );
  const pauses = view.report.pauses.map(describePause);
  return [
    condition('InSync', ...inSyncCondition(view)),
    condition('Ready', ...readyCondition(view)),
    condition('Contested', fights.length > 0, fights.length > 0 ? 'FieldContested' : 'NoFight', fights.join('; ')),
    condition('Paused', pauses.length > 0, pauses.length > 0 ? 'Paused' : 'NotPaused', pauses.join(' ')),
    ...(byHand ? [condition('ReleasedByHand', true, 'NotADeployer', byHand)] : []),
  ];
}

function inSyncCondition(view: ReleaseView): ConditionState {
  const { report, unchecked = 0 } = view;
  const { state, message = '' } = report;
  if (state === 'held') return ['Unknown', 'Held', message];
  if (state === 'skipped') return ['Unknown', 'Skipped', message];
  const drifted = driftedIn(view).map(({ kind, name }) => `${kind} ${name}`);
  const more = drifted.length > 3 ? ` and ${drifted.length - 3} more` : '';
  if (drifted.length > 0) return [false, 'Drifted', `${drifted.slice(0, 3).join(', ')}${more} drifted.`];
  const [error] = errorsIn(view);
  if (error !== undefined) return ['Unknown', 'CheckFailed', error];
  if (unchecked > 0) return ['Unknown', 'Checking', `${count(unchecked, 'object')} yet to be checked.`];
  if (state === 'failed') return [false, 'InstallFailed', message];
  const paused = report.objects.flatMap(({ exempt }) => exempt).find(({ cause }) => cause === 'paused');
  if (paused) return [false, 'Paused', `It differs, and is not healed: ${paused.reason}.`];
  return [true, 'NoDrift', `${count(report.checked, 'object')} checked.`];
}

function readyCondition(view: ReleaseView): ConditionState {
  const { state, message = '', objects, pauses } = view.report;
  const errors = errorsIn(view);
  if (errors.length > 0) return [false, 'CheckFailed', errors.join(' ')];
  for (const { heal, ...object } of objects)
    if (heal && 'reason' in heal && (heal.held || !heal.until))
      return [false, 'NotHealed', `${describeRef(object)}: ${heal.reason}`];
  if (state === 'held') return [false, 'Held', message];
  if (state === 'skipped') return [false, 'Skipped', message];
  if (view.notHealing) return [false, view.notHealing.reason, view.notHealing.message];
  if (state === 'failed') return [false, 'InstallFailed', message];
  const wholePause = pauses.find(({ object }) => !object);
  return wholePause ? [true, 'Paused', describePause(wholePause)] : [true, 'Guarded', `The mode is ${view.mode}.`];
}

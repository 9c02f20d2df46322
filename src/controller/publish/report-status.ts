import { stringifyJson } from '../../common/json.js';
import { describeRef, type ObjectRef } from '../../common/object.js';
import type { Risk } from '../../drift/risk/risk.js';
import { type Condition, condition, type NewCondition, stamped, truncate } from '../../kube/conditions.js';
import { driftedIn, errorsIn, type ReleaseView } from '../../report/events.js';
import { count } from '../../report/plain-text.js';
import {
  type ObjectReport,
  type ReleaseReport,
  type ReportedChange,
  risksIn,
  type Shown,
} from '../../report/report.js';
import { describePause } from '../../report/wording.js';
import type { DriftReportStatus } from './crds.js';

/** Together these keep a report under about 400 KiB. */
const MOST = {
  objects: 20,
  outside: 5,
  changes: 10,
  contested: 20,
  value: 120,
  path: 250,
  message: 1000,
} as const;

type ObjectStatus = DriftReportStatus['objects'][number];
export type ChangeStatus = ObjectStatus['changes'][number];

const clipped = (text: string | undefined): string | undefined => text && truncate(text, MOST.path);

function refStatus({ apiVersion, kind, namespace, name }: ObjectRef): ObjectRef {
  return {
    apiVersion: truncate(apiVersion, MOST.path),
    kind: truncate(kind, MOST.path),
    namespace: clipped(namespace),
    name: truncate(name, 253),
  };
}

function riskStatus({ level, reason }: Risk): Risk {
  return { level, reason: truncate(reason, MOST.path) };
}

function short(value: Shown | undefined): string | undefined {
  return value === undefined
    ? undefined
    : truncate(typeof value === 'string' ? value : stringifyJson(value), MOST.value);
}

/** Gives a change's field and live value, shortened as a DriftReport stores them. */
export function fieldAndValue({
  field,
  actual,
}: Pick<ReportedChange, 'field' | 'actual'>): Pick<ChangeStatus, 'field' | 'actual'> {
  return { field: truncate(field, MOST.path), actual: short(actual) };
}

function changesStatus(changes: readonly ReportedChange[]): ChangeStatus[] {
  return changes.slice(0, MOST.changes).map((change) => {
    const { path, type, expected, by, user, at, firstSeenAt, risk } = change;
    return {
      ...fieldAndValue(change),
      path: truncate(path, MOST.path),
      type,
      by,
      user: clipped(user),
      at,
      firstSeenAt,
      expected: short(expected),
      risk: risk && riskStatus(risk),
    };
  });
}

function objectStatus(object: ObjectReport): ObjectStatus {
  const { state, changes, error, heal } = object;
  const message = error ?? (heal && 'reason' in heal ? heal.reason : undefined);
  return {
    ...refStatus(object),
    state,
    message: message && truncate(message, MOST.message),
    changes: changesStatus(changes),
  };
}

/** An empty list is left out, so that a report without such findings also fits an older CRD. */
function findingsBeyondDrift(
  report: ReleaseReport,
): Pick<DriftReportStatus, 'strays' | 'outside' | 'risks' | 'truncated'> {
  const { strays = [], outside = [] } = report;
  const risks = risksIn(report);
  const first = <Item, Entry>(
    most: number,
    items: readonly Item[],
    entryOf: (item: Item) => Entry,
  ): Entry[] | undefined => (items.length > 0 ? items.slice(0, most).map(entryOf) : undefined);
  return {
    strays: first(MOST.objects, strays, (stray) => ({
      ...refStatus(stray),
      tie: stray.tie,
      reason: truncate(stray.reason, MOST.path),
      by: stray.by,
      at: stray.at,
      risk: stray.risk && riskStatus(stray.risk),
    })),
    outside: first(MOST.outside, outside, (one) => ({
      ...refStatus(one),
      origin: one.origin,
      state: one.state,
      changes: changesStatus(one.changes),
    })),
    risks: first(MOST.objects, risks, (risk) => ({
      ...refStatus(risk.object),
      ...riskStatus(risk),
      field: truncate(risk.field, MOST.path),
      by: risk.by,
      user: clipped(risk.user),
    })),
    truncated:
      Math.max(strays.length, risks.length) > MOST.objects ||
      outside.length > MOST.outside ||
      outside.some(({ changes }) => changes.length > MOST.changes),
  };
}

/** What a release's DriftReport said before this process first wrote it. Its values are masked and shortened. */
export type EarlierReport = Pick<DriftReportStatus, 'revision' | 'objects'>;

export interface PreviousStatus {
  readonly conditions: readonly Condition[];
  readonly lastCorrection?: DriftReportStatus['lastCorrection'];
}

/** What the first version of the CRD takes. */
export function withoutNewerFields(whole: DriftReportStatus): DriftReportStatus {
  const { strays: _strays, outside: _outside, risks: _risks, ...status } = whole;
  const objects = status.objects.map((object) => ({
    ...object,
    changes: object.changes.map(({ firstSeenAt: _firstSeenAt, user: _user, risk: _risk, ...change }) => change),
  }));
  return { ...status, objects, pauses: status.pauses?.map(({ user: _user, ...pause }) => pause) };
}

export function reportStatusOf(view: ReleaseView, previous: PreviousStatus, now: number): DriftReportStatus {
  const { report, subject } = view;
  const listed = report.objects.filter(({ state }) => state !== 'in-sync');
  const { truncated, ...beyond } = findingsBeyondDrift(report);
  return {
    release: subject.name,
    releaseNamespace: subject.namespace,
    cluster: subject.remote?.cluster,
    revision: report.revision,
    state: report.state,
    mode: view.mode,
    driftedObjects: driftedIn(view).length,
    objects: listed.slice(0, MOST.objects).map(objectStatus),
    ...beyond,
    truncated:
      truncated ||
      listed.length > MOST.objects ||
      listed.some(({ changes }) => changes.length > MOST.changes) ||
      undefined,
    contested: view.contested
      .slice(0, MOST.contested)
      .map((one) => ({ ...one, field: truncate(one.field, MOST.path) })),
    pauses: report.pauses
      .slice(0, MOST.objects)
      .map((pause) => ({ ...pause, reason: pause.reason && truncate(pause.reason, MOST.path) })),
    lastCorrection: previous.lastCorrection,
    conditions: stamped(conditionsFor(view), previous.conditions, now),
  };
}

function conditionsFor(view: ReleaseView): NewCondition[] {
  const { report, contested, notHealing, unchecked = 0 } = view;
  const [drifted, errors] = [driftedIn(view), errorsIn(view)];
  const failure = report.objects.flatMap((object) =>
    object.heal && 'reason' in object.heal ? `${describeRef(object)}: ${object.heal.reason}` : [],
  )[0];

  let inSync = condition('InSync', true, 'NoDrift', `${count(report.checked, 'object')} checked.`);
  const paused = report.objects.flatMap(({ exempt }) => exempt).find(({ cause }) => cause === 'paused');
  if (paused) inSync = condition('InSync', false, 'Paused', `It differs, and is not healed: ${paused.reason}.`);
  if (report.state === 'failed') inSync = condition('InSync', false, 'InstallFailed', report.message ?? '');
  if (unchecked > 0)
    inSync = condition('InSync', 'Unknown', 'Checking', `${count(unchecked, 'object')} yet to be checked.`);
  if (errors.length > 0) inSync = condition('InSync', 'Unknown', 'CheckFailed', errors[0] ?? '');
  if (drifted.length > 0)
    inSync = condition(
      'InSync',
      false,
      'Drifted',
      `${drifted
        .slice(0, 3)
        .map(({ kind, name }) => `${kind} ${name}`)
        .join(', ')}${drifted.length > 3 ? ` and ${drifted.length - 3} more` : ''} drifted.`,
    );
  const unguarded = report.state === 'held' ? 'Held' : report.state === 'skipped' ? 'Skipped' : undefined;
  if (unguarded) inSync = condition('InSync', 'Unknown', unguarded, report.message ?? '');

  let ready = condition('Ready', true, 'Guarded', `The mode is ${view.mode}.`);
  const wholePause = report.pauses.find(({ object }) => !object);
  if (wholePause) ready = condition('Ready', true, 'Paused', describePause(wholePause));
  if (report.state === 'failed') ready = condition('Ready', false, 'InstallFailed', report.message ?? '');
  if (notHealing) ready = condition('Ready', false, notHealing.reason, notHealing.message);
  if (unguarded) ready = condition('Ready', false, unguarded, report.message ?? '');
  if (failure) ready = condition('Ready', false, 'NotHealed', failure);
  if (errors.length > 0) ready = condition('Ready', false, 'CheckFailed', errors.join(' '));

  const fights = contested.map(
    (one) => `${describeRef(one)} ${one.field || '(the object)'} with ${one.manager ?? 'an unknown client'}`,
  );
  return [
    inSync,
    ready,
    condition('Contested', fights.length > 0, fights.length > 0 ? 'FieldContested' : 'NoFight', fights.join('; ')),
    condition(
      'Paused',
      report.pauses.length > 0,
      report.pauses.length > 0 ? 'Paused' : 'NotPaused',
      report.pauses.map(describePause).join(' '),
    ),
  ];
}

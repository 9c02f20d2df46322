import { type Condition, condition, type NewCondition, stamped, truncate } from '../../kube/conditions.js';
import { describeRef } from '../../manifest/object.js';
import { count } from '../../report/plain-text.js';
import { describePause } from '../../report/wording.js';
import { driftedIn, errorsIn, type ReleaseView } from '../events.js';
import type { DriftReportStatus } from './crds.js';
import { findingsBeyondDrift, MOST, objectStatus } from './status-entries.js';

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

import type { FieldChange } from '../../drift/transition.js';
import type { ObjectOutcome } from '../../engine/plan/objects.js';
import type { Rehearsal } from '../../engine/plan/rehearse.js';
import { lacksRight } from '../../helm/dry-run/answers.js';
import { pendingHooksOf } from '../../helm/record.js';
import { releaseKey } from '../../helm/revision-ref.js';
import { hasFlag } from '../../helm/upgrade-flags.js';
import { describePath, pointerOf } from '../../manifest/field-path.js';
import { describeRef, type ObjectRef, objectKey } from '../../manifest/object.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import { objectReport } from '../build.js';
import { adviceOn, adviceOnRelease, describeProblem, needsDriver, notesOnEnvironment } from './advice.js';
import { type MaskSources, Masks } from './masks.js';
import type { PlannedChange, PlannedManualChange, PlannedObject, UpgradePlan } from './plan.js';

/** Throws where the rehearsal tells nothing of the real upgrade. */
export function buildPlan(rehearsal: Rehearsal, outcomes: readonly ObjectOutcome[], sources: MaskSources): UpgradePlan {
  const { upgrade, gateway, stored, context, inspections } = rehearsal;
  const masks = new Masks(rehearsal, sources);
  const helmError = rehearsal.error && masks.helmError(rehearsal.error);
  assertTelling(rehearsal, outcomes, helmError);
  // Helm 3 passes over a deletion that is refused.
  const isPassedOver = ({ action, problem }: ObjectOutcome): boolean => action === 'delete' && !!problem && !helmError;
  const objects = outcomes
    .map((one) =>
      plannedObject(isPassedOver(one) ? { ...one, action: 'none', problem: undefined } : one, rehearsal, masks),
    )
    .filter(({ action, manual, error }) => action !== 'none' || manual.length > 0 || error);
  const errors = objects.filter(({ error }) => error).length;
  const { record, recordRefusal } = gateway;
  const unstorable =
    recordRefusal && `Helm cannot store the revision: ${masks.redactor.message(recordRefusal.message)}`;
  const blocked = recordRefusal && !lacksRight(recordRefusal) ? unstorable : undefined;
  const error = blocked ?? (errors === 0 ? helmError : undefined);
  const withheld = [
    ...new Set(upgrade.flags.filter(({ flag }) => flag.afterWrites).map(({ flag }) => `--${flag.name}`)),
  ];
  const counted = [
    ...objects.map(({ action }) => action),
    ...objects.flatMap(({ manual }) => manual.map(({ fate }) => fate)),
  ];
  const tally = (word: string): number => counted.filter((one) => one === word).length;
  return {
    name: upgrade.name,
    namespace: upgrade.namespace,
    outcome: error || errors > 0 ? 'fails' : 'succeeds',
    needsDriver: needsDriver(rehearsal) ? 'configmap' : undefined,
    revision: stored?.head.revision,
    helm: rehearsal.helmVersion,
    chart: record && { name: record.chart.name, version: record.chart.version },
    error,
    advice: error && adviceOnRelease(rehearsal),
    objects,
    hooks:
      !record || hasFlag(upgrade.flags, 'no-hooks')
        ? []
        : pendingHooksOf(record).map(({ event, kind, name }) => ({ event, kind, name })),
    notes: [
      ...notesOnEnvironment(rehearsal),
      ...outcomes.flatMap((one) => {
        if (one.leftBehind)
          return `${describeRef(one.ref)} leaves the release, and stays in the cluster: it has helm.sh/resource-policy: keep.`;
        if (!one.problem || !isPassedOver(one)) return [];
        return `${describeRef(one.ref)} leaves the release, and stays in the cluster: ${masks.refusal(one.ref, describeProblem(one.problem))}`;
      }),
      ...(sources.earlier.problem
        ? [`Values are hidden, since the Secrets of earlier revisions are not known: ${sources.earlier.problem}`]
        : []),
      ...(unstorable && !blocked ? [`The upgrade needs another user than this one. ${unstorable}`] : []),
      ...(withheld.length > 0
        ? [
            `Not tried: ${withheld.join(', ')}. A plan ends with the writes, and cannot know whether workloads become ready.`,
          ]
        : []),
    ],
    unchecked: [
      ...(context?.release.problems ?? []),
      ...inspections.flatMap((one) =>
        one.state === 'error' ? `${describeRef(one.object.ref)}: ${messageOf(one.error)}` : [],
      ),
    ].map((text) => masks.redactor.message(text)),
    summary: {
      create: tally('create'),
      update: tally('update'),
      delete: tally('delete'),
      wiped: tally('wiped'),
      kept: tally('kept'),
      adopted: tally('adopted'),
      conflict: tally('conflict'),
      errors: errors + (error ? 1 : 0),
    },
  };
}

function assertTelling(
  { gateway, obstacle, upgrade }: Rehearsal,
  outcomes: readonly ObjectOutcome[],
  helmError: string | undefined,
): void {
  const { record, recordRefusal, failedRead } = gateway;
  const failure = (why: string): KeelsonError =>
    new KeelsonError(`Could not plan the upgrade of ${releaseKey(upgrade)}: ${why}`);
  const denied = outcomes.find(({ problem }) => problem?.kind === 'refused' && lacksRight(problem.refusal));
  // Whoever may not store a revision is not the one who will upgrade.
  if (denied && recordRefusal && lacksRight(recordRefusal))
    throw failure(
      `this user may not ${denied.action} ${describeRef(denied.ref)}. A dry run needs the same rights as the upgrade; use the context that will run it.`,
    );
  if (!helmError) {
    if (!record) throw failure(`${upgrade.helm.command} stored no revision. Name the real helm with --helm.`);
    return;
  }
  const unread = failedRead && helmError.includes(failedRead.message);
  if (unread || (!record && !obstacle)) throw failure(`helm says: ${helmError.replace(/\s*\n\s*/g, ' ')}`);
}

function plannedObject(outcome: ObjectOutcome, rehearsal: Rehearsal, masks: Masks): PlannedObject {
  const { ref, action, changes, problem, doubt } = outcome;
  return {
    ...ref,
    action,
    error: problem && masks.refusal(ref, describeProblem(problem)),
    advice: adviceOn(outcome, rehearsal),
    unverified: doubt,
    changes: changes.map((change) => plannedChange(ref, change, masks)),
    manual: manualChanges(outcome, rehearsal, masks),
  };
}

/** The risks are taken from the object's report, so that `plan` and `diff` agree on them. */
function manualChanges(
  { ref, manual }: ObjectOutcome,
  { context, inspections }: Rehearsal,
  { redactor }: Masks,
): PlannedManualChange[] {
  if (manual.length === 0) return [];
  const inspection = inspections.find(({ object }) => object.key === objectKey(ref));
  const report = context && inspection && objectReport(context, inspection, redactor);
  const reported = report ? [...report.changes, ...report.exempt] : [];
  return manual.map(({ change, fate, exempt }) => {
    const shown = redactor.change(ref, change);
    const { risk } =
      reported.find(({ path, field, type }) => path === shown.path && field === shown.field && type === shown.type) ??
      {};
    return { ...shown, ...(risk && { risk }), fate, exempt };
  });
}

function plannedChange(ref: ObjectRef, { at, before, after }: FieldChange, { redactor }: Masks): PlannedChange {
  const place = { path: pointerOf(at.path), field: describePath(at.path) };
  const { path, field, expected, actual } = redactor.change(
    ref,
    { ...place, type: 'changed', expected: before, actual: after },
    at.path,
  );
  return { path, field, before: expected, after: actual };
}

// This folder makes every write to the objects of a release: heals, undos, and the deletions that `strays/` asks for.
// Each one passes `preflight`, and `journalledWrite` then saves what it overwrites before sending it. Start with
// `correct` below, which the `heal` command, `watch` and `--manage` all call.

import { retry } from '../common/async.js';
import { expectedFailure, messageOf } from '../common/errors.js';
import { isReplicaCount } from '../drift/autoscaling.js';
import { holdOn } from '../drift/finding.js';
import { hasStatus } from '../kube/api-error.js';
import type { WriteRefusal } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { confirmDrift } from '../release/inspect/dry-run.js';
import { inspectAndRemember } from '../release/inspect/inspect.js';
import { findingsIn, hasDrift, type Inspection, inspectedVersionOf } from '../release/inspect/inspection.js';
import { servedResource } from '../release/release.js';
import { noteChanges } from './careful/changes.js';
import { baselineOf } from './careful/verify.js';
import { journalledWrite, PreconditionFailed } from './journalled-write.js';
import { claimingRelease, refusalForOtherRelease } from './other-releases.js';
import { preflight } from './preflight.js';
import { explainRejection, needsRecreating, refusalToHeal } from './refusal.js';
import { Correction, type CorrectionOptions, handBack, type Outcome } from './send.js';
import { leavesAdditionsBesideRisk, type SortOptions, sortDrift } from './sort-drift.js';

const MAX_ATTEMPTS = 6;

/** Corrects one object unless a hold or a check forbids it. After a conflict it inspects the object and tries again. */
export async function correct(
  context: ReleaseContext,
  first: Inspection,
  options: CorrectionOptions,
): Promise<Outcome> {
  const { ref } = first.object;
  let inspection = first;
  const mustRecreate = (error: unknown): boolean =>
    options.recreate &&
    inspection.state === 'compared' &&
    !(inspection.dryRun instanceof Error) &&
    needsRecreating(error, ref);
  let withAdditions = false;
  // A risk cannot always be removed alone, as a volume without its mount.
  const mustRemoveMore = (error: unknown): boolean =>
    !withAdditions &&
    hasStatus(error, 422) &&
    options.byWatch === true &&
    leavesAdditionsBesideRisk(context, inspection);
  const on = (error: unknown): boolean =>
    mustRecreate(error) ||
    mustRemoveMore(error) ||
    hasStatus(error, 409) ||
    (inspection.state === 'compared' && hasStatus(error, 404));
  const inspectAgain = async (failure: unknown): Promise<Inspection> => {
    if (inspection.state === 'compared' && failure instanceof Error && mustRecreate(failure))
      return { ...inspection, dryRun: failure };
    const fresh = await inspectAndRemember(context, inspection.object);
    return inspection.state === 'compared' && inspection.dryRun ? confirmDrift(context, fresh) : fresh;
  };
  try {
    return await retry({ attempts: MAX_ATTEMPTS, on }, async (attempt, failure) => {
      withAdditions ||= mustRemoveMore(failure);
      if (attempt > 1) inspection = await inspectAgain(failure);
      return attemptCorrection(context, inspection, { ...options, withAdditions });
    });
  } catch (error) {
    // During a rollout the controller writes the status so often that every attempt can lose. That is no failure yet.
    const hasMoved = inspectedVersionOf(inspection) !== inspectedVersionOf(first);
    const hasRunOut = options.byWatch && !options.probe && hasMoved && on(error);
    return error instanceof PreconditionFailed || hasRunOut
      ? { result: 'refused', reason: messageOf(error), stale: true, after: inspection }
      : { result: 'failed', reason: explainRejection(expectedFailure(error), inspection), after: inspection };
  }
}

async function attemptCorrection(
  context: ReleaseContext,
  inspection: Inspection,
  options: CorrectionOptions & SortOptions,
): Promise<Outcome> {
  if (inspection.state === 'error') return { result: 'failed', reason: messageOf(inspection.error), after: inspection };
  const refused = ({ refusal, temporary, stale }: WriteRefusal & { stale?: boolean }): Outcome => ({
    result: 'refused',
    reason: refusal,
    temporary,
    stale,
    after: inspection,
  });
  if (options.byWatch) await noteChanges(context, inspection);
  const { undone, waiting, held, until } = sortDrift(context, inspection, options);
  const writes = inspection.state === 'compared' ? undone.length > 0 : hasDrift(inspection) && !waiting;
  if (!writes && !(inspection.state === 'compared' && inspection.handBack)) {
    if (!waiting) return { result: 'unneeded', after: inspection };
    // Advice to run "keelson heal" would mislead for an object that belongs to another release.
    const foreign = claimingRelease(context, inspection) && (await refusalForOtherRelease(context, inspection));
    const temporary = findingsIn(inspection).some((finding) => holdOn(finding)?.temporary);
    return foreign
      ? refused(foreign)
      : { result: 'refused', reason: waiting, temporary, held, until, after: inspection };
  }
  const objection = await refusalToHeal(context, inspection, options.recreate);
  if (objection) return refused(objection);

  const { object } = inspection;
  const replicas = undone.find(isReplicaCount);
  const [approval, baseline] = await Promise.all([
    preflight(context, { ref: object.ref, resource: servedResource(object), replicas }),
    inspection.state === 'compared' ? baselineOf(context, inspection, undone, options.followMs ?? 0) : undefined,
  ]);
  if ('refusal' in approval)
    return approval.cause === 'moved' ? { result: 'moved', after: inspection } : refused(approval);
  if (!writes) return { result: 'handed-back', after: await handBack(context, approval.writer, inspection) };
  const correction = new Correction(context, approval.writer, inspection, undone, options, baseline);
  if (options.probe || correction.intent.action === 'recreate') await correction.probe();
  return journalledWrite(context, approval, correction);
}

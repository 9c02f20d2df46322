// This folder makes every write to the objects of a release: heals, undos, and the deletions that `strays/` asks for.
// Each one passes `preflight`, and `journalledWrite` then saves what it overwrites before sending it. Start with
// `correct` below, which the `heal` command, `watch` and `--manage` all call.

import { retry } from '../common/async.js';
import { expectedFailure, messageOf } from '../common/errors.js';
import { isSecret } from '../common/object.js';
import { isReplicaCount } from '../drift/autoscaling.js';
import { type Finding, holdOn, isDrift, isHealable } from '../drift/finding.js';
import { hasStatus } from '../kube/api-error.js';
import type { WriteRefusal } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { confirmDrift } from '../release/inspect/dry-run.js';
import { inspectAndRemember } from '../release/inspect/inspect.js';
import { findingsIn, hasDrift, type Inspection } from '../release/inspect/inspection.js';
import { servedResource } from '../release/release.js';
import { creationHeld, heldByWatch, heldByWatchAndHeal } from './holds.js';
import { journalledWrite, PreconditionFailed } from './journalled-write.js';
import { claimingRelease, refusalForOtherRelease } from './other-releases.js';
import { preflight } from './preflight.js';
import { explainRejection, needsRecreating, refusalToHeal } from './refusal.js';
import { Correction, type CorrectionOptions, handBack, type Outcome } from './send.js';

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
  const on = (error: unknown): boolean =>
    mustRecreate(error) || hasStatus(error, 409) || (inspection.state === 'compared' && hasStatus(error, 404));
  const inspectAgain = async (failure: unknown): Promise<Inspection> => {
    if (inspection.state === 'compared' && failure instanceof Error && mustRecreate(failure))
      return { ...inspection, dryRun: failure };
    const fresh = await inspectAndRemember(context, inspection.object);
    return inspection.state === 'compared' && inspection.dryRun ? confirmDrift(context, fresh) : fresh;
  };
  try {
    return await retry({ attempts: MAX_ATTEMPTS, on }, async (attempt, failure) => {
      if (attempt > 1) inspection = await inspectAgain(failure);
      return attemptCorrection(context, inspection, options);
    });
  } catch (error) {
    return error instanceof PreconditionFailed
      ? { result: 'refused', reason: error.message, stale: true, after: inspection }
      : { result: 'failed', reason: explainRejection(expectedFailure(error), inspection), after: inspection };
  }
}

async function attemptCorrection(
  context: ReleaseContext,
  inspection: Inspection,
  options: CorrectionOptions,
): Promise<Outcome> {
  if (inspection.state === 'error') return { result: 'failed', reason: messageOf(inspection.error), after: inspection };
  const refused = ({ refusal, temporary, stale }: WriteRefusal & { stale?: boolean }): Outcome => ({
    result: 'refused',
    reason: refusal,
    temporary,
    stale,
    after: inspection,
  });
  const { undone, waiting } = chooseFindings(context, inspection, options);
  const writes = inspection.state === 'compared' ? undone.length > 0 : hasDrift(inspection) && !waiting;
  if (!writes && !(inspection.state === 'compared' && inspection.handBack)) {
    if (!waiting) return { result: 'unneeded', after: inspection };
    // Advice to run "keelson heal" would mislead for an object that belongs to another release.
    const foreign = claimingRelease(context, inspection) && (await refusalForOtherRelease(context, inspection));
    const temporary = findingsIn(inspection).some((finding) => holdOn(finding)?.temporary);
    return refused(foreign || { refusal: waiting, temporary });
  }
  const objection = await refusalToHeal(context, inspection, options.recreate);
  if (objection) return refused(objection);

  const { object } = inspection;
  const replicas = undone.find(isReplicaCount);
  const approval = await preflight(context, { ref: object.ref, resource: servedResource(object), replicas });
  if ('refusal' in approval)
    return approval.cause === 'moved' ? { result: 'moved', after: inspection } : refused(approval);
  if (!writes) return { result: 'handed-back', after: await handBack(context, approval.writer, inspection) };
  const correction = new Correction(context, approval.writer, inspection, undone, options);
  if (options.probe || correction.intent.action === 'recreate') await correction.probe();
  return journalledWrite(context, approval, correction);
}

/** Returns the drift to correct now, and the reason if some of it has to wait. */
function chooseFindings(
  context: ReleaseContext,
  inspection: Inspection,
  options: CorrectionOptions,
): { undone: Finding[]; waiting?: string } {
  const keep = isSecret(inspection.object.ref) ? "put the new value into the release's values" : '"keelson keep"';
  const waitingFor = (reason: string | false | undefined): string | undefined =>
    reason ? `${reason} That waits for a person: run "keelson heal" to undo it, or ${keep} to keep it.` : undefined;
  if (inspection.state !== 'compared') {
    const held = !options.attended && hasDrift(inspection) && creationHeld(context, inspection);
    return { undone: [], waiting: waitingFor(held) };
  }
  const drift = inspection.findings.filter((one) => isDrift(one) && !options.spare?.(one));
  const [leftAlone] = heldByWatchAndHeal(drift).values();
  if (options.attended || drift.length === 0) return { undone: drift.filter(isHealable), waiting: leftAlone };
  const held = heldByWatch(context, inspection, drift);
  const [first, reason] = [...held][0] ?? [];
  const endsByItself = first && holdOn(first)?.temporary;
  const waiting = endsByItself
    ? `${reason} It is healed once that has ended, or now by "keelson heal".`
    : waitingFor(reason);
  return { undone: drift.filter((one) => !held.has(one)), waiting: leftAlone ?? waiting };
}

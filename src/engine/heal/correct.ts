import { isReplicaCount, judgeReplicas } from '../../drift/autoscaling.js';
import { type Finding, holdOn, isDrift, isHealable } from '../../drift/finding.js';
import { hasMoved } from '../../helm/storage.js';
import { hasStatus } from '../../kube/api-error.js';
import { NAMESPACES } from '../../kube/resource.js';
import { isSecret, isTerminating } from '../../manifest/object.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import { retry } from '../../util/retry.js';
import { unlessForbidden } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import { autoscalerFor } from '../inspect/autoscalers.js';
import { confirmDrift } from '../inspect/dry-run.js';
import { inspectAndRemember } from '../inspect/inspect.js';
import { hasDrift, type Inspection } from '../inspect/inspection.js';
import { assertNotPaused, type Intent, PreconditionFailed } from '../state/journal.js';
import { handBack } from './hand-back.js';
import { creationHeld, heldByWatch, heldByWatchAndHeal } from './holds.js';
import { claimingRelease, refusalForOtherRelease } from './other-releases.js';
import { clearanceFor, explainRejection, needsRecreating } from './refusal.js';
import { type Outcome, prepare, write } from './write.js';

const MAX_ATTEMPTS = 6;
export const POLICIES_CHANGED =
  'A policy or the owner of the release has just changed. Look again with "keelson diff".';

export interface CorrectionOptions {
  readonly recreate: boolean;
  /** Present if a person asked for it, so that drift which waits for one is corrected too. */
  readonly attended?: Intent['command'];
  /** Tries the write as a dry run first, so that a retry which fails again leaves nothing in the journal. */
  readonly probe?: boolean;
  /** Drift to leave as it is. */
  spare?(finding: Finding): boolean;
  /** Called as soon as the server has taken the correction. */
  onWritten?(): void;
}

/** Puts one object right, once nothing speaks against it. */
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
  const lookAgain = async (failure: unknown): Promise<Inspection> => {
    if (inspection.state === 'compared' && failure instanceof Error && mustRecreate(failure))
      return { ...inspection, dryRun: failure };
    const fresh = await inspectAndRemember(context, inspection.object);
    return inspection.state === 'compared' && inspection.dryRun ? confirmDrift(context, fresh) : fresh;
  };
  try {
    return await retry({ attempts: MAX_ATTEMPTS, on }, async (attempt, failure) => {
      if (attempt > 1) inspection = await lookAgain(failure);
      return attemptCorrection(context, inspection, options);
    });
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    return error instanceof PreconditionFailed
      ? { result: 'refused', reason: error.message, stale: true, after: inspection }
      : { result: 'failed', reason: explainRejection(error, inspection), after: inspection };
  }
}

async function attemptCorrection(
  context: ReleaseContext,
  inspection: Inspection,
  options: CorrectionOptions,
): Promise<Outcome> {
  if (inspection.state === 'error') return { result: 'failed', reason: messageOf(inspection.error), after: inspection };
  const refused = (reason: string, temporary = false): Outcome => ({
    result: 'refused',
    reason,
    temporary,
    after: inspection,
  });
  const { undone, waiting } = chooseFindings(context, inspection, options);
  const writes = inspection.state === 'compared' ? undone.length > 0 : hasDrift(inspection) && !waiting;
  if (!writes && !(inspection.state === 'compared' && inspection.handBack)) {
    if (!waiting) return { result: 'unneeded', after: inspection };
    // A person's heal is no way out for an object that is another release's.
    const foreign = claimingRelease(context, inspection)
      ? await refusalForOtherRelease(context, inspection)
      : undefined;
    return foreign ? refused(foreign.refusal, foreign.temporary) : refused(waiting, isHeldForNow(inspection));
  }
  const clearance = await clearanceFor(context, inspection, options.recreate);
  if ('refusal' in clearance) return refused(clearance.refusal, clearance.temporary);
  const { writer } = clearance;

  const { client } = context.cluster;
  const { namespace } = inspection.object.ref;
  // The object was read before this, and Helm marks the release before it touches an object.
  const scales = inspection.state === 'compared' && undone.find(isReplicaCount);
  const [moved, home, state, autoscaler, permitHolds] = await Promise.all([
    hasMoved(client, context.release.head.ref),
    namespace === undefined
      ? undefined
      : unlessForbidden(client.get(NAMESPACES, { name: namespace }, { metadataOnly: true })),
    context.store.read(),
    scales ? autoscalerFor(context, inspection.object.ref, true) : undefined,
    context.permitHolds(),
  ]);
  if (moved) return { result: 'moved', after: inspection };
  if (!permitHolds) throw new PreconditionFailed(POLICIES_CHANGED);
  if (scales && autoscaler && judgeReplicas(scales, autoscaler, scales.by !== undefined)?.kind === 'exempt') {
    throw new PreconditionFailed(
      `${autoscaler.kind} ${autoscaler.name} has just taken over its replicas. Heal again for any other drift.`,
    );
  }
  assertNotPaused(context, state, inspection.object.ref);
  if (isTerminating(home))
    return refused(`The namespace ${namespace} is being deleted. Install the release again once it is gone.`);
  if (!writes) return { result: 'handed-back', after: await handBack(context, writer, inspection) };
  const prepared = prepare(writer, inspection, undone);
  if (options.probe || prepared.intent.action === 'recreate') await prepared.probe();
  const intent = { ...prepared.intent, command: options.attended };
  return write(context, writer, inspection, { ...prepared, intent }, state, options.onWritten);
}

function isHeldForNow(inspection: Inspection): boolean {
  return inspection.state === 'compared' && inspection.findings.some((finding) => holdOn(finding)?.temporary);
}

/** The drift to correct now, and why some of the rest is left, if any is. */
function chooseFindings(
  context: ReleaseContext,
  inspection: Inspection,
  options: CorrectionOptions,
): { undone: Finding[]; waiting?: string } {
  const keep = isSecret(inspection.object.ref) ? "put the new value into the release's values" : '"keelson keep"';
  const waitingFor = (reason: string | false | undefined): string | undefined =>
    reason ? `${reason} That waits for a person: run "keelson heal" to undo it, or ${keep} to keep it.` : undefined;
  if (inspection.state !== 'compared')
    return {
      undone: [],
      waiting: waitingFor(!options.attended && hasDrift(inspection) && creationHeld(context, inspection)),
    };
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

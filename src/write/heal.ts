import pLimit from 'p-limit';
import { retry } from '../common/async.js';
import { expectedFailure, KeelsonError, messageOf } from '../common/errors.js';
import { describePath } from '../common/field-path.js';
import { dig } from '../common/json.js';
import { describeRef, type ObjectRef } from '../common/object.js';
import { type Finding, isDrift, isExemptFor, isHealable } from '../drift/finding.js';
import { isWorkload } from '../drift/health/workload.js';
import { releaseKey } from '../helm/revision-ref.js';
import type { Impact } from '../policy/policy.js';
import { isUnchosen, narrow } from '../release/chosen.js';
import type { Cluster } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { findingsIn, hasDrift, type Inspection, needsWrite } from '../release/inspect/inspection.js';
import { type CheckedRelease, checkedIn, type Scan, type ScannedRelease } from '../release/scan.js';
import { removeOrphanedState } from '../release/state/state-store.js';
import { endHolds, mergeRemembered } from '../release/state/stored-observations.js';
import { endHoldsThatAreOver, holdsByField } from './careful/changes.js';
import { type Rollout, type WaitOptions, waitForRollout } from './careful/wait.js';
import { driftIn } from './choose.js';
import { correct } from './correct.js';
import { dataLosses, heldByWatchAndHeal, holdsIn, impactsOf } from './holds.js';
import { endAdopted } from './pause.js';
import { RELEASE_MOVED } from './preflight.js';
import { predictRefusal } from './refusal.js';
import type { CorrectionOptions, Outcome } from './send.js';

const CONCURRENCY = 8;
const UPGRADE_WAIT = { attempts: 60, waitMs: 500 } as const;
const RESCANS_AT_ONCE = 4;

/** What the `heal` command plans to do with one object, or what it has done. */
export type Healing =
  | {
      readonly result: 'planned';
      /** `restart` evicts a pod that its controller replaces, and `evict` one that nothing replaces. */
      readonly action: 'update' | 'create' | 'recreate' | 'hand-back' | 'delete' | 'restart' | 'evict';
      readonly impact?: readonly Impact[];
      /** For a ConfigMap or Secret: the release's workloads that read what is restored, such as `Deployment/web`. */
      readonly readBy?: readonly string[];
    }
  | { readonly result: 'healed' | 'handed-back' | 'unneeded'; readonly rollout?: Rollout }
  | {
      readonly result: 'refused' | 'failed';
      readonly reason: string;
      /** A heal that was taken back has failed, since the drift is there again. */
      readonly rollout?: Rollout;
      /** Only in `watch`: true if drift is left to a person on purpose. */
      readonly held?: true;
      /** Only in `watch`: when the drift that waits for `healAfter` is due. */
      readonly until?: string;
    };

export interface HealRun {
  readonly recreate: boolean;
  /** With it, the rollouts of healed workloads are followed. */
  readonly wait?: Pick<WaitOptions, 'timeoutMs' | 'onRollout'>;
  readonly stop?: AbortSignal;
}

export const INTERRUPTED: Healing = {
  result: 'refused',
  reason: 'The heal was stopped before it came to this. Heal again.',
};

export type Healings = Map<Inspection, Healing>;

/** Returns what a heal would do to each object that needs one. It writes nothing. */
export async function planHealing(scan: Scan, recreate: boolean): Promise<Healings> {
  const plan: Healings = new Map();
  for (const { context, inspections } of checkedIn(scan)) {
    if (inspections.some(hasDrift)) await context.held.refresh(context.state);
    for (const inspection of inspections.filter(needsWrite)) {
      const reason = whyLeftAlone(inspection) ?? (await predictRefusal(context, inspection, recreate))?.refusal;
      const action = actionFor(inspection);
      const planned: Healing = { result: 'planned', action, impact: impactsOf(inspection, action === 'recreate') };
      plan.set(inspection, reason ? { result: 'refused', reason } : planned);
    }
  }
  return plan;
}

/** Returns the data losses and holds that a person should know of before agreeing to the plan. */
export function cautionsFor(scan: Scan, plan: Healings): string[] {
  return checkedIn(scan).flatMap(({ context, inspections }) =>
    inspections
      .filter((inspection) => plan.get(inspection)?.result === 'planned')
      .flatMap((one) => cautionsOn(context, one).map((caution) => `${describeRef(one.object.ref)}: ${caution}`)),
  );
}

function cautionsOn(context: ReleaseContext, inspection: Inspection): string[] {
  const findings = findingsIn(inspection);
  const [loss] = inspection.state === 'compared' ? dataLosses(inspection, findings.filter(isHealable)).values() : [];
  const [held] = holdsIn(findings).values();
  const [stored] = holdsByField(context, inspection).values();
  const byWatch = stored && `watch holds ${stored.field || 'its deletion'}, since ${stored.reason}.`;
  return [loss, held, byWatch].filter((caution) => caution !== undefined);
}

/** Returns the reason if the object has drifted and none of that drift may be corrected now. */
function whyLeftAlone(inspection: Inspection): string | undefined {
  const [reason] = heldByWatchAndHeal(driftIn(inspection)).values();
  return findingsIn(inspection).some(isHealable) ? undefined : reason;
}

function actionFor(inspection: Inspection): 'update' | 'create' | 'recreate' | 'hand-back' {
  if (inspection.state !== 'compared') return 'create';
  if (!hasDrift(inspection)) return 'hand-back';
  return inspection.dryRun instanceof Error ? 'recreate' : 'update';
}

/** Corrects the planned objects. Once `stop` aborts, the objects under way are finished and no other is begun. */
export async function heal(
  cluster: Cluster,
  scan: Scan,
  plan: Healings,
  { recreate, wait, stop }: HealRun,
): Promise<{ healings: Healings; warnings: string[] }> {
  const healings = new Map(plan);
  const warnings: string[] = [];
  const warn = (error: unknown): void =>
    void warnings.push(`Keelson's state could not be brought up to date: ${messageOf(error)}`);
  const writes = [...plan.values()].some(({ result }) => result === 'planned');
  const user = writes ? await cluster.whoAmI() : undefined;
  const options = { recreate, attended: { user }, followMs: wait?.timeoutMs };
  const rollouts: (() => Promise<void>)[] = [];
  await pLimit(CONCURRENCY).map(checkedIn(scan), async (release) => {
    const { context } = release;
    const restored = new Set<string>();
    // In the manifest's order, so that a Namespace or a CRD is back before what needs it.
    for (const inspection of release.inspections.filter((one) => plan.get(one)?.result === 'planned')) {
      if (stop?.aborted) {
        healings.set(inspection, INTERRUPTED);
        continue;
      }
      const outcome = await correct(context, inspection, options);
      if (outcome.result === 'healed' && isAsDeclared(outcome.after)) restored.add(inspection.object.key);
      const releaseMoved = outcome.result === 'healed' && outcome.releaseMoved;
      if (outcome.result === 'healed') endHoldsThatAreOver(context, outcome.after);
      if (outcome.result === 'healed' && wait && !releaseMoved && isWorkload(inspection.object.ref))
        rollouts.push(async () => {
          const rollout = await waitForRollout(context, inspection.object, outcome.verification, {
            ...wait,
            user,
            stop,
            onConfigurationTakenBack({ key }) {
              const reason = `Its heal was taken back with that of the ${describeRef(inspection.object.ref)}.`;
              for (const one of release.inspections)
                if (one.object.key === key && plan.has(one)) healings.set(one, failure(reason));
            },
          });
          if (rollout) healings.set(inspection, withRollout(healingOf(outcome), rollout));
        });
      healings.set(
        inspection,
        releaseMoved
          ? await correctAtNewRevision(scan, release, inspection, options, stop).catch(failure)
          : healingOf(outcome),
      );
    }
    if (!context.permit.refusal) await mergeRemembered(context).catch(warn);
    if (restored.size > 0) await endHolds(context, restored).catch(warn);
    await context.held.save().catch(warn);
    await endAdopted(context, release.adopted ?? []).catch(warn);
    const dropped = await context.store.endPass().catch(warn);
    if (dropped) warnings.push(dropped);
  });
  // Only now, since a workload may need the ConfigMap that is healed after it.
  await Promise.all(rollouts.map((follow) => follow()));
  if (stop?.aborted) return { healings, warnings };
  await pLimit(CONCURRENCY).map(scan.orphans, (state) => removeOrphanedState(cluster, state).catch(warn));
  return { healings, warnings };
}

/** Checks whether an object matches its manifest. A change that `--only` leaves out is no drift, but may be held. */
function isAsDeclared(inspection: Inspection): boolean {
  if (inspection.state !== 'compared') return inspection.state === 'untouched';
  return !hasDrift(inspection) && !inspection.findings.some(isUnchosen);
}

function withRollout(healing: Healing, rollout: Rollout): Healing {
  if (rollout.state === 'taken-back') return { result: 'failed', reason: rollout.reason ?? '', rollout };
  return healing.result === 'planned' ? healing : { ...healing, rollout };
}

function failure(error: unknown): Healing {
  return { result: 'failed', reason: messageOf(error) };
}

function healingOf(outcome: Outcome): Healing {
  if (outcome.result === 'moved') return { result: 'refused', reason: RELEASE_MOVED };
  if ('reason' in outcome) return { result: outcome.result, reason: outcome.reason };
  if (outcome.after.state === 'error') return failure(outcome.after.error);
  const leftAlone = whyLeftAlone(outcome.after);
  if (leftAlone) return { result: 'refused', reason: leftAlone };
  if (!hasDrift(outcome.after)) return { result: outcome.result };
  return failure('It had drifted again when it was read back. See who writes to it with "keelson diff".');
}

/** Judges an object again by the new revision, after Helm changed the release just as the object was written. */
async function correctAtNewRevision(
  scan: Scan,
  { stored, context }: CheckedRelease,
  { object }: Inspection,
  options: CorrectionOptions,
  stop: AbortSignal | undefined,
): Promise<Healing> {
  const release = await retry<ScannedRelease | undefined>(
    { ...UPGRADE_WAIT, until: (found) => found?.state !== 'held' || stop?.aborted },
    () => scan.rescan(stored),
  );
  if (release?.state === 'error') return failure(release.error);
  if (release?.state === 'held')
    return failure(
      'It was restored, but Helm is now at work on the release. Run "keelson diff" once that has finished.',
    );
  if (release?.state !== 'checked') return { result: 'healed' };
  release.context.narrowTo(context.chosen);
  const found = release.inspections.find((one) => one.object.key === object.key);
  const inspection = found && narrow(found, context.chosen);
  if (!inspection || !needsWrite(inspection)) return { result: 'healed' };
  const healing = healingOf(await correct(release.context, inspection, options));
  return healing.result === 'handed-back' ? { result: 'healed' } : healing;
}

/**
 * Checks again the fields that were exempt because another object, such as an autoscaler, controlled them. A heal can
 * end that and turn them into drift. Such drift was in no plan, so it is reported and not corrected.
 */
export async function recheckAfterHeal<Found>(
  scan: Scan<Found>,
  healed: Healings,
  deleted: readonly ObjectRef[] = [],
): Promise<{ scan: Scan<Found>; healings: Healings }> {
  const namespaces = new Set([...deleted, ...restoredAutoscalers(healed)].map(({ namespace }) => namespace));
  const isAffected = (one: Inspection): boolean =>
    namespaces.has(one.object.ref.namespace) && fieldsOf(one, isControlled).length > 0;
  const healings = new Map(healed);
  const errors = [...scan.errors];
  const releases = await pLimit(RESCANS_AT_ONCE).map(scan.releases, async (release) => {
    if (release.state !== 'checked' || !release.inspections.some(isAffected)) return release;
    try {
      const fresh = await scan.rescan(release.stored);
      if (fresh?.state === 'error') throw new KeelsonError(messageOf(fresh.error));
      if (fresh?.state !== 'checked') throw new KeelsonError('Run "keelson diff" once Helm is done.');
      const inspections = release.inspections.map((before) => {
        const after = isAffected(before) && fresh.inspections.find(({ object }) => object.key === before.object.key);
        if (after && after.state === 'error') throw new KeelsonError(messageOf(after.error));
        return after ? withUncoveredDrift(before, after, release, healings) : before;
      });
      return { ...release, inspections, earlier: fresh.earlier ?? release.earlier };
    } catch (error) {
      errors.push(
        `${releaseKey(release.stored)} could not be checked after the heal. ${expectedFailure(error).message}`,
      );
      return release;
    }
  });
  return { scan: { ...scan, releases, errors }, healings };
}

function fieldsOf(inspection: Inspection, picks: (finding: Finding) => boolean): string[] {
  return findingsIn(inspection).flatMap((one) => (picks(one) ? describePath(one.at.path) : []));
}

function isControlled(finding: Finding): boolean {
  return isExemptFor(finding, 'autoscaler', 'shared');
}

/** Returns the autoscalers that were restored, which may now scale something else. */
function restoredAutoscalers(healings: Healings): ObjectRef[] {
  const isAutoscaler = ({ object }: Inspection): boolean =>
    dig(object.declarations[0].body, 'spec', 'scaleTargetRef') !== undefined;
  return [...healings].flatMap(([one, { result }]) => (result === 'healed' && isAutoscaler(one) ? one.object.ref : []));
}

/** Returns the later inspection if an exempt field has become drift, and records in `all` why that was not healed. */
function withUncoveredDrift(
  before: Inspection,
  after: Inspection,
  { context }: CheckedRelease,
  all: Healings,
): Inspection {
  const wasExempt = fieldsOf(before, isControlled);
  const fields = fieldsOf(after, isDrift).filter((field) => wasExempt.includes(field));
  if (fields.length === 0) return before;
  const [shown, earlier] = [narrow(after, context.chosen), all.get(before)];
  const rest = earlier?.result === 'healed' ? 'Its other changes were healed. ' : '';
  const reason = `${rest}Since this heal, no controller is in charge of ${fields.join(', ')}. Heal again, or keep the value with "keelson keep".`;
  const healing: Healing | undefined =
    hasDrift(shown) && !(earlier && 'reason' in earlier) ? { result: 'failed', reason } : earlier;
  if (healing) all.set(shown, healing);
  return shown;
}

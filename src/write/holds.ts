import { describePath, fieldsOverlap } from '../common/field-path.js';
import type { JsonObject } from '../common/json.js';
import { dataLossOf } from '../drift/data-loss.js';
import { type Finding, type Hold, holdOn, isDrift, isExemptFor, isHealable } from '../drift/finding.js';
import {
  eventualImpactOf,
  impactOf,
  impactOfCreating,
  impactOfDeleting,
  scalesCustomResourceDown,
} from '../drift/impact.js';
import { IMPACTS, type Impact } from '../policy/policy.js';
import type { Settings } from '../policy/settings.js';
import type { ReleaseContext } from '../release/context.js';
import { claimBy } from '../release/declarers.js';
import { correctionOf } from '../release/inspect/dry-run.js';
import { byFinding, type Compared, findingsIn, type Inspection } from '../release/inspect/inspection.js';
import type { HoldCause } from '../release/state/observation-format.js';
import { claimChanges, claimingRelease } from './other-releases.js';

/** Why `watch` leaves a correction to a person, in a sentence and as the causes that are stored. */
interface ImpactHold {
  readonly reason: string;
  readonly causes: readonly HoldCause[];
}

/** Returns the drift that `watch` leaves as it is, each with the reason. */
export function heldByWatch(
  context: ReleaseContext,
  inspection: Compared,
  drift: readonly Finding[],
): Map<Finding, string> {
  const forImpact = [...heldForImpact(context, inspection, drift)].map(([one, { reason }]) => [one, reason] as const);
  // Annotating by hand before `helm install` is the usual way to move an object to another release.
  const mayBeMoving = `Its annotations name the release ${claimingRelease(context, inspection)}, to which someone may be moving it.`;
  const forClaim = claimChanges(context, inspection, drift).map((one) => [one, mayBeMoving] as const);
  const held = new Map([...forImpact, ...holdsIn(drift), ...forClaim]);
  // Healing only the remaining fields can have an impact that the whole correction does not have.
  const rest = drift.filter((finding) => !held.has(finding));
  if (held.size === 0 || rest.length === 0) return held;
  return new Map([...held, ...heldByWatch(context, inspection, rest)]);
}

/** Returns the reason if `watch` leaves the creation of a missing object to a person. */
export function creationHeld(context: ReleaseContext, inspection: Inspection): string | undefined {
  const { settings, seen, release } = context;
  const { ref, key } = inspection.object;
  const hold = 'verdict' in inspection ? holdOn(inspection) : undefined;
  if (hold) return describeHold('It is missing', hold);
  const claimant = seen.claims.get(key) ?? claimBy(release);
  if (claimant !== claimBy(release))
    return `It belonged to the release ${claimant} when it was deleted, by its annotations.`;
  const [heldBefore] = heldEarlier(context, key).keys();
  if (heldBefore)
    return `Creating it would undo the change of ${heldBefore}, which was held when the object was deleted.`;
  const impact = impactOfCreating(ref).find((one) => settings.hold.includes(one));
  return impact && heldByPolicy('Creating it', impact);
}

/** Returns the drift that not even a person's heal corrects, each with the reason and what to do instead. */
export function heldByWatchAndHeal(drift: readonly Finding[]): Map<Finding, string> {
  return holdsIn(drift.filter((finding) => !isHealable(finding)));
}

/** Returns the drift whose verdict has a hold, each with the reason. */
export function holdsIn(drift: readonly Finding[]): Map<Finding, string> {
  return byFinding(drift, (finding) => {
    const hold = holdOn(finding);
    return hold && describeHold(describePath(finding.at.path), hold);
  });
}

/** Returns the impacts of healing all of an object's drift. `replaced` means that the object is deleted first. */
export function impactsOf(inspection: Inspection, replaced: boolean): Impact[] {
  if (inspection.state !== 'compared') return impactOfCreating(inspection.object.ref);
  const drift = inspection.findings.filter(isHealable);
  const target = correctionOf(inspection, drift);
  const found = drift.flatMap((finding) => impactOf(finding, inspection.live, target));
  if (replaced) found.push(...impactOfDeleting(inspection.live));
  return IMPACTS.filter((impact) => found.includes(impact));
}

/** Returns the findings whose correction makes Kubernetes delete data, each with a sentence that says how. */
export function dataLosses(inspection: Compared, undone: readonly Finding[]): Map<Finding, string> {
  const target = correctionOf(inspection, undone);
  return byFinding(undone, (finding) => {
    const loss = dataLossOf(finding, inspection.live, target);
    return loss && `Restoring ${describePath(finding.at.path)} ${loss}.`;
  });
}

/**
 * Remembers the changes that are held for their impact, in case the field or the object is removed next. So are those
 * that would be held once a pause, an opt-out or warn mode has ended.
 */
export function noteHeldFields(context: ReleaseContext, inspection: Inspection): void {
  if (inspection.state !== 'compared' && inspection.state !== 'untouched') return;
  const undone = findingsIn(inspection).filter((one) => isDrift(one) || isExemptFor(one, 'paused', 'opted-out'));
  const held = inspection.state === 'compared' ? [...heldForImpact(context, inspection, undone)] : [];
  const fields = new Map(held.map(([{ at }, { causes }]) => [describePath(at.path), causes]));
  context.seen.noteHeldFields(inspection.object.key, fields);
}

/** Returns the drift that is held for the impact of its correction. Creating the object again has the same impact. */
function heldForImpact(
  context: ReleaseContext,
  inspection: Compared,
  drift: readonly Finding[],
): Map<Finding, ImpactHold> {
  if (drift.length === 0) return new Map();
  const { settings } = context;
  const { live, object } = inspection;
  const losses = dataLosses(inspection, drift);
  const target = correctionOf(inspection, drift);
  const earlier = heldEarlier(context, object.key);
  return byFinding(drift, (finding) => {
    const field = describePath(finding.at.path);
    const impacts = settings.hold.length > 0 ? eventualImpactOf(finding, live, target) : [];
    const causesBefore = finding.type === 'removed' ? overlappingCauses(field, earlier) : undefined;
    const loss = losses.get(finding);
    const holds = [
      ...impacts.map((impact) => holdFor({ by: 'policy', impact }, heldByPolicy(`Restoring ${field}`, impact))),
      defaultHold(finding, live, target),
      causesBefore && { causes: causesBefore, reason: `A change of ${field} was held when it was removed.` },
      loss === undefined ? undefined : holdFor({ by: 'default', impact: 'data-loss' }, loss),
    ].filter((hold): hold is ImpactHold => hold?.causes.some((cause) => applies(cause, settings)) === true);
    const [first] = holds;
    return first && { reason: first.reason, causes: causesBefore ?? holds.flatMap(({ causes }) => causes) };
  });
}

/** Checks whether the current policies still hold a correction for this cause. */
function applies(cause: HoldCause, { hold, unattended }: Settings): boolean {
  if (cause.by === 'policy') return hold.includes(cause.impact);
  return cause.impact === 'data-loss' || !unattended.includes(cause.impact);
}

/** Returns the fields of an object that `watch` has held, and that the current policies would still hold. */
function heldEarlier({ seen, settings }: ReleaseContext, key: string): Map<string, readonly HoldCause[]> {
  const fields = [...(seen.heldFields.get(key) ?? [])];
  return new Map(fields.filter(([, causes]) => causes.some((cause) => applies(cause, settings))));
}

/** A removed map or list item is one difference, which covers the held fields inside it. */
function overlappingCauses(field: string, held: ReadonlyMap<string, readonly HoldCause[]>): HoldCause[] | undefined {
  const causes = [...held].flatMap(([other, its]) => (fieldsOverlap(field, other) ? its : []));
  return causes.length > 0 ? causes : undefined;
}

function holdFor(cause: HoldCause, reason: string): ImpactHold {
  return { reason, causes: [cause] };
}

/** Returns a hold that a policy's `unattended` can lift. A Secret key that was only removed has no newer value to lose. */
function defaultHold(finding: Finding, live: JsonObject, target: JsonObject): ImpactHold | undefined {
  const field = describePath(finding.at.path);
  if (finding.type !== 'removed' && impactOf(finding, live, target).includes('secret'))
    return holdFor({ by: 'default', impact: 'secret' }, `${field} may be a new credential that is already in use.`);
  if (!scalesCustomResourceDown(finding, live, target)) return undefined;
  const reason = `Restoring ${field} scales a custom resource down, and its operator may delete volumes then.`;
  return holdFor({ by: 'default', impact: 'scale-down' }, reason);
}

function describeHold(what: string, { reason, instead }: Hold): string {
  return `${what}: ${reason}.${instead ? ` ${instead}` : ''}`;
}

function heldByPolicy(what: string, impact: Impact): string {
  return `${what} has the impact ${impact}, which a DriftPolicy holds.`;
}

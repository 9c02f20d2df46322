import { type Finding, type Hold, holdOn, isHealable } from '../../drift/finding.js';
import { impactOf, impactOfCreating, impactOfDeleting } from '../../drift/impact.js';
import { describePath } from '../../manifest/field-path.js';
import { IMPACTS, type Impact } from '../../policy/policy.js';
import type { ReleaseContext } from '../context.js';
import { correctionOf } from '../inspect/dry-run.js';
import type { Compared, Inspection } from '../inspect/inspection.js';
import { claimBy } from '../release/declaration-index.js';
import { heldByPolicy, heldEarlier, heldForImpact } from './impact-holds.js';
import { claimChanges, claimingRelease } from './other-releases.js';

/** What healing all of an object's drift does beyond the write. `replaced` says that it is deleted first. */
export function impactsOf(inspection: Inspection, replaced: boolean): Impact[] {
  if (inspection.state !== 'compared') return impactOfCreating(inspection.object.ref);
  const drift = inspection.findings.filter(isHealable);
  const target = correctionOf(inspection, drift);
  const found = drift.flatMap((finding) => impactOf(finding, inspection.live, target));
  if (replaced) found.push(...impactOfDeleting(inspection.live));
  return IMPACTS.filter((impact) => found.includes(impact));
}

function describeHold(what: string, { reason, instead }: Hold): string {
  return `${what}: ${reason}.${instead ? ` ${instead}` : ''}`;
}

/** Why creating a missing object waits for a person, if it does. */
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

/** Those of `drift` that not even a person's heal corrects, each with the reason and what to do instead. */
export function heldByWatchAndHeal(drift: readonly Finding[]): Map<Finding, string> {
  return holdsIn(drift.filter((finding) => !isHealable(finding)));
}

/** Those of `drift` whose verdict has a hold, each with the reason. */
export function holdsIn(drift: readonly Finding[]): Map<Finding, string> {
  return new Map(
    drift.flatMap((finding) => {
      const hold = holdOn(finding);
      return hold ? [[finding, describeHold(describePath(finding.at.path), hold)]] : [];
    }),
  );
}

/** Those of `drift` that `watch` leaves as they are, each with the reason. */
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
  // What is healed beside a held field can have an impact that the whole correction has not.
  const rest = drift.filter((finding) => !held.has(finding));
  if (held.size === 0 || rest.length === 0) return held;
  return new Map([...held, ...heldByWatch(context, inspection, rest)]);
}

import { dataLossOf } from '../../drift/data-loss.js';
import { type Finding, type Hold, holdOn, isHealable } from '../../drift/finding.js';
import { eventualImpactOf, impactOf, impactOfCreating, impactOfDeleting } from '../../drift/impact.js';
import { scalesCustomResourceDown } from '../../drift/scale-down.js';
import { describePath } from '../../manifest/field-path.js';
import type { JsonObject } from '../../manifest/json.js';
import { IMPACTS, type Impact } from '../../policy/policy.js';
import type { Settings } from '../../policy/settings.js';
import type { ReleaseContext } from '../context.js';
import { correctionOf } from '../inspect/dry-run.js';
import type { Compared, Inspection } from '../inspect/inspection.js';
import { claimBy } from './other-releases.js';

/** Those of `undone` whose correction has Kubernetes delete data, each with a sentence that says how. */
export function dataLosses(inspection: Compared, undone: readonly Finding[]): Map<Finding, string> {
  const target = correctionOf(inspection, undone);
  return new Map(
    undone.flatMap((finding) => {
      const loss = dataLossOf(finding, inspection.live, target);
      return loss ? [[finding, `Restoring ${describePath(finding.at.path)} ${loss}.`]] : [];
    }),
  );
}

/** What healing all of an object's drift does beyond the write. `replaced` says that it is deleted first. */
export function impactsOf(inspection: Inspection, replaced: boolean): Impact[] {
  if (inspection.state !== 'compared') return impactOfCreating(inspection.object.ref);
  const drift = inspection.findings.filter(isHealable);
  const target = correctionOf(inspection, drift);
  const found = drift.flatMap((finding) => impactOf(finding, inspection.live, target));
  if (replaced) found.push(...impactOfDeleting(inspection.live));
  return IMPACTS.filter((impact) => found.includes(impact));
}

function policyHold(impacts: readonly Impact[], { hold }: Settings, what: string): string | undefined {
  const held = impacts.find((impact) => hold.includes(impact));
  return held && `${what} has the impact ${held}, which a DriftPolicy holds.`;
}

function describeHold(what: string, { reason, instead }: Hold): string {
  return `${what}: ${reason}.${instead ? ` ${instead}` : ''}`;
}

/** Why creating a missing object waits for a person, if it does. */
export function creationHeld({ settings, seen, release }: ReleaseContext, inspection: Inspection): string | undefined {
  const { ref, key } = inspection.object;
  const hold = 'verdict' in inspection ? holdOn(inspection) : undefined;
  if (hold) return describeHold('It is missing', hold);
  const claimant = seen.claims.get(key) ?? claimBy(release);
  if (claimant !== claimBy(release)) return `It belonged to the release ${claimant} when it was deleted.`;
  const [heldBefore] = seen.heldFields.get(key) ?? [];
  return heldBefore
    ? `Creating it would undo the change of ${heldBefore}, which was held when the object was deleted.`
    : policyHold(impactOfCreating(ref), settings, 'Creating it');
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
  const held = new Map([...heldForImpact(context, inspection, drift), ...holdsIn(drift)]);
  // What is healed beside a held field can have an impact that the whole correction has not.
  const rest = drift.filter((finding) => !held.has(finding));
  if (held.size === 0 || rest.length === 0) return held;
  return new Map([...held, ...heldByWatch(context, inspection, rest)]);
}

/** Those of `drift` that are held for what their correction does. Creating the object anew would do the same. */
export function heldForImpact(
  { settings, seen }: ReleaseContext,
  inspection: Compared,
  drift: readonly Finding[],
): Map<Finding, string> {
  const { live, object } = inspection;
  const held = dataLosses(inspection, drift);
  const target = correctionOf(inspection, drift);
  const heldBefore = seen.heldFields.get(object.key) ?? [];
  for (const finding of drift) {
    const field = describePath(finding.at.path);
    const reason =
      (settings.hold.length > 0 &&
        policyHold(eventualImpactOf(finding, live, target), settings, `Restoring ${field}`)) ||
      defaultHold(finding, live, target, settings) ||
      (finding.type === 'removed' &&
        heldBefore.includes(field) &&
        `A change of ${field} was held when it was removed.`);
    if (reason) held.set(finding, reason);
  }
  return held;
}

/** The holds that a policy's `unattended` lifts. A Secret's key that is only removed has no newer value to lose. */
function defaultHold(
  finding: Finding,
  live: JsonObject,
  target: JsonObject,
  { unattended }: Settings,
): string | undefined {
  const { at, type } = finding;
  if (!unattended.includes('secret') && type !== 'removed' && impactOf(finding, live, target).includes('secret'))
    return `${describePath(at.path)} may be a new credential that is already in use.`;
  return !unattended.includes('scale-down') && scalesCustomResourceDown(finding, live, target)
    ? `Restoring ${describePath(at.path)} scales a custom resource down, and its operator may delete volumes then.`
    : undefined;
}

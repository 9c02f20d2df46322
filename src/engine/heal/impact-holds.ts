import { dataLossOf } from '../../drift/data-loss.js';
import type { Finding } from '../../drift/finding.js';
import { eventualImpactOf, impactOf } from '../../drift/impact.js';
import { scalesCustomResourceDown } from '../../drift/scale-down.js';
import { describePath } from '../../manifest/field-path.js';
import type { JsonObject } from '../../manifest/json.js';
import type { Impact } from '../../policy/policy.js';
import type { Settings } from '../../policy/settings.js';
import type { ReleaseContext } from '../context.js';
import { correctionOf } from '../inspect/dry-run.js';
import type { Compared, Inspection } from '../inspect/inspection.js';
import type { HoldCause } from '../state/holds-format.js';

/** Why `watch` leaves a correction to a person, in a sentence and as the causes that are stored. */
export interface ImpactHold {
  readonly reason: string;
  readonly causes: readonly HoldCause[];
}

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

export function heldByPolicy(what: string, impact: Impact): string {
  return `${what} has the impact ${impact}, which a DriftPolicy holds.`;
}

/** Whether the present policies still hold a correction for this cause. */
function applies(cause: HoldCause, { hold, unattended }: Settings): boolean {
  if (cause.by === 'policy') return hold.includes(cause.impact);
  return cause.impact === 'data-loss' || !unattended.includes(cause.impact);
}

/** The fields of an object that `watch` has held, and that the present policies would still hold. */
export function heldEarlier({ seen, settings }: ReleaseContext, key: string): Map<string, readonly HoldCause[]> {
  const fields = [...(seen.heldFields.get(key) ?? [])];
  return new Map(fields.filter(([, causes]) => causes.some((cause) => applies(cause, settings))));
}

/** Those of `drift` that are held for what their correction does. Creating the object anew would do the same. */
export function heldForImpact(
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
  const held = new Map<Finding, ImpactHold>();
  for (const finding of drift) {
    const field = describePath(finding.at.path);
    const impacts = settings.hold.length > 0 ? eventualImpactOf(finding, live, target) : [];
    const causesBefore = finding.type === 'removed' ? causesAround(field, earlier) : undefined;
    const loss = losses.get(finding);
    const holds = [
      ...impacts.map((impact) => holdFor({ by: 'policy', impact }, heldByPolicy(`Restoring ${field}`, impact))),
      defaultHold(finding, live, target),
      causesBefore && { causes: causesBefore, reason: `A change of ${field} was held when it was removed.` },
      loss === undefined ? undefined : holdFor({ by: 'default', impact: 'data-loss' }, loss),
    ].filter((hold): hold is ImpactHold => hold?.causes.some((cause) => applies(cause, settings)) === true);
    const [first] = holds;
    if (first)
      held.set(finding, { reason: first.reason, causes: causesBefore ?? holds.flatMap(({ causes }) => causes) });
  }
  return held;
}

/**
 * Remembers the changes that are held for their impact, in case the field or the object is removed next. So are those
 * that would be held once a pause, an opt-out or warn mode has ended.
 */
export function noteHeldFields(context: ReleaseContext, inspection: Inspection): void {
  if (inspection.state !== 'compared' && inspection.state !== 'untouched') return;
  const held =
    inspection.state === 'compared'
      ? [...heldForImpact(context, inspection, inspection.findings.filter(mayBeUndone))]
      : [];
  const fields = new Map(held.map(([{ at }, { causes }]) => [describePath(at.path), causes]));
  context.seen.noteHeldFields(inspection.object.key, fields);
}

/** A removed map or list item is one difference, which covers the held fields inside it. */
function causesAround(field: string, held: ReadonlyMap<string, readonly HoldCause[]>): HoldCause[] | undefined {
  const isWithin = (inner: string, outer: string): boolean =>
    inner.startsWith(outer) && /^[.[]?$/.test(inner.charAt(outer.length));
  const causes = [...held].flatMap(([other, its]) => (isWithin(other, field) || isWithin(field, other) ? its : []));
  return causes.length > 0 ? causes : undefined;
}

function mayBeUndone({ verdict }: Finding): boolean {
  return verdict.kind === 'drift' || (verdict.kind === 'exempt' && ['paused', 'opted-out'].includes(verdict.cause));
}

function holdFor(cause: HoldCause, reason: string): ImpactHold {
  return { reason, causes: [cause] };
}

/** The holds that a policy's `unattended` lifts. A Secret's key that is only removed has no newer value to lose. */
function defaultHold(finding: Finding, live: JsonObject, target: JsonObject): ImpactHold | undefined {
  const field = describePath(finding.at.path);
  if (finding.type !== 'removed' && impactOf(finding, live, target).includes('secret'))
    return holdFor({ by: 'default', impact: 'secret' }, `${field} may be a new credential that is already in use.`);
  return scalesCustomResourceDown(finding, live, target)
    ? holdFor(
        { by: 'default', impact: 'scale-down' },
        `Restoring ${field} scales a custom resource down, and its operator may delete volumes then.`,
      )
    : undefined;
}

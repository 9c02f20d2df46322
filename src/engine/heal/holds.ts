import { dataLossOf } from '../../drift/data-loss.js';
import { type Finding, isDrift } from '../../drift/finding.js';
import { impactOf, impactOfCreating, impactOfDeleting } from '../../drift/impact.js';
import { describePath } from '../../manifest/field-path.js';
import { IMPACTS, type Impact } from '../../policy/policy.js';
import type { Settings } from '../../policy/settings.js';
import { correctionOf } from '../inspect/dry-run.js';
import type { Compared, Inspection } from '../inspect/inspection.js';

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
  const drift = inspection.findings.filter(isDrift);
  const target = correctionOf(inspection, drift);
  const found = drift.flatMap((finding) => impactOf(finding, inspection.live, target));
  if (replaced) found.push(...impactOfDeleting(inspection.live));
  return IMPACTS.filter((impact) => found.includes(impact));
}

function policyHold(impacts: readonly Impact[], { hold }: Settings, what: string): string | undefined {
  const held = impacts.find((impact) => hold.includes(impact));
  return held && `${what} has the impact ${held}, which a DriftPolicy holds.`;
}

/** Why creating a missing object waits for a person, if it does. */
export function creationHeld({ object }: Inspection, settings: Settings): string | undefined {
  return policyHold(impactOfCreating(object.ref), settings, 'Creating it');
}

/** Those of `undone` that wait for a person, each with the reason. */
export function heldForAPerson(
  inspection: Compared,
  undone: readonly Finding[],
  settings: Settings,
): Map<Finding, string> {
  const held = dataLosses(inspection, undone);
  const target = settings.hold.length > 0 && correctionOf(inspection, undone);
  for (const finding of undone) {
    const { verdict, at } = finding;
    const field = describePath(at.path);
    const byPolicy = target && policyHold(impactOf(finding, inspection.live, target), settings, `Restoring ${field}`);
    if (byPolicy) held.set(finding, byPolicy);
    if (verdict.kind === 'drift' && verdict.hold) held.set(finding, `${field}: ${verdict.hold.replace(/\.?$/, '.')}`);
  }
  // What is healed beside a held field can have an impact that the whole correction has not.
  const rest = undone.filter((finding) => !held.has(finding));
  if (!target || held.size === 0 || rest.length === 0) return held;
  return new Map([...held, ...heldForAPerson(inspection, rest, settings)]);
}

import { describePath } from '../common/field-path.js';
import { type Finding, fingerprintOf, isDrift, type Verdict } from '../drift/finding.js';
import type { Inspection } from './inspect/inspection.js';

/** Each is `KIND/NAME` or `KIND/NAME:FIELD`. */
export interface Choices {
  /** Without any, every change is meant. */
  readonly only?: readonly string[];
  readonly except?: readonly string[];
}

/** By object, the changes that a person has chosen: a set of `changeId`s, or all. Other objects are left out. */
export type Chosen = ReadonlyMap<string, ReadonlySet<string> | 'all'>;

const UNCHOSEN: Verdict = { kind: 'exempt', cause: 'unchosen', reason: 'it was not chosen' };

/** Another item can slide into a position, so a change in a list without keys is also told by its value. */
export function changeId(finding: Finding): string {
  const { path } = finding.at;
  const isPositional = path.some((step) => typeof step !== 'string' && (!step.key || step.occurrence));
  return isPositional ? fingerprintOf(finding) : describePath(path);
}

export function isUnchosen({ verdict }: { readonly verdict: Verdict }): boolean {
  return verdict === UNCHOSEN;
}

/** The inspection with only the chosen changes as drift. */
export function narrow(inspection: Inspection, chosen: Chosen | undefined): Inspection {
  const changes = chosen ? chosen.get(inspection.object.key) : 'all';
  if (changes === 'all') return inspection;
  if ('verdict' in inspection)
    return inspection.verdict.kind === 'drift' ? { ...inspection, verdict: UNCHOSEN } : inspection;
  if (inspection.state !== 'compared') return inspection;
  const findings = inspection.findings.map((one) =>
    isDrift(one) && !changes?.has(changeId(one)) ? { ...one, verdict: UNCHOSEN } : one,
  );
  // What the server said of the whole correction does not hold for a part.
  const dryRun = findings.some(isUnchosen) ? undefined : inspection.dryRun;
  return { ...inspection, findings, dryRun, handBack: changes && inspection.handBack };
}

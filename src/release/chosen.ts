import { describePath } from '../common/field-path.js';
import { type Finding, fingerprintOf, isDrift, type Verdict } from '../drift/finding.js';
import type { Inspection } from './inspect/inspection.js';

/** The arguments of `--only` and `--except`. Each is `KIND/NAME` or `KIND/NAME:FIELD`. */
export interface Choices {
  /** Without any, every change is meant. */
  readonly only?: readonly string[];
  readonly except?: readonly string[];
}

/** By object, the changes that a person has chosen: a set of `changeId`s, or all. Other objects are left out. */
export type Chosen = ReadonlyMap<string, ReadonlySet<string> | 'all'>;

const UNCHOSEN: Verdict = { kind: 'exempt', cause: 'unchosen', reason: 'it was not chosen' };

/** Identifies a change. In a list without keys the id includes the value, since another item can move into a position. */
export function changeId(finding: Finding): string {
  const { path } = finding.at;
  const isPositional = path.some((step) => typeof step !== 'string' && (!step.key || step.occurrence));
  return isPositional ? fingerprintOf(finding) : describePath(path);
}

/** Checks whether a change is exempt only because the person did not choose it. */
export function isUnchosen({ verdict }: { readonly verdict: Verdict }): boolean {
  return verdict === UNCHOSEN;
}

/** Returns the inspection with only the chosen changes counted as drift. */
export function narrow(inspection: Inspection, chosen: Chosen | undefined): Inspection {
  const changes = chosen ? chosen.get(inspection.object.key) : 'all';
  if (changes === 'all') return inspection;
  if ('verdict' in inspection)
    return inspection.verdict.kind === 'drift' ? { ...inspection, verdict: UNCHOSEN } : inspection;
  if (inspection.state !== 'compared') return inspection;
  const findings = inspection.findings.map((one) =>
    isDrift(one) && !changes?.has(changeId(one)) ? { ...one, verdict: UNCHOSEN } : one,
  );
  // The dry run of the whole correction says nothing about a part of it.
  const dryRun = findings.some(isUnchosen) ? undefined : inspection.dryRun;
  return { ...inspection, findings, dryRun, handBack: changes && inspection.handBack };
}

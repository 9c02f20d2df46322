import { describePath, pointerOf } from '../../common/field-path.js';
import type { Json, JsonObject } from '../../common/json.js';
import { isSecret, resourceVersionOf } from '../../common/object.js';
import { isServerDefault } from '../../drift/compare.js';
import {
  type Finding,
  type Hold,
  isAdmitted,
  isDrift,
  isExemptFor,
  type Verdict,
  withHold,
} from '../../drift/finding.js';
import type { HandBack } from '../../drift/hand-back.js';
import { type Risk, riskOf } from '../../drift/risk/risk.js';
import type { Declaration, DeclaredObject } from '../release.js';
import type { Change } from '../state/journal-format.js';

/** A shorter number is not taken for a Secret value. */
const LONG_NUMBER = 100_000;

export interface Compared {
  readonly state: 'compared';
  readonly object: DeclaredObject;
  readonly declaration: Declaration;
  readonly live: JsonObject;
  readonly findings: readonly Finding[];
  readonly handBack?: HandBack;
  /** True if `managedFields` has been cleared, so that additions cannot be seen. */
  readonly untracked: boolean;
  /** What the server said to a dry run of the correction, if one was tried. */
  readonly dryRun?: 'accepted' | Error;
}

export interface Absent {
  readonly state: 'missing' | 'terminating';
  readonly object: DeclaredObject;
  readonly verdict: Verdict;
  /** What to create, if that differs from the declaration. */
  readonly target?: JsonObject;
  /** The user who deleted the object, if the admission webhook saw that. */
  readonly user?: string;
}

interface Untouched {
  readonly state: 'untouched';
  readonly object: DeclaredObject;
  readonly resourceVersion: string;
  readonly generation?: number;
}

/** The result of comparing one declared object with the cluster. */
export type Inspection =
  Untouched | { readonly state: 'error'; readonly object: DeclaredObject; readonly error: unknown } | Absent | Compared;

/** Checks whether the object has drifted, or is missing and should not be. */
export function hasDrift(inspection: Inspection): boolean {
  if (inspection.state === 'compared') return inspection.findings.some(isDrift);
  return 'verdict' in inspection && inspection.verdict.kind === 'drift';
}

/** Returns the findings of an inspection. Only an object that was compared has any. */
export function findingsIn(inspection: Inspection): readonly Finding[] {
  return inspection.state === 'compared' ? inspection.findings : [];
}

/** Maps each finding to the value that `pick` returns for it, and leaves out those for which it returns none. */
export function byFinding<T>(findings: readonly Finding[], pick: (one: Finding) => T | undefined): Map<Finding, T> {
  const picked = new Map<Finding, T>();
  for (const finding of findings) {
    const value = pick(finding);
    if (value !== undefined) picked.set(finding, value);
  }
  return picked;
}

/** Checks whether a heal would write to the object, to correct drift or to hand fields back to the installer. */
export function needsWrite(inspection: Inspection): boolean {
  return hasDrift(inspection) || (inspection.state === 'compared' && inspection.handBack !== undefined);
}

/** Returns the `resourceVersion` that was inspected, or undefined if there was no object. */
export function inspectedVersionOf(inspection: Inspection): number | undefined {
  if (inspection.state === 'compared') return Number(resourceVersionOf(inspection.live));
  return inspection.state === 'untouched' ? Number(inspection.resourceVersion) : undefined;
}

/** Measures how far the object is from the declaration that it was compared with. */
export function distance(inspection: Inspection): number {
  const findings = findingsIn(inspection);
  // What Helm wrote for another revision looks like admission's work, and must count against this one.
  const counted = findings.filter((finding) => isDrift(finding) || isAdmitted(finding));
  // What people asked to leave alone only breaks ties. Under a pause, there is nothing else to go by.
  const excused = findings.filter((finding) => isExemptFor(finding, 'paused', 'ignored', 'opted-out'));
  return counted.length + excused.length / (excused.length + 1);
}

/** Returns the change that stands for a missing object in reports and in the journal. */
export function missingChange(inspection: Inspection): Change {
  return { path: '', field: '', type: 'missing', user: 'user' in inspection ? inspection.user : undefined };
}

/** Converts a finding to the change that reports and the journal hold. */
export function changeOf(finding: Finding): Change {
  const { at, type, actual, by, user, writtenAt } = finding;
  const expected = finding.expected ?? (finding.type === 'added' ? finding.serverDefault : undefined);
  // To a reader, an overridden default is a changed value.
  const overridden = type === 'added' && expected !== undefined && typeof expected !== 'object';
  const shown = type === 'added' && !overridden ? undefined : expected;
  const location = { path: pointerOf(at.path), field: describePath(at.path) };
  return { ...location, type: overridden ? 'changed' : type, expected: shown, actual, by, user, at: writtenAt };
}

/** Holds the creation of a missing object, or those of its drifted fields that `applies` picks. */
export function withHoldOn(inspection: Inspection, hold: Hold, applies: (finding: Finding) => boolean): Inspection {
  if (inspection.state !== 'compared') return 'verdict' in inspection ? withHold(inspection, hold) : inspection;
  return { ...inspection, findings: inspection.findings.map((one) => (applies(one) ? withHold(one, hold) : one)) };
}

/**
 * Returns the risky additions to an object whose `managedFields` has been cleared. Every addition then looks like the
 * server's, and since an editor can clear it, these are reported all the same.
 */
export function untrackedRisks({ untracked, findings, declaration, live }: Compared): (Finding & { risk: Risk })[] {
  if (!untracked) return [];
  return findings.flatMap((finding) => {
    if (finding.verdict.kind !== 'server' || finding.type !== 'added' || isServerDefault(finding)) return [];
    const risk = riskOf(finding, declaration.body, live);
    return risk ? { ...finding, risk } : [];
  });
}

/**
 * Checks whether the report of an object has a value that could be a Secret's. Notes and exemptions count, since JSON
 * always lists them. Only then are earlier revisions read, so a release that nobody else has written to costs no
 * request.
 */
export function mayShowSecret(inspection: Inspection): boolean {
  if (inspection.state !== 'compared') return false;
  if (untrackedRisks(inspection).length > 0) return true;
  // A Secret's data is hidden without being known.
  const hidesData = isSecret(inspection.object.ref);
  return inspection.findings.some(
    ({ verdict, at, expected, actual }) =>
      verdict.kind !== 'server' && !(hidesData && at.path[0] === 'data') && [expected, actual].some(mayBeSecret),
  );
}

/** Checks whether a value could be a secret. Booleans, nulls and short numbers cannot. */
export function mayBeSecret(value: Json | undefined): boolean {
  if (typeof value === 'number') return Math.abs(value) >= LONG_NUMBER;
  return value !== undefined && value !== null && typeof value !== 'boolean';
}

import {
  type ExemptionCause,
  type Finding,
  type Hold,
  isAdmitted,
  isDrift,
  type Verdict,
  withHold,
} from '../../drift/finding.js';
import type { HandBack } from '../../drift/hand-back.js';
import { describePath, pointerOf } from '../../manifest/field-path.js';
import type { JsonObject } from '../../manifest/json.js';
import { resourceVersionOf } from '../../manifest/object.js';
import type { Declaration, DeclaredObject } from '../release/release.js';
import type { Change } from '../state/journal-format.js';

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
  /** Who deleted it, where admission saw that. */
  readonly user?: string;
}

/** What one look at one object found. */
export type Inspection =
  | { readonly state: 'untouched'; readonly object: DeclaredObject; readonly resourceVersion: string }
  | { readonly state: 'error'; readonly object: DeclaredObject; readonly error: unknown }
  | Absent
  | Compared;

export function hasDrift(inspection: Inspection): boolean {
  if (inspection.state === 'compared') return inspection.findings.some(isDrift);
  return 'verdict' in inspection && inspection.verdict.kind === 'drift';
}

export function needsWrite(inspection: Inspection): boolean {
  return hasDrift(inspection) || (inspection.state === 'compared' && inspection.handBack !== undefined);
}

/** Undefined if there was no object to see. */
export function versionOf(inspection: Inspection): number | undefined {
  if (inspection.state === 'compared') return Number(resourceVersionOf(inspection.live));
  return inspection.state === 'untouched' ? Number(inspection.resourceVersion) : undefined;
}

const ASKED_FOR = new Set<ExemptionCause>(['paused', 'ignored', 'opted-out']);

/** How far the object is from the declaration that it was compared with. */
export function distance(inspection: Inspection): number {
  if (inspection.state !== 'compared') return 0;
  const { findings } = inspection;
  // What Helm wrote for another revision looks like admission's work, and must count against this one.
  const counted = findings.filter((finding) => isDrift(finding) || isAdmitted(finding));
  // What people asked to leave alone only breaks ties. Under a pause, there is nothing else to go by.
  const excused = findings.filter(({ verdict }) => verdict.kind === 'exempt' && ASKED_FOR.has(verdict.cause));
  return counted.length + excused.length / (excused.length + 1);
}

export function missing(inspection: Inspection): Change {
  return { path: '', field: '', type: 'missing', user: 'user' in inspection ? inspection.user : undefined };
}

export function changeOf(finding: Finding): Change {
  const { at, type, actual, by, user, writtenAt } = finding;
  const expected = finding.expected ?? (finding.type === 'added' ? finding.serverDefault : undefined);
  // To a reader, an overridden default is a changed value.
  const overridden = type === 'added' && expected !== undefined && typeof expected !== 'object';
  const shown = type === 'added' && !overridden ? undefined : expected;
  const place = { path: pointerOf(at.path), field: describePath(at.path) };
  return { ...place, type: overridden ? 'changed' : type, expected: shown, actual, by, user, at: writtenAt };
}

/** Holds the creation of a missing object, or those of its drifted fields that `applies` picks. */
export function holding(inspection: Inspection, hold: Hold, applies: (finding: Finding) => boolean): Inspection {
  if (inspection.state !== 'compared') return 'verdict' in inspection ? withHold(inspection, hold) : inspection;
  return { ...inspection, findings: inspection.findings.map((one) => (applies(one) ? withHold(one, hold) : one)) };
}

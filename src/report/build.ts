import { sum } from '../common/collections.js';
import { messageOf } from '../common/errors.js';
import type { FieldPath } from '../common/field-path.js';
import { formatDuration, formatTime } from '../common/units.js';
import { OPT_OUT_KEYS } from '../drift/bookkeeping.js';
import type { Finding, Verdict } from '../drift/finding.js';
import { MERGED_MANAGER } from '../drift/managed-fields.js';
import { type Risk, riskOf, riskOfLoss } from '../drift/risk/risk.js';
import { type RevisionRef, releaseKey, revisionsInForce, wasDeployed } from '../helm/revision-ref.js';
import { isUnchosen } from '../release/chosen.js';
import type { ReleaseContext } from '../release/context.js';
import { Exemptions } from '../release/inspect/exemptions.js';
import {
  type Compared,
  changeOf,
  type Inspection,
  missingChange,
  untrackedRisks,
} from '../release/inspect/inspection.js';
import type { Outside } from '../release/outside/outside.js';
import type { CheckedRelease, Scan, UncheckedRelease } from '../release/scan.js';
import type { Change } from '../release/state/journal-format.js';
import type { ActivePause } from '../release/state/pauses.js';
import type { Healing } from '../write/heal.js';
import { claimingRelease } from '../write/other-releases.js';
import { Redactor } from './masking/redactor.js';
import { count } from './plain-text.js';
import type {
  BeyondManifestReport,
  ExemptRisk,
  ObjectReport,
  OutsideReport,
  ReleaseReport,
  Remark,
  Report,
  Unchecked,
} from './report.js';
import { hasRisk, isAtRisk, isUnresolved, markIfStuck, reportOf, riskyFirst } from './summary.js';

/** What the search for strays, or that for pods, adds to the report of a release. */
export interface Section extends Pick<ReleaseReport, 'strays' | 'pods'> {
  readonly exemptRisks: readonly ExemptRisk[];
  readonly unchecked: Pick<Unchecked, 'strays' | 'pods' | 'risks'>;
}

/**
 * Reports on a release's CRDs, hook objects, strays and pods. Call it before the release's own objects are masked, since it
 * teaches the redactor the hooks' Secrets. That is also why it takes the sections as a function.
 */
export function reportBeyondManifest(
  found: Outside | undefined,
  redactor: Redactor,
  reportSections: () => readonly Section[],
): BeyondManifestReport {
  const outside = found ? outsideReports(found, redactor) : [];
  const sections = reportSections();
  const [strays, pods] = [sections.flatMap((one) => one.strays ?? []), sections.flatMap((one) => one.pods ?? [])];
  const exemptRisks = [...sections.flatMap((one) => one.exemptRisks), ...(found ? exemptRisksIn(found, redactor) : [])];
  const gaps = (check: keyof Section['unchecked']): string[] => sections.flatMap((one) => one.unchecked[check] ?? []);
  const report = { strays, pods, outside, ...(exemptRisks.length > 0 && { exemptRisks }) };
  const failed = [...(found?.unchecked.values() ?? [])];
  if (gaps('strays').length + gaps('pods').length + failed.length === 0) return report;

  const warnings = (some: typeof failed): string[] => some.map(({ warning }) => redactor.message(warning));
  const risks = [gaps('risks'), warnings(failed.filter(({ isCrd }) => !isCrd))].flat();
  const unchecked = {
    strays: gaps('strays')[0],
    pods: gaps('pods')[0],
    outside: warnings(failed).join(' ') || undefined,
    risks: risks.join(' ') || undefined,
  };
  return { ...report, unchecked };
}

function exemptRisksIn({ findings }: Outside, redactor: Redactor): ExemptRisk[] {
  return findings.flatMap(({ ref, changes }) =>
    changes.flatMap(({ exemption, ...change }) => {
      if (!exemption) return [];
      const { field, by, risk } = redactor.change(ref, change);
      return risk ? { ...ref, field, by, risk, cause: exemption.cause, reason: redactor.remark(exemption) } : [];
    }),
  );
}

/** Reports the CRDs and hook objects that are not as shipped, and teaches the redactor the hooks' Secrets. */
function outsideReports({ findings, secrets }: Outside, redactor: Redactor): OutsideReport[] {
  for (const secret of secrets) redactor.learnSecretData(secret.data);
  for (const { ref, changes } of findings) redactor.learnFromChanges(ref, changes);
  const reports = findings.flatMap(({ ref, origin, state, changes: all }) => {
    const reported = riskyFirst(all, hasRisk).filter(({ exemption }) => !exemption);
    const changes = reported.map(({ exemption: _none, ...change }) => redactor.change(ref, change));
    return changes.length > 0 ? { ...ref, origin, state, changes } : [];
  });
  return riskyFirst(reports, ({ changes }) => changes.some(hasRisk));
}

type Healings = ReadonlyMap<Inspection, Healing>;
/** A report only counts strays and pods. Their own folders describe them, through a `SectionReporter`. */
type Countable = Record<'strays' | 'exemptStrays' | 'pods', readonly unknown[]>;
export type SectionReporter<Found> = (found: Found, redactor: Redactor) => readonly Section[];

const MANAGED_FIELDS = { path: '/metadata/managedFields', field: 'metadata.managedFields' };
const UNKNOWN_AUTHOR = { cause: 'untracked', reason: 'not in the release; managedFields does not say who added it' };
const TERMINATING: Change = { path: '/metadata/deletionTimestamp', field: 'metadata.deletionTimestamp', type: 'added' };

/** Makes the masked report of a scan. `healings` says what a heal did, or will do, to each object. */
export function buildReport<Found extends Countable>(
  scan: Scan<Found>,
  now: number,
  reportSections: SectionReporter<Found>,
  healings: Healings = new Map(),
  warnings: readonly string[] = [],
): Report {
  const releases = scan.releases.map((release) =>
    release.state === 'checked'
      ? releaseReport(release, healings, reportSections)
      : markIfStuck(uncheckedReport(release, now), now),
  );
  const hiddenWhole = scan.releases.flatMap((release) =>
    release.state === 'checked' && release.earlier?.problem
      ? `The values of ${releaseKey(release.stored)} are hidden, since the Secrets of its earlier revisions or its journal are not known: ${release.earlier.problem}`
      : [],
  );
  return reportOf(releases, [...scan.warnings, ...warnings, ...hiddenWhole], scan.errors);
}

/** Reports a release that is held, skipped or unreadable. Without `now`, the text does not change as time passes. */
export function uncheckedReport(scanned: UncheckedRelease, now?: number): ReleaseReport {
  const { state, stored, pauses = [] } = scanned;
  const { status, modifiedAt, createdAt } = stored.head;
  const earlier = scanned.state === 'held' ? scanned.secrets : undefined;
  const redactor = Redactor.create({ release: undefined, earlier, masks: [] });
  const base = {
    ...headingOf(stored.head),
    state,
    pauses: shownPauses(pauses, redactor),
    errors: [],
    checked: 0,
    objects: [],
    strays: [],
    pods: [],
    outside: [],
  };
  if (scanned.state === 'skipped') return { ...base, message: scanned.reason };
  if (scanned.state === 'error') return { ...base, errors: [messageOf(scanned.error)] };
  const since = modifiedAt ?? createdAt;
  const age = now === undefined ? `since ${formatTime(since)}` : `for ${formatDuration(now - since)}`;
  const wayOut = status === 'uninstalling' ? 'run "helm uninstall" again' : '"helm rollback" unlocks it';
  return {
    ...base,
    heldSince: formatTime(since),
    message: `It has been ${status} ${age}. If Helm is no longer running, ${wayOut}.`,
  };
}

/** Masks the reasons that people gave for pauses. */
export function shownPauses(pauses: readonly ActivePause[], redactor: Redactor): ActivePause[] {
  return pauses.map((pause) =>
    (pause.source === 'pause' || pause.ofAll) && pause.reason
      ? { ...pause, reason: redactor.reason(pause.reason) }
      : pause,
  );
}

function headingOf({ name, namespace, revision, status }: RevisionRef) {
  return { name, namespace, revision, status };
}

function releaseReport<Found extends Countable>(
  release: CheckedRelease<Found>,
  healings: Healings,
  reportSections: SectionReporter<Found>,
): ReleaseReport {
  const { context, inspections, found, outside, earlier } = release;
  const touched = inspections.filter(({ state }) => state !== 'untouched');
  const toMask = [touched, found.strays, found.exemptStrays, found.pods, outside?.findings ?? [], context.pauses];
  const redactor = Redactor.create({
    // Learning a release's Secrets takes time, and most releases have nothing to mask.
    release: toMask.some(({ length }) => length > 0) ? context.release : undefined,
    earlier,
    masks: context.settings.mask,
    inspections: touched,
  });
  const beyondManifest = reportBeyondManifest(outside, redactor, () => reportSections(found, redactor));
  const objects = touched
    .filter((inspection) => context.chosen?.has(inspection.object.key) ?? true)
    .map((inspection) => objectReport(context, inspection, redactor, healings.get(inspection)));
  return {
    ...checkedReport(context, objects),
    pauses: shownPauses(context.pauses, redactor),
    checked: context.chosen?.size ?? inspections.length,
    ...beyondManifest,
    ...(context.chosen && { unchosen: sum(touched, countUnchosen) }),
  };
}

function countUnchosen(inspection: Inspection): number {
  if (inspection.state === 'compared') return sum(inspection.findings, isUnchosen);
  return 'verdict' in inspection && isUnchosen(inspection) ? 1 : 0;
}

/** Reports a release from the reports of its objects. The caller has to mask its pauses. */
export function checkedReport(
  { release, pauses, byHand }: ReleaseContext,
  objects: readonly ObjectReport[],
  problems: readonly string[] = [],
): ReleaseReport {
  const { head } = release.stored;
  const errors = [...release.problems, ...problems];
  const neverInstalled = head.status === 'failed' && !revisionsInForce(release.stored).some(wasDeployed);
  const absent = neverInstalled ? sum(objects, ({ exempt }) => exempt.some(({ type }) => type === 'missing')) : 0;
  const state = stateOf(objects, errors, absent);
  let message: string | undefined;
  if (head.status === 'failed')
    message = 'Its last revision failed, so each object is compared with the closest revision since the last good one.';
  if (neverInstalled) {
    const lack = absent > 0 ? `, and it lacks ${absent} of ${count(release.objects.length, 'object')}` : '';
    message = `Its install failed${lack}. "helm history" says why; upgrade or uninstall it.`;
  }
  return {
    ...headingOf(head),
    state,
    message,
    pauses,
    errors,
    checked: release.objects.length,
    objects: riskyFirst(objects, isAtRisk),
    strays: [],
    pods: [],
    outside: [],
    ...(byHand.revisions.length > 0 && {
      releasedByHand: byHand.revisions.map(({ revision, at, user }) => ({ revision, at, user })),
    }),
  };
}

function stateOf(objects: readonly ObjectReport[], errors: readonly string[], absent: number): ReleaseReport['state'] {
  if (objects.some(isUnresolved)) return 'drifted';
  if (errors.length > 0 || objects.some(({ state }) => state === 'error')) return 'error';
  if (objects.some(({ heal }) => heal?.result === 'healed')) return 'healed';
  return absent > 0 ? 'failed' : 'in-sync';
}

/** Reports one object with its values masked, and sorts its differences into drift, notes and exemptions. */
export function objectReport(
  context: ReleaseContext,
  inspection: Inspection,
  redactor: Redactor,
  healing?: Healing,
): ObjectReport {
  const { ref } = inspection.object;
  const heal = redactor.healing(healing);
  const blank = { ...ref, state: 'in-sync', changes: [], notes: [], exempt: [], heal } as const;
  if (inspection.state === 'untouched') return blank;
  if (inspection.state === 'error')
    return { ...blank, state: 'error', error: redactor.message(messageOf(inspection.error)) };

  const shown = riskyFirst(judgedChanges(inspection), hasRisk).map(({ change, path, verdict, risk }) => ({
    change: redactor.change(ref, risk ? { ...change, risk } : change, path),
    verdict,
  }));
  const remarks = (kind: 'note' | 'exempt'): Remark[] =>
    shown.flatMap(({ change, verdict }) => {
      if (verdict.kind !== kind) return [];
      // What passes for a program's addition may be a person's, once the server has merged their entries.
      if (change.by === MERGED_MANAGER && verdict.cause === 'program') return { ...change, ...UNKNOWN_AUTHOR };
      return { ...change, cause: verdict.cause, reason: redactor.remark(verdict) };
    });
  const changes = shown.filter(({ verdict }) => verdict.kind === 'drift').map(({ change }) => change);
  const report = { ...blank, changes, notes: remarks('note'), exempt: remarks('exempt') };
  if (inspection.state !== 'compared') return changes.length > 0 ? { ...report, state: inspection.state } : report;

  const untracked = untrackedNotes(context, inspection, redactor);
  const notes = [...untracked, ...report.notes, ...mergeNotes(inspection), ...ownershipNotes(inspection)];
  if (changes.length === 0) return { ...report, notes };
  return { ...report, notes, state: claimingRelease(context, inspection) ? 'foreign' : 'modified' };
}

function judgedChanges(
  inspection: Exclude<Inspection, { state: 'untouched' | 'error' }>,
): { change: Change; path?: FieldPath; verdict: Verdict; risk?: Risk }[] {
  if (inspection.state !== 'compared') {
    const { object, verdict } = inspection;
    const change =
      inspection.state === 'missing' ? missingChange(inspection) : { ...TERMINATING, user: inspection.user };
    return [{ change, verdict, risk: hidesRisk(verdict) ? undefined : riskOfLoss(object.ref) }];
  }
  const reported = inspection.findings.filter((finding) => finding.verdict.kind !== 'server' && !isUnchosen(finding));
  return reported.map((finding) => {
    const isAccepted = hidesRisk(finding.verdict) && !fillsPlaceholder(finding, inspection);
    const risk = isAccepted ? undefined : riskOf(finding, inspection.declaration.body, inspection.live);
    return { change: changeOf(finding), path: finding.at.path, verdict: finding.verdict, risk };
  });
}

/** An ignore rule or the chart may accept a risk. Whoever makes the edit may not. */
function hidesRisk(verdict: Verdict): boolean {
  return verdict.kind === 'exempt' && !verdict.setByEditor;
}

/** Any program may fill in an empty value. That is exempt, but it can be a risk, as a program's addition can. */
function fillsPlaceholder({ verdict }: Finding, { declaration }: Compared): boolean {
  return verdict.kind === 'exempt' && verdict.cause === 'filled-in' && !declaration.body.aggregationRule;
}

function untrackedNotes(context: ReleaseContext, inspection: Compared, redactor: Redactor): Remark[] {
  const { object, declaration, live } = inspection;
  return untrackedRisks(inspection).flatMap(({ risk, ...finding }) => {
    const exemption = new Exemptions(context, object.ref, declaration.body, live).covering(finding.at.path);
    if (exemption && hidesRisk(exemption)) return [];
    const change = redactor.change(object.ref, { ...changeOf(finding), risk }, finding.at.path);
    return { ...change, ...UNKNOWN_AUTHOR };
  });
}

function mergeNotes({ findings }: Compared): Remark[] {
  // An opt-out counts too, since what it covers depends on who set it.
  const matters = ({ at, verdict }: Finding): boolean =>
    verdict.kind !== 'server' || OPT_OUT_KEYS.some((key) => key === at.step);
  if (!findings.some((finding) => finding.by === MERGED_MANAGER && matters(finding))) return [];
  const reason = `the server has merged its oldest entries into ${MERGED_MANAGER}, so a person's changes there cannot be told from a program's`;
  return [{ ...MANAGED_FIELDS, cause: 'untracked', reason }];
}

function ownershipNotes({ handBack, untracked }: Compared): Remark[] {
  if (untracked)
    return [{ ...MANAGED_FIELDS, cause: 'untracked', reason: 'it has been cleared, so added fields cannot be seen' }];
  if (!handBack) return [];
  const { holders } = handBack;
  const problem =
    holders.length > 0 ? `${holders.join(', ')} holds declared fields` : 'it is not as the installer left it';
  const reason = `${problem}, so the next Helm 4 upgrade can conflict; heal hands them back`;
  return [{ ...MANAGED_FIELDS, cause: 'ownership', reason }];
}

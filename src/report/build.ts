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
import { type Compared, changeOf, type Inspection, missing, untrackedRisks } from '../release/inspect/inspection.js';
import type { CheckedRelease, Scan, UncheckedRelease } from '../release/scan.js';
import type { Change } from '../release/state/journal-format.js';
import type { ActivePause } from '../release/state/pauses.js';
import type { Resolution } from '../write/heal.js';
import { claimingRelease } from '../write/other-releases.js';
import { Redactor } from './masking/redactor.js';
import { aroundReport, type StraySection } from './outside.js';
import { count } from './plain-text.js';
import {
  hasRisk,
  isAtRisk,
  isUnresolved,
  markIfStuck,
  type ObjectReport,
  type ReleaseReport,
  type Remark,
  type Report,
  reportOf,
  riskyFirst,
} from './report.js';

type Resolutions = ReadonlyMap<Inspection, Resolution>;
/** This is all that a report needs to know of the strays before `strays/` words them. */
type SomeStrays = Record<'strays' | 'exemptStrays', readonly unknown[]>;
export type StrayReporter<Found> = (found: Found, redactor: Redactor) => StraySection;

const MANAGED_FIELDS = { path: '/metadata/managedFields', field: 'metadata.managedFields' };
const UNKNOWN_AUTHOR = { cause: 'untracked', reason: 'not in the release; managedFields does not say who added it' };
const TERMINATING: Change = { path: '/metadata/deletionTimestamp', field: 'metadata.deletionTimestamp', type: 'added' };

export function buildReport<Found extends SomeStrays>(
  scan: Scan<Found>,
  now: number,
  reportStrays: StrayReporter<Found>,
  resolutions: Resolutions = new Map(),
  warnings: readonly string[] = [],
): Report {
  const releases = scan.releases.map((release) =>
    release.state === 'checked'
      ? releaseReport(release, resolutions, reportStrays)
      : markIfStuck(uncheckedReport(release, now), now),
  );
  const hiddenWhole = scan.releases.flatMap((release) =>
    release.state === 'checked' && release.earlier?.problem
      ? `The values of ${releaseKey(release.stored)} are hidden, since the Secrets of its earlier revisions are not known: ${release.earlier.problem}`
      : [],
  );
  return reportOf(releases, [...scan.warnings, ...warnings, ...hiddenWhole], scan.errors);
}

/** Without `now` it does not say how long a release has been held, so that the report stays the same. */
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

export function shownPauses(pauses: readonly ActivePause[], redactor: Redactor): ActivePause[] {
  return pauses.map((pause) =>
    pause.source === 'pause' && pause.reason ? { ...pause, reason: redactor.reason(pause.reason) } : pause,
  );
}

function headingOf({ name, namespace, revision, status }: RevisionRef) {
  return { name, namespace, revision, status };
}

function releaseReport<Found extends SomeStrays>(
  release: CheckedRelease<Found>,
  resolutions: Resolutions,
  reportStrays: StrayReporter<Found>,
): ReleaseReport {
  const { context, inspections, found, outside, earlier } = release;
  const worthTelling = inspections.filter(({ state }) => state !== 'untouched');
  const toMask = [worthTelling, found.strays, found.exemptStrays, outside?.findings ?? [], context.pauses];
  const redactor = Redactor.create({
    // Learning a release's Secrets takes time, and most releases have nothing to mask.
    release: toMask.some(({ length }) => length > 0) ? context.release : undefined,
    earlier,
    masks: context.settings.mask,
    inspections: worthTelling,
  });
  const around = aroundReport(outside, redactor, () => reportStrays(found, redactor));
  const objects = worthTelling
    .filter((inspection) => context.chosen?.has(inspection.object.key) ?? true)
    .map((inspection) => objectReport(context, inspection, redactor, resolutions.get(inspection)));
  return {
    ...checkedReport(context, objects),
    pauses: shownPauses(context.pauses, redactor),
    checked: context.chosen?.size ?? inspections.length,
    ...around,
    ...(context.chosen && { unchosen: worthTelling.flatMap(judgementsIn).filter(isUnchosen).length }),
  };
}

function judgementsIn(inspection: Inspection): readonly { readonly verdict: Verdict }[] {
  if (inspection.state === 'compared') return inspection.findings;
  return 'verdict' in inspection ? [inspection] : [];
}

/** Its pauses are yet to be masked. */
export function checkedReport(
  { release, pauses }: ReleaseContext,
  objects: readonly ObjectReport[],
  problems: readonly string[] = [],
): ReleaseReport {
  const { head } = release.stored;
  const errors = [...release.problems, ...problems];
  const neverInstalled = head.status === 'failed' && !revisionsInForce(release.stored).some(wasDeployed);
  const absent = neverInstalled ? objects.filter(isAbsent).length : 0;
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
    outside: [],
  };
}

function isAbsent({ exempt }: ObjectReport): boolean {
  return exempt.some(({ type }) => type === 'missing');
}

function stateOf(objects: readonly ObjectReport[], errors: readonly string[], absent: number): ReleaseReport['state'] {
  if (objects.some(isUnresolved)) return 'drifted';
  if (errors.length > 0 || objects.some(({ state }) => state === 'error')) return 'error';
  if (objects.some(({ heal }) => heal?.result === 'healed')) return 'healed';
  return absent > 0 ? 'failed' : 'in-sync';
}

export function objectReport(
  context: ReleaseContext,
  inspection: Inspection,
  redactor: Redactor,
  resolution?: Resolution,
): ObjectReport {
  const { ref } = inspection.object;
  const heal = redactor.healing(resolution);
  const blank = { ...ref, state: 'in-sync', changes: [], notes: [], exempt: [], heal } as const;
  if (inspection.state === 'untouched') return blank;
  if (inspection.state === 'error')
    return { ...blank, state: 'error', error: redactor.message(messageOf(inspection.error)) };

  const judged: { change: Change; path?: FieldPath; verdict: Verdict; risk?: Risk }[] =
    inspection.state === 'compared'
      ? inspection.findings
          .filter((finding) => finding.verdict.kind !== 'server' && !isUnchosen(finding))
          .map((finding) => ({
            change: changeOf(finding),
            path: finding.at.path,
            verdict: finding.verdict,
            risk:
              hidesRisk(finding.verdict) && !fillsPlaceholder(finding, inspection)
                ? undefined
                : riskOf(finding, inspection.declaration.body, inspection.live),
          }))
      : [
          {
            change: inspection.state === 'missing' ? missing(inspection) : { ...TERMINATING, user: inspection.user },
            verdict: inspection.verdict,
            risk: hidesRisk(inspection.verdict) ? undefined : riskOfLoss(ref),
          },
        ];
  const shown = riskyFirst(judged, hasRisk).map(({ change, path, verdict, risk }) => ({
    change: redactor.change(ref, risk ? { ...change, risk } : change, path),
    verdict,
  }));
  const remarks = (kind: 'note' | 'exempt'): Remark[] =>
    shown.flatMap(({ change, verdict }) =>
      verdict.kind === kind
        ? [{ ...change, cause: verdict.cause, reason: redactor.remark(verdict), ...lostAuthor(change, verdict) }]
        : [],
    );
  const changes = shown.filter(({ verdict }) => verdict.kind === 'drift').map(({ change }) => change);
  const drifted =
    inspection.state !== 'compared' ? inspection.state : claimingRelease(context, inspection) ? 'foreign' : 'modified';
  const notes =
    inspection.state === 'compared'
      ? [
          ...untrackedNotes(context, inspection, redactor),
          ...remarks('note'),
          ...mergeNotes(inspection),
          ...ownershipNotes(inspection),
        ]
      : remarks('note');
  return { ...blank, state: changes.length > 0 ? drifted : 'in-sync', changes, notes, exempt: remarks('exempt') };
}

/** An ignore rule or the chart may accept a risk. Whoever makes the edit may not. */
function hidesRisk(verdict: Verdict): boolean {
  return verdict.kind === 'exempt' && !verdict.setByEditor;
}

/** Any client but a person's tool may fill in an empty value, so that is a risk as a program's addition is. */
function fillsPlaceholder({ verdict }: Finding, { declaration }: Compared): boolean {
  return verdict.kind === 'exempt' && verdict.cause === 'filled-in' && !declaration.body.aggregationRule;
}

/** What passes for a program's addition may be a person's, once the server has merged their entries. */
function lostAuthor({ by }: Pick<Change, 'by'>, verdict: Verdict): Pick<Remark, 'cause' | 'reason'> | undefined {
  return by === MERGED_MANAGER && verdict.kind === 'note' && verdict.cause === 'program' ? UNKNOWN_AUTHOR : undefined;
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
  // Whose opt-out it is decides how much it covers.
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

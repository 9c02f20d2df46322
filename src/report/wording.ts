import { describeRef, type ObjectRef } from '../common/object.js';
import type { Impact } from '../policy/policy.js';
import { count } from './plain-text.js';
import {
  countPaused,
  type Healing,
  isAtRisk,
  isUnchecked,
  mayConflict,
  type ObjectReport,
  type OutsideReport,
  type ReleaseReport,
  type Remark,
  type Report,
  type ReportedChange,
  risksIn,
  type StrayReport,
  sum,
} from './report.js';

// The sentences that every format shares. They hold text from the cluster, which each format escapes in its own way.

const PLANS = {
  update: 'will be restored',
  create: 'will be created',
  recreate: 'will be DELETED and created again',
  delete: 'will be saved, then DELETED',
  'hand-back': 'its fields will be handed back to the installer',
} as const;
const IMPACTS: Record<Impact, string> = {
  restart: 'restarts pods',
  'scale-down': 'scales down',
  secret: 'reverts a Secret',
  traffic: 'can cut traffic',
};
const RESULTS = {
  healed: 'healed',
  'handed-back': 'fields handed back to the installer',
  unneeded: 'needed no correction after all',
} as const;
const STATES: Record<ObjectReport['state'], string> = {
  'in-sync': 'in sync',
  modified: 'modified',
  missing: 'missing',
  terminating: 'being deleted',
  foreign: 'claimed by another release',
  error: 'could not be checked',
};

/** Names an object, and leaves out its namespace if that is the release's own. */
export function shortRef(ref: ObjectRef, releaseNamespace: string): string {
  return describeRef({ ...ref, namespace: ref.namespace === releaseNamespace ? undefined : ref.namespace });
}

/** Says what a heal will do, or what came of it. */
export function describeHealing(heal: Healing): string {
  if (heal.result === 'planned') {
    const impacts = (heal.impact ?? []).map((impact) => IMPACTS[impact]);
    return `${PLANS[heal.action]}${impacts.length > 0 ? `; that ${impacts.join(' and ')}` : ''}`;
  }
  if (!('reason' in heal)) return RESULTS[heal.result];
  return `${heal.result === 'refused' ? 'cannot be healed' : 'not healed'}: ${heal.reason}`;
}

/** Names an object's state. One that has no drift is not called in sync over a paused change or a risk. */
export function describeState(object: ObjectReport): string {
  if (object.state !== 'in-sync') return STATES[object.state];
  if (countPaused({ objects: [object] }) > 0) return 'paused';
  return isAtRisk(object) ? 'at risk' : STATES[object.state];
}

/** Names a release's state. It is not called in sync or healed while changes are paused or not chosen. */
function describeReleaseState(release: ReleaseReport): string {
  const { state, unchosen = 0, unchecked } = release;
  if (unchecked?.drift) return `${state}, unchecked`;
  if (state === 'healed') return unchosen + countPaused(release) > 0 ? 'partly healed' : state;
  if (state !== 'in-sync') return state;
  if (unchosen > 0) return 'drifted in what was not chosen';
  if (countPaused(release) > 0) return 'paused';
  return risksIn(release).length > 0 ? 'at risk' : 'in sync';
}

/** Says who made a change, and when. `managedFields` has one time for all that a client wrote, so it can be older. */
export function describeAuthor({ type, by, user, at }: Pick<ReportedChange, 'type' | 'by' | 'user' | 'at'>): string {
  const who = user && by ? `${user} with ${by}` : (user ?? by);
  return `${type}${who ? ` by ${who}` : ''}${at ? ` at or before ${at}` : ''}`;
}

/** Says how a stray is connected with its release, and who made it. */
export function describeStray({ tie, reason, by, at }: StrayReport): string {
  return `stray (${tie}): ${reason}${by ? `; made by ${by}` : ''}${at ? ` at ${at}` : ''}`;
}

/** Says what pruning will do to a stray, or what came of it. */
export function describePruning(heal: Healing): string {
  if (heal.result === 'healed') return 'deleted; "keelson undo" brings it back';
  return 'reason' in heal ? `not deleted: ${heal.reason}` : describeHealing(heal);
}

/** Says what is wrong with a CRD or a hook's object, and why it is not healed. */
export function describeOutside({ origin, state }: OutsideReport): string {
  return `${state}; ${origin === 'crds' ? 'from crds/' : "a hook's object"}, which Keelson never writes`;
}

/** Returns one line for each thing that weakens security. Every format begins with these. */
export function describeRisks({ releases }: Report): string[] {
  return releases.flatMap((release) =>
    risksIn(release).map(({ object, field, reason, by, user, exemption }) => {
      const who = user ?? by;
      const remarks = [who && `by ${who}`, exemption].filter(Boolean).join('; ');
      const place = `${shortRef(object, release.namespace)}${field && ` ${field}`}`;
      return `${titleOf(release)}: ${place}: ${reason}${remarks && ` (${remarks})`}`;
    }),
  );
}

function titleOf({ context, namespace, name }: ReleaseReport): string {
  return `${context === undefined ? '' : `${context}: `}${namespace}/${name}`;
}

/** Says why a difference is not drift. */
export function describeRemark({ field, reason }: Pick<Remark, 'field' | 'reason'>): string {
  return `${field || 'the object'}: ${reason}`;
}

/** Picks the remarks to list. A pause, a risk or a coming conflict is listed even when the rest are only counted. */
function shownRemarks(object: ObjectReport, verbose: boolean): { label: string; remark: Remark }[] {
  const { notes, exempt } = object;
  const alwaysShown = ['paused', 'untracked', ...(mayConflict(object) ? ['ownership'] : [])];
  const all = [
    ...notes.map((remark) => ({ label: 'note', remark })),
    ...exempt.map((remark) => ({ label: 'exempt', remark })),
  ];
  return all.filter(({ remark }) => verbose || remark.risk || alwaysShown.includes(remark.cause));
}

/** Checks whether a report lists this object. */
export function isShown(object: ObjectReport, verbose: boolean): boolean {
  return object.state !== 'in-sync' || object.heal !== undefined || shownRemarks(object, verbose).length > 0;
}

/** Counts what is not drift, as in `2 exempt (autoscaler, hook), 1 note (program)`. It is empty without any. */
export function countRemarks({ objects }: ReleaseReport): string {
  const [notes, exempt] = [objects.flatMap((object) => object.notes), objects.flatMap((object) => object.exempt)];
  const withCauses = (amount: string, remarks: Remark[]): string[] =>
    remarks.length > 0 ? [`${amount} (${[...new Set(remarks.map(({ cause }) => cause))].join(', ')})`] : [];
  return [...withCauses(`${exempt.length} exempt`, exempt), ...withCauses(count(notes.length, 'note'), notes)].join(
    ', ',
  );
}

/** Says what is paused, until when, and why. */
export function describePause({ object, until, reason, user }: ReleaseReport['pauses'][number]): string {
  const by = user ? ` (by ${user})` : '';
  return `${object ? `${describeRef(object)} is paused` : 'Paused'} until ${until}${reason ? `: ${reason}${by}` : `${by}.`}`;
}

/** Picks what text and Markdown say of a release, in order. It returns undefined if there is nothing to say. */
export function outlineRelease(release: ReleaseReport, verbose: boolean, outcomesOnly = false) {
  const { state, message, pauses } = release;
  const remarks = [...(message ? [message] : []), ...pauses.map(describePause)];
  const objects = release.objects.filter((object) => (outcomesOnly ? object.heal : isShown(object, verbose)));
  const notDrift = verbose || outcomesOnly ? '' : countRemarks(release);
  const strays = (release.strays ?? []).filter((stray) => !outcomesOnly || stray.heal);
  const outside = outcomesOnly ? [] : (release.outside ?? []);
  const itemCount = remarks.length + objects.length + strays.length + outside.length;
  if (!verbose && state === 'in-sync' && itemCount === 0 && !notDrift) return undefined;
  return { title: titleOf(release), state: describeReleaseState(release), remarks, objects, strays, outside, notDrift };
}

/** Picks what every format says of an object. The changes of a deleted one are left out, since its state is enough. */
export function outlineObject(object: ObjectReport, verbose: boolean) {
  const changes = ['modified', 'foreign'].includes(object.state) ? object.changes : [];
  const healing = object.heal && describeHealing(object.heal);
  return { state: describeState(object), changes, remarks: shownRemarks(object, verbose), healing };
}

/** Counts the objects whose `managedFields` has been cleared or merged, so that a person's additions may go unseen. */
export function countUntracked({ objects }: Pick<ReleaseReport, 'objects'>): number {
  return objects.filter(({ notes }) => notes.some(({ cause }) => cause === 'untracked')).length;
}

/** Returns the words that qualify "No drift", such as " in what could be checked". */
function limitsOf({ releases, summary }: Report): string {
  const { errors, heldReleases, failedReleases, skippedReleases } = summary;
  const paused = sum(releases, countPaused);
  const scopes = [
    releases.some(({ unchosen }) => unchosen !== undefined) && 'was chosen',
    errors + heldReleases + failedReleases + sum(releases, countUntracked) > 0
      ? 'could be checked'
      : skippedReleases > 0 && 'was checked',
  ].filter(Boolean);
  // Deleting a stray can uncover drift, as that of an autoscaler does.
  const willPrune = releases.some(({ strays = [] }) => strays.some(({ heal }) => heal?.result === 'planned'));
  return [
    willPrune ? ' before the prune' : '',
    scopes.length > 0 ? ` in what ${scopes.join(' and ')}` : '',
    paused > 0 ? ` apart from ${count(paused, 'paused change')}` : '',
  ].join('');
}

/** Checks whether a report has no finding, and left nothing unchecked. */
export function isAllClear(report: Report): boolean {
  const { changes, conflictingObjects, risks, strays, outside } = report.summary;
  const findings = changes + conflictingObjects + risks + strays + outside;
  return findings === 0 && limitsOf(report) === '' && !report.releases.some(isUnchecked);
}

/** Returns the closing line of `diff` and `heal` in every format. It claims nothing about what was not checked. */
export function closingLine(report: Report): string {
  const { summary } = report;
  const { releases, changes, healedObjects, heldReleases, skippedReleases, failedReleases, errors } = summary;
  const { objects, driftedObjects, driftedReleases, unreadableReleases, conflictingObjects } = summary;
  if (releases === 0 && errors === 0) return 'No Helm releases found. Choose a namespace with -n, or all with -A.';
  const total = (amount: (release: ReleaseReport) => number | boolean): number => sum(report.releases, amount);
  const [paused, skipped] = [total(countPaused), total(({ skippedChanges = 0 }) => skippedChanges)];
  const unchosen = total((release) => release.unchosen ?? 0) - skipped;
  const pruned = total(({ strays = [] }) => strays.filter(({ heal }) => heal?.result === 'healed').length);
  const untracked = total(countUntracked);
  const stuck = total(({ unchecked }) => unchecked?.drift !== undefined);
  const partly = (check: 'strays' | 'outside', what: string): string | false => {
    const amount = total(({ unchecked }) => unchecked?.[check] !== undefined);
    return amount > 0 && `${what} are partly unchecked in ${count(amount, 'release')}.`;
  };
  const left = healedObjects + skipped > 0 ? ' left' : '';
  const drift = `${count(changes, 'change')} on ${count(driftedObjects, 'object')} in ${count(driftedReleases, 'release')}`;
  const found = [changes > 0 && drift, skipped > 0 && `${count(skipped, 'change')} skipped`].filter(Boolean);
  const sentences = [
    healedObjects > 0 && `Healed ${count(healedObjects, 'object')}.`,
    pruned > 0 && `Deleted ${count(pruned, 'stray')}.`,
    found.length > 0 ? `Drift${left}: ${found.join(', and ')}.` : `No drift${left}${limitsOf(report)}.`,
    found.length > 0 && paused > 0 && `${count(paused, 'paused change')}.`,
    unchosen > 0 && `${count(unchosen, 'other change')} not chosen.`,
    summary.risks > 0 && `${count(summary.risks, 'security risk')}.`,
    summary.strays > 0 && `${count(summary.strays, 'stray')}.`,
    summary.outside > 0 && `${count(summary.outside, 'object')} beyond the manifest changed.`,
    `Checked ${count(objects, 'object')} in ${count(releases - heldReleases - skippedReleases - unreadableReleases, 'release')}.`,
    untracked > 0 && `Who added fields cannot be told on ${count(untracked, 'object')}.`,
    partly('strays', 'Strays'),
    partly('outside', 'CRDs or hook objects'),
    heldReleases > 0 && `${count(heldReleases, 'release')} held${stuck > 0 ? `, ${stuck} for over an hour` : ''}.`,
    skippedReleases > 0 && `${count(skippedReleases, 'release')} skipped.`,
    failedReleases > 0 && `${count(failedReleases, 'release')} failed to install.`,
    conflictingObjects > 0 && `The next Helm 4 upgrade can conflict on ${count(conflictingObjects, 'object')}.`,
    errors > 0 && `${count(errors, 'error')}.`,
  ];
  return sentences.filter(Boolean).join(' ');
}

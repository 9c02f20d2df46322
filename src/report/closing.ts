import { sum } from '../common/collections.js';
import { count } from './plain-text.js';
import type { ReleaseReport, Report } from './report.js';
import { countPaused, countPods, hasOpenRollout } from './summary.js';
import { countUntracked } from './wording.js';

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
    summary.notAsDeclared ? ' from what Helm released' : '',
    willPrune ? ' before the prune' : '',
    scopes.length > 0 ? ` in what ${scopes.join(' and ')}` : '',
    paused > 0 ? ` apart from ${count(paused, 'paused change')}` : '',
  ].join('');
}

/** Checks whether a report has no finding, and left nothing unchecked. */
export function isAllClear(report: Report): boolean {
  const { changes, conflictingObjects, risks, strays, pods = 0, outside, notAsDeclared = 0 } = report.summary;
  const findings = changes + conflictingObjects + risks + strays + pods + outside + notAsDeclared;
  const isRollingOut = report.releases.some(({ objects }) => objects.some(({ heal }) => hasOpenRollout(heal)));
  return (
    findings === 0 &&
    !isRollingOut &&
    limitsOf(report) === '' &&
    !report.releases.some(({ unchecked }) => unchecked !== undefined)
  );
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
  const evicted = total((release) => countPods(release, ({ heal }) => heal?.result === 'healed'));
  const rollouts = total(({ objects }) => sum(objects, ({ heal }) => hasOpenRollout(heal)));
  const untracked = total(countUntracked);
  const stuck = total(({ unchecked }) => unchecked?.drift !== undefined);
  const partly = (check: 'strays' | 'pods' | 'outside', what: string): string | false => {
    const amount = total(({ unchecked }) => unchecked?.[check] !== undefined);
    return amount > 0 && `${what} are partly unchecked in ${count(amount, 'release')}.`;
  };
  const { notAsDeclared = 0 } = summary;
  const asDeclared = total(({ declared }) => declared?.state === 'same');
  const unchecked =
    heldReleases + skippedReleases + unreadableReleases + total(({ state }) => state === 'not-installed');
  const left = healedObjects + skipped > 0 ? ' left' : '';
  const drift = `${count(changes, 'change')} on ${count(driftedObjects, 'object')} in ${count(driftedReleases, 'release')}`;
  const found = [changes > 0 && drift, skipped > 0 && `${count(skipped, 'change')} skipped`].filter(Boolean);
  const sentences = [
    notAsDeclared > 0 && `${count(notAsDeclared, 'release')} not as declared.`,
    healedObjects > 0 && `Healed ${count(healedObjects, 'object')}.`,
    rollouts > 0 && `${count(rollouts, 'rollout')} did not complete.`,
    pruned > 0 && `Deleted ${count(pruned, 'stray')}.`,
    evicted > 0 && `Evicted ${count(evicted, 'pod')}.`,
    found.length > 0 ? `Drift${left}: ${found.join(', and ')}.` : `No drift${left}${limitsOf(report)}.`,
    found.length > 0 && paused > 0 && `${count(paused, 'paused change')}.`,
    unchosen > 0 && `${count(unchosen, 'other change')} not chosen.`,
    summary.risks > 0 && `${count(summary.risks, 'security risk')}.`,
    summary.strays > 0 && `${count(summary.strays, 'stray')}.`,
    summary.pods > 0 && `${count(summary.pods, 'pod')} not as released.`,
    summary.outside > 0 && `${count(summary.outside, 'object')} beyond the manifest changed.`,
    `Checked ${count(objects, 'object')} in ${count(releases - unchecked, 'release')}.`,
    asDeclared > 0 && `${count(asDeclared, 'release')} as declared.`,
    untracked > 0 && `Who added fields cannot be told on ${count(untracked, 'object')}.`,
    partly('strays', 'Strays'),
    partly('pods', 'Pods'),
    partly('outside', 'CRDs or hook objects'),
    heldReleases > 0 && `${count(heldReleases, 'release')} held${stuck > 0 ? `, ${stuck} for over an hour` : ''}.`,
    skippedReleases > 0 && `${count(skippedReleases, 'release')} skipped.`,
    failedReleases > 0 && `${count(failedReleases, 'release')} failed to install.`,
    conflictingObjects > 0 && `The next Helm 4 upgrade can conflict on ${count(conflictingObjects, 'object')}.`,
    errors > 0 && `${count(errors, 'error')}.`,
  ];
  return sentences.filter(Boolean).join(' ');
}

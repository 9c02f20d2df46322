import type { ReleaseContext } from '../../engine/context.js';
import { isSecret } from '../../manifest/object.js';
import type { Settings } from '../../policy/settings.js';
import { checkedReport } from '../../report/build.js';
import { count } from '../../report/plain-text.js';
import type { ReleaseReport } from '../../report/report.js';
import type { ReleaseView } from '../events.js';
import type { ObjectGuard } from './object-guard.js';

/** What the guards of a release's objects know by now. `waiting` are those that a pass has yet to look at. */
export function guardedReport(
  context: ReleaseContext,
  guards: readonly ObjectGuard[],
  waiting: readonly ObjectGuard[],
  problems: readonly string[],
): ReleaseReport {
  const { release, settings } = context;
  const withheld = guards.filter((guard) => guard.state.withheld).length;
  const errors = new Set(problems);
  if (withheld > 0) {
    errors.add(
      `${count(withheld, 'object')} outside the namespace ${release.namespace} cannot be shown to belong to this release. Pass --trust ${release.namespace} to guard them.`,
    );
  }
  if (settings.invalid) errors.add(`${settings.invalid} The release is not healed until that is fixed.`);
  // A Secret that has never been looked at may hold any of the values that would be shown.
  const mayShow = !waiting.some(({ state, object }) => !state.checked && isSecret(object.ref));
  const report = checkedReport(context, mayShow ? guards.flatMap((guard) => guard.state.report ?? []) : [], [
    ...errors,
  ]);
  return waiting.length > 0 && report.state === 'in-sync' ? { ...report, state: 'checking' } : report;
}

/** Why a release in heal mode is not healed. A pause is not among the reasons, since it is shown as one. */
export function whyNotHealing(
  { state, status }: ReleaseReport,
  { suspendedBy, invalid, unreadable }: Settings,
): ReleaseView['notHealing'] {
  if (state === 'held') return { reason: 'Held', message: `Nothing is healed while the release is ${status}.` };
  if (status === 'failed') {
    const message = 'Nothing is healed, since the last revision failed. Upgrade the release or roll it back.';
    return { reason: 'ReleaseFailed', message };
  }
  if (suspendedBy) return { reason: 'Suspended', message: `Nothing is healed while ${suspendedBy} is suspended.` };
  return invalid || unreadable
    ? { reason: 'PolicyUnusable', message: 'Nothing is healed until every policy can be read and used.' }
    : undefined;
}

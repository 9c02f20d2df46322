// Turns strays into what reports and Kubernetes Events show.

import { describeRef } from '../common/object.js';
import type { Section } from '../report/build.js';
import type { GuardedReleaseId, Notice } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import { hasRisk, riskyFirst } from '../report/summary.js';
import type { Healing } from '../write/heal.js';
import type { Stray, Strays } from './find.js';
import { mayBeRisk } from './kinds.js';

/**
 * Reports the strays of a release, the risky ones first, each with what pruning did or would do to it. It adds the risks
 * of those that are exempt, and the kinds that could not be searched.
 */
export function straySection(
  { strays, exemptStrays, unlistedKinds = [] }: Strays,
  redactor: Redactor,
  prunings?: ReadonlyMap<Stray, Healing>,
): Section {
  const describe = (kinds: readonly string[]): string | undefined =>
    kinds.length > 0 ? `These kinds are unchecked for strays: ${kinds.toSorted().join(', ')}.` : undefined;
  return {
    strays: riskyFirst(strays, hasRisk).map((stray) => {
      const { ref, by, at } = stray.candidate;
      const risk = stray.risk && { ...stray.risk, reason: redactor.text(stray.risk.reason) };
      const heal = redactor.healing(prunings?.get(stray));
      return { ...ref, tie: stray.tie, reason: stray.reason, by, at, risk, heal };
    }),
    exemptRisks: exemptStrays.map(({ candidate: { ref, by }, risk, exemption }) => ({
      ...ref,
      field: '',
      by,
      risk: { ...risk, reason: redactor.text(risk.reason) },
      cause: exemption.cause,
      reason: redactor.remark(exemption),
    })),
    unchecked: { strays: describe(unlistedKinds), risks: describe(unlistedKinds.filter(mayBeRisk)) },
  };
}

/** Makes the Kubernetes Event that announces a new stray. */
export function strayNotice(subject: GuardedReleaseId, { candidate: { ref, uid, by }, reason, risk }: Stray): Notice {
  const made = by ? `, made by ${by},` : '';
  return {
    object: subject.remote?.owner ?? { ...ref, uid },
    type: 'Warning',
    reason: 'StrayFound',
    message: `${describeRef(ref)}${made} is a stray of the release ${subject.name}: ${reason}.${risk ? ' It weakens security.' : ''}`,
  };
}

// Turns strays into what reports and Kubernetes Events show.

import { describeRef } from '../common/object.js';
import type { StraySection } from '../report/build.js';
import type { GuardedReleaseId, Notice } from '../report/events.js';
import type { Redactor } from '../report/masking/redactor.js';
import { type Healing, hasRisk, riskyFirst, type StrayReport } from '../report/report.js';
import type { Stray, Strays } from './find.js';
import { mayBeRisk } from './kinds.js';

/** Reports the strays of a release, the risks of those that are exempt, and the kinds that could not be searched. */
export function straySection(
  { strays, exemptStrays, unlistedKinds = [] }: Strays,
  redactor: Redactor,
  prunings?: ReadonlyMap<Stray, Healing>,
): StraySection {
  const describe = (kinds: readonly string[]): string | undefined =>
    kinds.length > 0 ? `These kinds are unchecked for strays: ${kinds.toSorted().join(', ')}.` : undefined;
  return {
    strays: strayReports(strays, redactor, prunings),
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

/** Reports these strays, the risky ones first, each with what pruning did or would do to it. */
export function strayReports(
  strays: readonly Stray[],
  redactor: Redactor,
  prunings?: ReadonlyMap<Stray, Healing>,
): StrayReport[] {
  return riskyFirst(strays, hasRisk).map((stray) => {
    const { ref, by, at } = stray.candidate;
    const risk = stray.risk && { ...stray.risk, reason: redactor.text(stray.risk.reason) };
    return { ...ref, tie: stray.tie, reason: stray.reason, by, at, risk, heal: redactor.healing(prunings?.get(stray)) };
  });
}

/** Makes the Kubernetes Event that announces a new stray. */
export function strayNotice(subject: GuardedReleaseId, stray: StrayReport, uid: string | undefined): Notice {
  const { apiVersion, kind, namespace, name, reason, by, risk } = stray;
  const made = by ? `, made by ${by},` : '';
  return {
    object: subject.remote?.owner ?? { apiVersion, kind, namespace, name, uid },
    type: 'Warning',
    reason: 'StrayFound',
    message: `${describeRef(stray)}${made} is a stray of the release ${subject.name}: ${reason}.${risk ? ' It weakens security.' : ''}`,
  };
}

import type { Exemption } from '../drift/judge.js';
import { mayBeRisk } from '../drift/strays/kinds.js';
import type { CheckedRelease } from '../engine/inspect/scan.js';
import type { Stray } from '../engine/strays/strays.js';
import { outsideReports } from './outside.js';
import type { Redactor } from './redact.js';
import type { ExemptRisk, Healing, ReleaseReport, Unchecked } from './report.js';
import { strayReports } from './strays.js';

type Found = Pick<CheckedRelease, 'strays' | 'exemptStrays' | 'outside' | 'unlistedKinds'>;
export type AroundReport = Pick<ReleaseReport, 'strays' | 'outside' | 'exemptRisks' | 'unchecked'>;

/**
 * Reports on what lies around a release's manifest: strays, CRDs and hook objects. Call it before the release's own
 * objects are masked, since it teaches the redactor the hooks' Secrets.
 */
export function aroundReport(found: Found, redactor: Redactor, prunings?: ReadonlyMap<Stray, Healing>): AroundReport {
  const outside = found.outside ? outsideReports(found.outside, redactor) : [];
  const exemptRisks = exemptRisksIn(found, redactor);
  const unchecked = uncheckedIn(found, redactor);
  return {
    strays: strayReports(found.strays ?? [], redactor, prunings),
    outside,
    ...(exemptRisks.length > 0 && { exemptRisks }),
    ...(unchecked && { unchecked }),
  };
}

function exemptRisksIn({ exemptStrays = [], outside }: Found, redactor: Redactor): ExemptRisk[] {
  const why = (exemption: Exemption) => ({ cause: exemption.cause, reason: redactor.remark(exemption) });
  return [
    ...exemptStrays.map(({ candidate: { ref, by }, risk, exemption }) => ({
      ...ref,
      field: '',
      by,
      risk: { ...risk, reason: redactor.text(risk.reason) },
      ...why(exemption),
    })),
    ...(outside?.findings ?? []).flatMap(({ ref, changes }) =>
      changes.flatMap(({ exemption, ...change }) => {
        if (!exemption) return [];
        const { field, by, risk } = redactor.change(ref, change);
        return risk ? { ...ref, field, by, risk, ...why(exemption) } : [];
      }),
    ),
  ];
}

function uncheckedIn({ unlistedKinds = [], outside }: Found, redactor: Redactor): Unchecked | undefined {
  const beyond = [...(outside?.unchecked.values() ?? [])];
  if (unlistedKinds.length + beyond.length === 0) return undefined;
  const ofKinds = (kinds: readonly string[]): string[] =>
    kinds.length > 0 ? [`These kinds are unchecked for strays: ${kinds.toSorted().join(', ')}.`] : [];
  const ofObjects = (all: typeof beyond): string[] => all.map(({ warning }) => redactor.message(warning));
  const risks = [...ofKinds(unlistedKinds.filter(mayBeRisk)), ...ofObjects(beyond.filter(({ isCrd }) => !isCrd))];
  return {
    strays: ofKinds(unlistedKinds).join(' ') || undefined,
    outside: ofObjects(beyond).join(' ') || undefined,
    risks: risks.join(' ') || undefined,
  };
}

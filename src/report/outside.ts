import type { Outside } from '../release/outside/outside.js';
import type { Redactor } from './masking/redactor.js';
import {
  type AroundReport,
  type ExemptRisk,
  hasRisk,
  type OutsideReport,
  type ReleaseReport,
  riskyFirst,
  type Unchecked,
} from './report.js';

/** What the search for strays adds to the report of a release. */
export interface StraySection extends Pick<ReleaseReport, 'strays'> {
  readonly exemptRisks: readonly ExemptRisk[];
  readonly unchecked: Pick<Unchecked, 'strays' | 'risks'>;
}

/**
 * Reports on a release's CRDs, hook objects and strays. Call it before the release's own objects are masked, since it
 * teaches the redactor the hooks' Secrets. That is also why it takes the strays as a function.
 */
export function aroundReport(
  found: Outside | undefined,
  redactor: Redactor,
  reportStrays: () => StraySection,
): AroundReport {
  const outside = found ? outsideReports(found, redactor) : [];
  const { strays, exemptRisks: ofStrays, unchecked: strayGaps } = reportStrays();
  const exemptRisks = [...ofStrays, ...(found ? exemptRisksIn(found, redactor) : [])];
  const report = { strays, outside, ...(exemptRisks.length > 0 && { exemptRisks }) };
  const failed = [...(found?.unchecked.values() ?? [])];
  if (!strayGaps.strays && failed.length === 0) return report;

  const warnings = (some: typeof failed): string[] => some.map(({ warning }) => redactor.message(warning));
  const risks = [strayGaps.risks ?? [], warnings(failed.filter(({ isCrd }) => !isCrd))].flat();
  const unchecked = {
    strays: strayGaps.strays,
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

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
 * Reports on what lies around a release's manifest: CRDs, hook objects and strays. Call it before the release's own
 * objects are masked, since it teaches the redactor the hooks' Secrets. That is also why it asks for the strays itself.
 */
export function aroundReport(
  found: Outside | undefined,
  redactor: Redactor,
  reportStrays: () => StraySection,
): AroundReport {
  const outside = found ? outsideReports(found, redactor) : [];
  const strays = reportStrays();
  const exemptRisks = [...strays.exemptRisks, ...(found ? exemptRisksIn(found, redactor) : [])];
  const unchecked = uncheckedIn(found, strays, redactor);
  return {
    strays: strays.strays,
    outside,
    ...(exemptRisks.length > 0 && { exemptRisks }),
    ...(unchecked && { unchecked }),
  };
}

/** Reports the CRDs and hook objects that are not as shipped, and teaches the redactor the hooks' Secrets. */
function outsideReports({ findings, secrets }: Outside, redactor: Redactor): OutsideReport[] {
  for (const secret of secrets) redactor.learnSecretData(secret.data);
  for (const { ref, changes } of findings) redactor.learnFromChanges(ref, changes);
  const reports = findings
    .map(({ ref, origin, state, changes }) => ({
      ...ref,
      origin,
      state,
      changes: riskyFirst(changes, hasRisk).flatMap(({ exemption, ...change }) =>
        exemption ? [] : redactor.change(ref, change),
      ),
    }))
    .filter(({ changes }) => changes.length > 0);
  return riskyFirst(reports, ({ changes }) => changes.some(hasRisk));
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

function uncheckedIn(
  found: Outside | undefined,
  { unchecked }: StraySection,
  redactor: Redactor,
): Unchecked | undefined {
  const objects = [...(found?.unchecked.values() ?? [])];
  if (!unchecked.strays && objects.length === 0) return undefined;
  const warnings = (some: typeof objects): string[] => some.map(({ warning }) => redactor.message(warning));
  const risks = [unchecked.risks ?? [], warnings(objects.filter(({ isCrd }) => !isCrd))].flat();
  return {
    strays: unchecked.strays,
    outside: warnings(objects).join(' ') || undefined,
    risks: risks.join(' ') || undefined,
  };
}

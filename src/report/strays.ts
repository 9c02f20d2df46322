import type { Exemption } from '../drift/judge.js';
import { mayBeRisk } from '../drift/strays/kinds.js';
import type { CheckedRelease } from '../engine/inspect/scan.js';
import type { Outside } from '../engine/outside/outside.js';
import type { Stray } from '../engine/strays/strays.js';
import type { Redactor } from './redact.js';
import {
  type AroundReport,
  type ExemptRisk,
  type Healing,
  hasRisk,
  type OutsideReport,
  riskyFirst,
  type StrayReport,
  type Unchecked,
} from './report.js';

type Found = Pick<CheckedRelease, 'strays' | 'exemptStrays' | 'outside' | 'unlistedKinds'>;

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

/** Reports each stray, the risky ones first, with what pruning has made of it. */
export function strayReports(
  strays: readonly Stray[],
  redactor: Redactor,
  prunings?: ReadonlyMap<Stray, Healing>,
): StrayReport[] {
  return riskyFirst(strays, hasRisk).map((stray) => {
    const { candidate, tie, reason, risk } = stray;
    return {
      ...candidate.ref,
      tie,
      reason,
      by: candidate.by,
      at: candidate.at,
      risk: risk && { ...risk, reason: redactor.text(risk.reason) },
      heal: redactor.healing(prunings?.get(stray)),
    };
  });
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

import type { Stray } from '../engine/strays/strays.js';
import type { Redactor } from './redact.js';
import { type Healing, hasRisk, riskyFirst, type StrayReport } from './report.js';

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

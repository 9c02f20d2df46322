import type { Outside } from '../engine/outside/outside.js';
import type { Redactor } from './redact.js';
import { hasRisk, type OutsideReport, riskyFirst } from './report.js';

/** Call it before the release's other objects are masked: it teaches the redactor the hooks' Secrets. */
export function outsideReports({ findings, secrets }: Outside, redactor: Redactor): OutsideReport[] {
  for (const secret of secrets) redactor.learn(secret);
  for (const { ref, changes } of findings) redactor.learnFromChanges(ref, changes);
  const reports = findings.map(({ ref, origin, state, changes }) => ({
    ...ref,
    origin,
    state,
    changes: riskyFirst(changes, hasRisk).map((change) => redactor.change(ref, change)),
  }));
  return riskyFirst(reports, ({ changes }) => changes.some(hasRisk));
}

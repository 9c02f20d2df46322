import type { Outside } from '../engine/outside/outside.js';
import type { Redactor } from './redact.js';
import { hasRisk, type OutsideReport, riskyFirst } from './report.js';

/** Reports the CRDs and hook objects that are not as shipped, and teaches the redactor the hooks' Secrets. */
export function outsideReports({ findings, secrets }: Outside, redactor: Redactor): OutsideReport[] {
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

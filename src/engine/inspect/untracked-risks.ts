import { isServerDefault } from '../../drift/compare.js';
import type { Finding } from '../../drift/finding.js';
import { type Risk, riskOf } from '../../drift/risk/risk.js';
import type { Compared } from './inspection.js';

/**
 * Gives the risky additions to an object whose `managedFields` has been cleared. Every addition then looks like the
 * server's, and since an editor can clear it, these are reported all the same.
 */
export function untrackedRisks({ untracked, findings, declaration, live }: Compared): (Finding & { risk: Risk })[] {
  if (!untracked) return [];
  return findings.flatMap((finding) => {
    if (finding.verdict.kind !== 'server' || finding.type !== 'added' || isServerDefault(finding)) return [];
    const risk = riskOf(finding, declaration.body, live);
    return risk ? { ...finding, risk } : [];
  });
}

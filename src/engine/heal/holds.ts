import { dataLossOf } from '../../drift/data-loss.js';
import type { Finding } from '../../drift/finding.js';
import { describePath } from '../../manifest/field-path.js';
import { correctionOf } from '../inspect/dry-run.js';
import type { Compared } from '../inspect/inspection.js';

/** Those of `undone` whose correction has Kubernetes delete data, each with a sentence that says how. */
export function dataLosses(inspection: Compared, undone: readonly Finding[]): Map<Finding, string> {
  const target = correctionOf(inspection, undone);
  return new Map(
    undone.flatMap((finding) => {
      const loss = dataLossOf(finding, inspection.live, target);
      return loss ? [[finding, `Restoring ${describePath(finding.at.path)} ${loss}.`]] : [];
    }),
  );
}

/** Those of `undone` that wait for a person, each with the reason. */
export function heldForAPerson(inspection: Compared, undone: readonly Finding[]): Map<Finding, string> {
  const held = dataLosses(inspection, undone);
  for (const finding of undone) {
    const { verdict, at } = finding;
    if (verdict.kind === 'drift' && verdict.hold)
      held.set(finding, `${describePath(at.path)}: ${verdict.hold.replace(/\.?$/, '.')}`);
  }
  return held;
}

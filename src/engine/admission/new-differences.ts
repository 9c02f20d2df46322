import type { Finding } from '../../drift/finding.js';
import { digestOf } from '../../manifest/json-text.js';
import { groupBy } from '../../util/collections.js';

/** Leaves positions out, since taking one item from a list moves those after it. */
function signatureOf({ at, type, actual, expected }: Finding): string {
  const path = at.path.map((step) => (typeof step === 'string' ? step : (step.key ?? null)));
  return digestOf([path, type, actual ?? null, expected ?? null]);
}

/** The differences that a write brings. Old ones must not count against an unrelated edit, nor against one back. */
export function newDifferences(before: readonly Finding[], after: readonly Finding[]): Finding[] {
  if (before.length === 0) return [...after];
  const old = groupBy(before, signatureOf);
  return after.filter((finding) => !old.get(signatureOf(finding))?.pop());
}

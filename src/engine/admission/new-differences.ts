import { type Finding, fingerprintOf } from '../../drift/finding.js';
import { describePath } from '../../manifest/field-path.js';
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

/**
 * The differences that a write only amends, and that stay another client's: a field set inside an added container, or a
 * value written back in another spelling. It gives each one's fingerprint before the write, by the one after it.
 */
export function amendedDifferences(
  before: readonly Finding[],
  brought: readonly Finding[],
  manager: string | undefined,
): Map<string, string> {
  const others = brought.filter(({ by }) => manager !== undefined && by !== undefined && by !== manager);
  const old = new Map(others.length > 0 ? before.map((one) => [describePath(one.at.path), one]) : []);
  return new Map(
    others.flatMap((finding) => {
      const earlier = old.get(describePath(finding.at.path));
      return earlier && earlier.by === finding.by ? [[fingerprintOf(finding), fingerprintOf(earlier)]] : [];
    }),
  );
}

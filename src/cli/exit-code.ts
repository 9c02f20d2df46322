import type { Report } from '../index.js';

export const EXIT = { ok: 0, drift: 1, error: 2 } as const;

/** What `--fail-on` takes, with the count that each looks at. */
export const FAILING = { risk: 'risks', strays: 'strays', outside: 'outside' } as const;
export type Failing = (typeof FAILING)[keyof typeof FAILING];

/** Gives 2 if anything that was asked for could not be checked, and else 1 if it was found. */
export function diffExitCode(report: Report, alsoOn: readonly Failing[] = []): number {
  const asked = ['drift', ...alsoOn] as const;
  const isUnchecked = report.releases.some(({ unchecked }) => asked.some((check) => unchecked?.[check] !== undefined));
  return isUnchecked ? EXIT.error : findingsCode(report, alsoOn);
}

function findingsCode({ summary }: Report, alsoOn: readonly Failing[] = []): number {
  if (summary.errors > 0) return EXIT.error;
  return summary.changes > 0 || alsoOn.some((count) => summary[count] > 0) ? EXIT.drift : EXIT.ok;
}

/** A held release may have drift that is left, and so may an object whose ownership could not be handed back. */
export function healExitCode(report: Report): number {
  const failed = report.releases.some(({ objects }) => objects.some(({ heal }) => heal?.result === 'failed'));
  const unpruned = report.releases.some(({ strays = [] }) =>
    strays.some(({ heal }) => heal && !['healed', 'unneeded'].includes(heal.result)),
  );
  return Math.max(findingsCode(report), failed || unpruned || report.summary.heldReleases > 0 ? EXIT.drift : EXIT.ok);
}

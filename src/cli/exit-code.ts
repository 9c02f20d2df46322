import type { Report } from '../index.js';

export const EXIT = { ok: 0, drift: 1, error: 2 } as const;

export function diffExitCode({ summary }: Report): number {
  if (summary.errors > 0) return EXIT.error;
  return summary.changes > 0 ? EXIT.drift : EXIT.ok;
}

/** A held release may have drift that is left, and so may an object whose ownership could not be handed back. */
export function healExitCode(report: Report): number {
  const failed = report.releases.some(({ objects }) => objects.some(({ heal }) => heal?.result === 'failed'));
  return Math.max(diffExitCode(report), failed || report.summary.heldReleases > 0 ? EXIT.drift : EXIT.ok);
}

import { type Report, renderHtml, renderJson, renderMarkdown, renderText } from '../index.js';
import { hasOpenRollout } from '../report/summary.js';
import { printMessage, usesColor } from './terminal.js';

export const FORMATS = ['text', 'json', 'markdown', 'html'] as const;
export const EXIT = { ok: 0, drift: 1, error: 2 } as const;

/** The values of `--fail-on`, each with the count of the summary that it checks. */
export const FAILING = { risk: 'risks', strays: 'strays', pods: 'pods', outside: 'outside' } as const;
export type Failing = (typeof FAILING)[keyof typeof FAILING];

export interface OutputFlags {
  readonly output: (typeof FORMATS)[number];
  readonly verbose?: boolean;
}

/** Renders a report in the format that the flags ask for. `contexts` are the kubeconfig contexts that were checked. */
export function render(report: Report, flags: OutputFlags, contexts: readonly string[], outcomesOnly = false): string {
  const renderer = { text: renderText, json: renderJson, markdown: renderMarkdown, html: renderHtml }[flags.output];
  return renderer(report, { verbose: flags.verbose, outcomesOnly, color: usesColor(), contexts, at: Date.now() });
}

/** Writes each warning to standard error. */
export function printWarnings(warnings: readonly string[]): void {
  for (const warning of warnings) printMessage(`warning: ${warning}`);
}

/** Gives 2 if anything that was asked for could not be checked, and else 1 if it was found. */
export function diffExitCode(report: Report, alsoOn: readonly Failing[] = []): number {
  const asked = ['drift', ...alsoOn] as const;
  const isUnchecked = report.releases.some(({ unchecked }) => asked.some((check) => unchecked?.[check] !== undefined));
  return isUnchecked ? EXIT.error : findingsCode(report, alsoOn);
}

function findingsCode({ summary }: Report, alsoOn: readonly Failing[] = []): number {
  if (summary.errors > 0) return EXIT.error;
  return summary.changes > 0 || summary.notAsDeclared || alsoOn.some((count) => summary[count] > 0)
    ? EXIT.drift
    : EXIT.ok;
}

/** Gives 1 if drift may be left. That includes a held release, and a field that could not be handed back to Helm. */
export function healExitCode(report: Report): number {
  const failed = report.releases.some(({ objects }) =>
    objects.some(({ heal }) => heal?.result === 'failed' || hasOpenRollout(heal)),
  );
  const isLeft = report.releases.some(({ strays = [], pods = [] }) =>
    [...strays, ...pods].some(({ heal }) => heal && !['healed', 'unneeded'].includes(heal.result)),
  );
  return Math.max(findingsCode(report), failed || isLeft || report.summary.heldReleases > 0 ? EXIT.drift : EXIT.ok);
}

import { type Command, Option } from 'commander';
import { type Report, renderHtml, renderJson, renderMarkdown, renderText } from '../index.js';
import { tell, usesColor } from './terminal.js';

const FORMATS = ['text', 'json', 'markdown', 'html'] as const;

export interface OutputFlags {
  readonly output: (typeof FORMATS)[number];
  readonly verbose?: boolean;
}

export function withOutputFlags(command: Command, verbose = 'list each note and exemption with its reason'): Command {
  return command
    .addOption(new Option('-o, --output <format>', 'the format of the report').choices(FORMATS).default('text'))
    .option('-v, --verbose', verbose);
}

/** `context` is the one in use. A report on several has a list. */
export function render(
  report: Report,
  { output, verbose, context = [] }: OutputFlags & { readonly context?: string | readonly string[] },
  outcomesOnly = false,
): string {
  if (output === 'json') return renderJson(report);
  if (output === 'html') return renderHtml(report, { verbose, contexts: [context].flat(), at: Date.now() });
  return output === 'markdown'
    ? renderMarkdown(report, { verbose })
    : renderText(report, { verbose, outcomesOnly, color: usesColor() });
}

export function tellWarnings(warnings: readonly string[]): void {
  for (const warning of warnings) tell(`warning: ${warning}`);
}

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

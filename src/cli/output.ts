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

import { Command, Option } from 'commander';
import { type Choices, type HealPlan, InputError, renderText } from '../index.js';
import { count } from '../report/plain-text.js';
import {
  duration,
  type ScopeFlags,
  scopeOf,
  usingCluster,
  type WriteFlags,
  withChoiceFlags,
  withScopeFlags,
  withWriteFlags,
} from './options.js';
import { EXIT, healExitCode, type OutputFlags, render, tellWarnings, withOutputFlags } from './output.js';
import { confirm, finishingWrites, print, tell, usesColor, withProgress } from './terminal.js';

interface HealFlags extends ScopeFlags, OutputFlags, WriteFlags, Choices {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly interactive?: boolean;
  readonly for?: number;
  readonly reason?: string;
  readonly recreate?: boolean;
  readonly prune?: boolean;
}

export function healCommand(): Command {
  const command = new Command('heal')
    .description('put the cluster back to what its Helm releases say')
    .argument('[release...]', 'the releases to heal (default: all in the namespace)');
  return withWriteFlags(withOutputFlags(withChoiceFlags(withScopeFlags(command))))
    .option('--dry-run', 'show the plan and change nothing')
    .option('-y, --yes', 'do not ask')
    .addOption(
      new Option('-i, --interactive', 'ask about each change: heal, skip, keep or pause').conflicts([
        'yes',
        'dryRun',
        'output',
        'prune',
      ]),
    )
    .option('--for <duration>', 'with --interactive: how long a pause lasts (default: 1h)', duration)
    .option('--reason <text>', 'with --interactive: shown wherever a pause is')
    .option(
      '--recreate',
      'also create missing Jobs, Pods, claims, volumes and namespaces, and replace objects that cannot be updated',
    )
    .option('--prune', 'also delete strays, after saving them for undo')
    .action(async (releases: string[], flags: HealFlags) => {
      if (!flags.interactive && (flags.for ?? flags.reason) !== undefined)
        throw new InputError('--for and --reason need --interactive.');
      const options = { ...flags, ...(await scopeOf(flags)), releases };
      process.exitCode = await usingCluster(flags, async (keelson) => {
        const plan = await withProgress((onProgress) => keelson.planHeal({ ...options, onProgress }));
        tellWarnings(plan.report.warnings);
        if (flags.interactive && plan.report.summary.changes > 0)
          return (await import('./heal-interactively.js')).healInteractively(keelson, plan, options);
        return carryOut(plan, keelson.context, { ...flags, context: keelson.context });
      });
    });
}

async function carryOut(plan: HealPlan, context: string, flags: HealFlags): Promise<number> {
  const mayWrite = flags.yes || process.stdin.isTTY;
  if (flags.dryRun || (plan.writes === 0 && !mayWrite)) {
    print(render(plan.report, flags));
    if (flags.dryRun && plan.writes > 0) tell('Nothing was changed: this was a dry run.');
    return healExitCode(plan.report);
  }
  const showsPlan = plan.writes > 0 && flags.output === 'text';
  if (showsPlan) print(`${render(plan.report, flags)}\n`);
  if (plan.writes > 0 && !flags.yes) {
    // Standard output is kept for the one report in the chosen format.
    if (!showsPlan)
      process.stderr.write(
        `${renderText(plan.report, { verbose: flags.verbose, color: usesColor(process.stderr) })}\n`,
      );
    if (!(await confirm(`Write to ${count(plan.writes, 'object')} in the context ${context}?`))) {
      tell('Nothing was changed.');
      if (!showsPlan) print(render(plan.report, flags));
      return Math.max(EXIT.drift, healExitCode(plan.report));
    }
  }
  const { result: report, exitCode } = await finishingWrites((stop) => plan.apply({ stop }));
  tellWarnings(report.warnings.slice(plan.report.warnings.length));
  print(render(report, flags, showsPlan));
  return exitCode ?? healExitCode(report);
}

import { type Command, Option } from 'commander';
import { describeRef, objectKey } from '../common/object.js';
import {
  type Choices,
  type EvictionProgress,
  type HealOptions,
  type HealPlan,
  InputError,
  type RolloutProgress,
  renderText,
} from '../index.js';
import { count } from '../report/plain-text.js';
import { ClusterCommand, duration, usingCluster, type WriteFlags, withPolicies } from './options.js';
import { EXIT, healExitCode, type OutputFlags, printWarnings, render } from './output.js';
import { confirm, finishingWrites, print, printMessage, usesColor, withProgress } from './terminal.js';

interface HealFlags
  extends OutputFlags,
    WriteFlags,
    Choices,
    Pick<HealOptions, 'recreate' | 'prune' | 'wait' | 'restart'> {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly interactive?: boolean;
  readonly for?: number;
  readonly reason?: string;
  readonly timeout?: number;
}

/** Defines `keelson heal`. */
export function healCommand(): Command {
  const interactive = new Option('-i, --interactive', 'ask about each change: heal, skip, keep or pause');
  return new ClusterCommand('heal')
    .description('put the cluster back to what its Helm releases say')
    .argument('[release...]', 'the releases to heal (default: all in the namespace)')
    .scopeFlags()
    .choiceFlags()
    .outputFlags()
    .writeFlags()
    .option('--dry-run', 'show the plan and change nothing')
    .option('-y, --yes', 'do not ask')
    .addOption(interactive.conflicts(['yes', 'dryRun', 'output', 'prune', 'restart']))
    .option('--for <duration>', 'with --interactive: how long a pause lasts (default: 1h)', duration)
    .option('--reason <text>', 'with --interactive: shown wherever a pause is')
    .option(
      '--recreate',
      'also create missing Jobs, Pods, claims, volumes and namespaces, and replace objects that cannot be updated',
    )
    .option('--prune', 'also delete strays, after saving them for undo')
    .option('--wait', 'follow the rollouts, and take a heal back if it makes healthy pods fail')
    .option('--restart', 'also evict edited, debugged, stale and stuck pods, one at a time')
    .option(
      '--timeout <duration>',
      'with --wait or --restart: how long to wait for a rollout or a pod (default: 5m)',
      duration,
    )
    .action(heal);
}

async function heal(releases: string[], flags: HealFlags): Promise<void> {
  if (!flags.interactive && (flags.for ?? flags.reason) !== undefined)
    throw new InputError('--for and --reason need --interactive.');
  if (flags.timeout !== undefined && !flags.wait && !flags.restart)
    throw new InputError('--timeout needs --wait or --restart.');
  const options = await withPolicies({
    ...flags,
    releases: releases.length > 0 ? releases : undefined,
    timeoutMs: flags.timeout,
    onRollout: rolloutPrinter(),
    onEviction: evictionPrinter(),
  });
  process.exitCode = await usingCluster(flags, async (keelson) => {
    const plan = await withProgress((onProgress) => keelson.planHeal({ ...options, onProgress }));
    printWarnings(plan.report.warnings);
    if (flags.interactive && plan.report.summary.changes > 0)
      return (await import('./heal-interactively.js')).healInteractively(keelson, plan, options);
    return confirmAndApply(plan, keelson.context, flags);
  });
}

async function confirmAndApply(plan: HealPlan, context: string, flags: HealFlags): Promise<number> {
  const renderPlan = (): string => render(plan.report, flags, [context]);
  const mayWrite = flags.yes || process.stdin.isTTY;
  if (flags.dryRun || (plan.writes === 0 && !mayWrite)) {
    print(renderPlan());
    if (flags.dryRun && plan.writes > 0) printMessage('Nothing was changed: this was a dry run.');
    return healExitCode(plan.report);
  }
  const showsPlan = plan.writes > 0 && flags.output === 'text';
  if (showsPlan) print(`${renderPlan()}\n`);
  if (plan.writes > 0 && !flags.yes) {
    // Standard output is kept for the one report in the chosen format.
    if (!showsPlan)
      process.stderr.write(
        `${renderText(plan.report, { verbose: flags.verbose, color: usesColor(process.stderr) })}\n`,
      );
    if (!(await confirm(`Write to ${count(plan.writes, 'object')} in the context ${context}?`))) {
      printMessage('Nothing was changed.');
      if (!showsPlan) print(renderPlan());
      return Math.max(EXIT.drift, healExitCode(plan.report));
    }
  }
  const { result: report, exitCode } = await finishingWrites((stop) => plan.apply({ stop }));
  printWarnings(report.warnings.slice(plan.report.warnings.length));
  print(render(report, flags, [context], showsPlan));
  return exitCode ?? healExitCode(report);
}

/** Returns a function that prints what a restart waits for, whenever that has changed. */
function evictionPrinter(): (progress: EvictionProgress) => void {
  let printed: string | undefined;
  return ({ pod, evicted, waitReason }) => {
    const line = `${describeRef(pod)}: ${evicted ? 'evicted' : 'not evicted yet'}; waiting, since ${waitReason}`;
    if (line !== printed) printMessage(line);
    printed = line;
  };
}

/** Returns a function that prints the progress of a rollout whenever it has changed. */
function rolloutPrinter(): (progress: RolloutProgress) => void {
  const printed = new Map<string, string>();
  return ({ object, wanted, updated, available }) => {
    const line = `${describeRef(object)}: ${updated} of ${count(wanted, 'pod')} updated, ${available} available`;
    if (printed.get(objectKey(object)) !== line) printMessage(line);
    printed.set(objectKey(object), line);
  };
}

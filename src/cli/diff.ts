import { type Command, InvalidArgumentError } from 'commander';
import { type Choices, diffFleet } from '../index.js';
import { accessOf, ClusterCommand, commaSeparated, type ScopeFlags, usingCluster, withPolicies } from './options.js';
import { diffExitCode, FAILING, type Failing, type OutputFlags, printWarnings, render } from './output.js';
import { print, withProgress } from './terminal.js';

interface DiffFlags extends Omit<ScopeFlags, 'context'>, OutputFlags, Choices {
  readonly context?: string | string[];
  readonly failOn?: Failing[];
}

function findingNames(text: string, earlier: Failing[] = []): Failing[] {
  const named = commaSeparated(text);
  const known = Object.entries(FAILING).filter(([name]) => named.includes(name));
  if (named.length === 0 || known.length < new Set(named).size)
    throw new InvalidArgumentError(`Write any of ${Object.keys(FAILING).join(', ')}, with commas between them.`);
  return [...earlier, ...known.map(([, count]) => count)];
}

/** Defines `keelson diff`. */
export function diffCommand(): Command {
  return new ClusterCommand('diff')
    .description('show how the cluster differs from its Helm releases')
    .argument('[release...]', 'the releases to check (default: all in the namespace)')
    .option('--fail-on <findings>', `also exit with 1 for any of ${Object.keys(FAILING).join(',')}`, findingNames)
    .scopeFlags()
    .makeRepeatable('--context <name>', 'the kubeconfig context to use; repeat it for one report on several clusters')
    .choiceFlags()
    .outputFlags()
    .action(diff);
}

async function diff(releases: string[], { context = [], ...flags }: DiffFlags): Promise<void> {
  const contexts = [context].flat();
  const options = await withPolicies({ ...flags, releases });
  const { report, used } = await withProgress(async (onProgress) =>
    contexts.length > 1
      ? { report: await diffFleet(contexts, accessOf(flags), { ...options, onProgress }), used: contexts }
      : usingCluster({ ...flags, context: contexts[0] }, async (keelson) => ({
          report: await keelson.diff({ ...options, onProgress }),
          used: [keelson.context],
        })),
  );
  printWarnings(report.warnings);
  print(render(report, flags, used));
  process.exitCode = diffExitCode(report, flags.failOn);
}

import { type Command, InvalidArgumentError } from 'commander';
import { type Choices, diffFleet, InputError } from '../index.js';
import { type DeclarationFlags, declarationsOf, withDeclarationFlags } from './declarations.js';
import { helmUnderHelm } from './helm-plugin.js';
import { accessOf, ClusterCommand, commaSeparated, type ScopeFlags, usingCluster, withPolicies } from './options.js';
import { diffExitCode, FAILING, type Failing, type OutputFlags, printWarnings, render } from './output.js';
import { interruptSignal, print, withProgress } from './terminal.js';

interface DiffFlags extends Omit<ScopeFlags, 'context'>, OutputFlags, Choices, DeclarationFlags {
  readonly helm?: string;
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
  return withDeclarationFlags(new ClusterCommand('diff'))
    .description('show how the cluster differs from its Helm releases')
    .argument('[release...]', 'the releases to check (default: all in the namespace, or all that are declared)')
    .option('--fail-on <findings>', `also exit with 1 for any of ${Object.keys(FAILING).join(',')}`, findingNames)
    .scopeFlags()
    .makeRepeatable('--context <name>', 'the kubeconfig context to use; repeat it for one report on several clusters')
    .option('--helm <program>', "with --helmfile: the helm that it runs (default: the helmfile's, or helm)")
    .choiceFlags()
    .outputFlags()
    .action(diff);
}

async function diff(releases: string[], { context = [], ...flags }: DiffFlags): Promise<void> {
  const contexts = [context].flat();
  const declarations = declarationsOf(flags);
  if (flags.helm !== undefined && !flags.helmfile) throw new InputError('--helm needs --helmfile.');
  // helmfile is ended and its files removed before the process exits.
  const signal = declarations && interruptSignal();
  const helm = flags.helm ?? helmUnderHelm(process.env);
  const options = await withPolicies({ ...flags, releases, declarations, helm, signal });
  try {
    const { report, used } = await withProgress(async (onProgress) =>
      contexts.length > 1
        ? {
            report: await diffFleet(contexts, { ...accessOf(flags), signal }, { ...options, onProgress }),
            used: contexts,
          }
        : usingCluster({ ...flags, context: contexts[0], signal }, async (keelson) => ({
            report: await keelson.diff({ ...options, onProgress }),
            used: [keelson.context],
          })),
    );
    printWarnings(report.warnings);
    print(render(report, flags, used));
    process.exitCode = diffExitCode(report, flags.failOn);
  } catch (error) {
    if (!signal?.aborted) throw error;
    process.exit(signal.reason);
  }
}

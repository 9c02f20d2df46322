import type { Command } from 'commander';
import { type Choices, InputError, type KeepValuesOptions, type Kept } from '../index.js';
import { type DeclarationFlags, declarationsOf, withDeclarationFlags } from './declarations.js';
import { helmUnderHelm } from './helm-plugin.js';
import { ClusterCommand, type ScopeFlags, usingCluster, withPolicies } from './options.js';
import { EXIT, printWarnings } from './output.js';
import { interruptSignal, print, printMessage, withProgress } from './terminal.js';

interface KeepFlags
  extends Omit<ScopeFlags, 'as'>,
    Choices,
    DeclarationFlags,
    Pick<KeepValuesOptions, 'chart' | 'helm' | 'write'> {
  readonly as?: string[];
}

const FORMS = ['values', 'ignore', 'patch'] as const;

/** Defines `keelson keep`. */
export function keepCommand(): Command {
  // Here `--as` also names the form, so it may be given twice.
  const help =
    'values (for Helm), ignore (a DriftPolicy) or patch (for postRenderers); give it again for a user to impersonate';
  return withDeclarationFlags(new ClusterCommand('keep'))
    .description('turn a good manual change into something to commit')
    .argument('<release>', 'the release whose changes to keep')
    .accessFlags()
    .makeRepeatable('--as <form>', help, FORMS)
    .policyFlag()
    .choiceFlags()
    .option('--chart <folder or chart>', "with --as values: the chart (default: the stored one, or the owner's source)")
    .option('--write <file>', 'with --as values: merge them into this values file, HelmRelease or Release')
    .option('--helm <program>', 'with --as values: the helm program, 3 or 4 (default: helm)')
    .action(keep);
}

async function keep(release: string, { as = [], chart, helm, write, ...flags }: KeepFlags): Promise<void> {
  const [form, second] = FORMS.filter((one) => as.includes(one));
  if (!form || second)
    throw new InputError(
      'Say what to print: either --as ignore for a DriftPolicy, or --as patch for a kustomize patch, or --as values for Helm values.',
    );
  if (form !== 'values' && (chart ?? helm ?? write) !== undefined)
    throw new InputError('--chart, --write and --helm need --as values.');
  if (write === '' || write === '-') throw new InputError('--write needs a file. Without it, the values are printed.');
  const options = await withPolicies({ ...flags, release, declarations: declarationsOf(flags) });
  const access = { ...flags, as: as.findLast((value) => value !== form) };
  if (form !== 'values') {
    const kept = await usingCluster(access, (keelson) => keelson.keep({ ...options, as: form }));
    print(kept.text);
    return conclude(release, flags, kept);
  }

  // helm is ended and the copy of the chart removed before the process exits.
  const signal = interruptSignal();
  const request = { ...options, as: form, chart, helm: helm ?? helmUnderHelm(process.env), write, signal };
  try {
    const kept = await usingCluster({ ...access, signal }, (keelson) =>
      withProgress((_, onStep) => {
        const onProgress = (done: number, total: number): void =>
          onStep(`Looking for values: change ${done + 1} of ${total}`);
        return keelson.keep({ ...request, onProgress });
      }),
    );
    print(kept.text);
    printWarnings(kept.warnings);
    if (kept.written) printMessage(`Wrote ${write}.`);
    else if (write !== undefined && kept.text !== '') printMessage(`${write} has these values already.`);
    conclude(release, flags, kept);
  } catch (error) {
    if (!signal.aborted) throw error;
    process.exitCode = signal.reason;
  }
}

function conclude(release: string, flags: KeepFlags, { text, omitted }: Kept): void {
  const { only = [], except = [], namespace } = flags;
  printWarnings(omitted);
  const scope = only.length + except.length > 0 ? ' in what was chosen' : '';
  const advice = declarationsOf(flags)
    ? 'What Helm was given by hand is no drift; "keelson diff" with the same declaration lists that.'
    : `If the change has been healed, "keelson undo ${release}${namespace ? ` -n ${namespace}` : ''}" brings it back.`;
  if (text === '' && omitted.length === 0) printMessage(`There is no drift to keep${scope}. ${advice}`);
  process.exitCode = text === '' || omitted.length > 0 ? EXIT.drift : EXIT.ok;
}

import { Command } from 'commander';
import {
  type Choices,
  type ConnectOptions,
  InputError,
  type Keelson,
  type KeepValuesOptions,
  type Kept,
  loadPolicies,
} from '../index.js';
import { helmUnderHelm } from './helm-plugin.js';
import {
  type AccessFlags,
  accessOf,
  makeRepeatable,
  usingCluster,
  withAccessFlags,
  withChoiceFlags,
  withPolicyFlag,
} from './options.js';
import { EXIT, printWarnings } from './output.js';
import { interruptSignal, print, printMessage, withProgress } from './terminal.js';

interface KeepFlags extends Omit<AccessFlags, 'as'>, Choices, Pick<KeepValuesOptions, 'chart' | 'helm' | 'write'> {
  readonly as?: string[];
  readonly policy?: string[];
}

type Request = Omit<Parameters<Keelson['keep']>[0], 'as'>;

const FORMS = ['values', 'ignore', 'patch'] as const;

/** Defines `keelson keep`. */
export function keepCommand(): Command {
  const command = new Command('keep').description('turn a good manual change into something to commit');
  withChoiceFlags(withPolicyFlag(withAccessFlags(command)))
    .argument('<release>')
    .option('--chart <folder or chart>', "with --as values: the chart (default: the stored one, or the owner's source)")
    .option('--write <file>', 'with --as values: merge them into this values file, HelmRelease or Release')
    .option('--helm <program>', 'with --as values: the helm program, 3 or 4 (default: helm)')
    .action(keep);
  // Here `--as` also names the form, so it may be given twice.
  const help =
    'values (for Helm), ignore (a DriftPolicy) or patch (for postRenderers); give it again for a user to impersonate';
  return makeRepeatable(command, '--as <form>', help, FORMS);
}

async function keep(
  release: string,
  { as = [], policy = [], only, except, chart, helm, write, ...flags }: KeepFlags,
): Promise<void> {
  const [form, second] = FORMS.filter((one) => as.includes(one));
  if (!form || second)
    throw new InputError(
      'Say what to print: either --as ignore for a DriftPolicy, or --as patch for a kustomize patch, or --as values for Helm values.',
    );
  if (form !== 'values' && (chart ?? helm ?? write) !== undefined)
    throw new InputError('--chart, --write and --helm need --as values.');
  if (write === '' || write === '-') throw new InputError('--write needs a file. Without it, the values are printed.');
  const request = { release, namespace: flags.namespace, only, except, policies: await loadPolicies(policy) };
  const access = accessOf({ ...flags, as: as.findLast((value) => value !== form) });
  if (form === 'values')
    return keepValues({ ...request, chart, helm: helm ?? helmUnderHelm(process.env), write }, access);
  const kept = await usingCluster(access, (keelson) => keelson.keep({ ...request, as: form }));
  print(kept.text);
  conclude(request, kept);
}

async function keepValues(request: Request & KeepValuesOptions, access: ConnectOptions): Promise<void> {
  // helm is ended and the copy of the chart removed before the process exits.
  const signal = interruptSignal();
  try {
    const kept = await usingCluster({ ...access, signal }, (keelson) =>
      withProgress((_, onStep) => {
        const onProgress = (done: number, total: number): void =>
          onStep(`Looking for values: change ${done + 1} of ${total}`);
        return keelson.keep({ ...request, as: 'values', signal, onProgress });
      }),
    );
    print(kept.text);
    printWarnings(kept.warnings);
    if (kept.written) printMessage(`Wrote ${request.write}.`);
    else if (request.write !== undefined && kept.text !== '')
      printMessage(`${request.write} has these values already.`);
    conclude(request, kept);
  } catch (error) {
    if (!signal.aborted) throw error;
    process.exitCode = signal.reason;
  }
}

function conclude({ release, only = [], except = [] }: Request, { text, omitted }: Kept): void {
  printWarnings(omitted);
  const scope = only.length + except.length > 0 ? ' in what was chosen' : '';
  if (text === '' && omitted.length === 0)
    printMessage(
      `There is no drift to keep${scope}. If the change has been healed, "keelson undo ${release}" brings it back.`,
    );
  process.exitCode = text === '' || omitted.length > 0 ? EXIT.drift : EXIT.ok;
}

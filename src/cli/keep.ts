import { constants } from 'node:os';
import { Command } from 'commander';
import { type Choices, connect, InputError, type Kept, loadPolicies, type Policy } from '../index.js';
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
import { EXIT } from './output.js';
import { print, tell, withProgress } from './terminal.js';

interface ValuesFlags {
  readonly chart?: string;
  readonly helm?: string;
  readonly write?: string;
}

interface KeepFlags extends Omit<AccessFlags, 'as'>, Choices, ValuesFlags {
  readonly as?: string[];
  readonly policy?: string[];
}

interface Request extends Choices {
  readonly release: string;
  readonly namespace?: string;
  readonly policies: readonly Policy[];
}

const FORMS = ['values', 'ignore', 'patch'] as const;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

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
  const access = { ...flags, as: as.findLast((value) => value !== form) };
  if (form === 'values') return keepValues(request, access, { chart, helm: helm ?? helmUnderHelm(process.env), write });
  const kept = await usingCluster(access, (keelson) => keelson.keep({ ...request, as: form }));
  print(kept.text);
  conclude(request, kept);
}

async function keepValues(request: Request, access: AccessFlags, flags: ValuesFlags): Promise<void> {
  const stop = new AbortController();
  const { signal } = stop;
  // helm is ended and the copy of the chart removed before the process goes.
  for (const name of SIGNALS) process.once(name, () => stop.abort(128 + constants.signals[name]));
  try {
    const keelson = await connect({ ...accessOf(access), signal });
    const kept = await withProgress((_, onStep) =>
      keelson.keep({
        ...request,
        ...flags,
        as: 'values',
        signal,
        onProgress: (done, total) => onStep(`Looking for values: change ${done + 1} of ${total}`),
      }),
    ).finally(() => keelson.close());
    print(kept.text);
    for (const warning of kept.warnings) tell(`warning: ${warning}`);
    if (kept.written) tell(`Wrote ${flags.write}.`);
    else if (flags.write !== undefined && kept.text !== '') tell(`${flags.write} has these values already.`);
    conclude(request, kept);
  } catch (error) {
    if (!signal.aborted) throw error;
    process.exitCode = signal.reason;
  }
}

function conclude({ release, only = [], except = [] }: Request, { text, omitted }: Kept): void {
  for (const reason of omitted) tell(`warning: ${reason}`);
  const scope = only.length + except.length > 0 ? ' in what was chosen' : '';
  if (text === '' && omitted.length === 0)
    tell(`There is no drift to keep${scope}. If the change has been healed, "keelson undo ${release}" brings it back.`);
  process.exitCode = text === '' || omitted.length > 0 ? EXIT.drift : EXIT.ok;
}

import { Command } from 'commander';
import { KeelsonError, loadPolicies } from '../index.js';
import { EXIT } from './exit-code.js';
import { type AccessFlags, makeRepeatable, usingCluster, withAccessFlags, withPolicyFlag } from './options.js';
import { print, tell } from './terminal.js';

interface KeepFlags extends Omit<AccessFlags, 'as'> {
  readonly as?: string[];
  readonly policy?: string[];
}

const FORMS = ['ignore', 'patch'] as const;

export function keepCommand(): Command {
  const command = new Command('keep').description('turn a good manual change into something to commit');
  withPolicyFlag(withAccessFlags(command)).argument('<release>').action(keep);
  // Here `--as` also names the form, so it may be given twice.
  const help = 'ignore (a DriftPolicy) or patch (for postRenderers); give it again for a user to impersonate';
  return makeRepeatable(command, '--as <form>', help, FORMS);
}

async function keep(release: string, { as = [], policy = [], ...flags }: KeepFlags): Promise<void> {
  const [form, second] = FORMS.filter((one) => as.includes(one));
  if (!form || second)
    throw new KeelsonError(
      'Say what to print: either --as ignore for a DriftPolicy, or --as patch for a kustomize patch.',
    );
  const policies = await loadPolicies(policy);
  const access = { ...flags, as: as.findLast((value) => value !== form) };
  const { text, omitted } = await usingCluster(access, (keelson) =>
    keelson.keep({ release, namespace: flags.namespace, as: form, policies }),
  );
  print(text);
  for (const reason of omitted) tell(`warning: ${reason}`);
  if (text === '' && omitted.length === 0)
    tell(`There is no drift to keep. If the change has been healed, "keelson undo ${release}" brings it back.`);
  process.exitCode = text === '' || omitted.length > 0 ? EXIT.drift : EXIT.ok;
}

// The flags with which `diff`, `plan` and `keep` take helmfiles and Terraform plans.

import { type Command, Option } from 'commander';
import { DECLARATION_KINDS } from '../declared/index.js';
import { type Declaration, InputError } from '../index.js';
import { repeated } from './options.js';

export type DeclarationFlags = { readonly [Kind in Declaration['kind']]?: string[] } & {
  readonly environment?: string;
  readonly selector?: string[];
};

const KINDS = Object.keys(DECLARATION_KINDS).filter((kind): kind is Declaration['kind'] => kind in DECLARATION_KINDS);

/** Adds a flag for each kind of declaration, and helmfile's own two. */
export function withDeclarationFlags<One extends Command>(command: One): One {
  for (const [kind, { argument, help }] of Object.entries(DECLARATION_KINDS))
    command.addOption(new Option(`--${kind} <${argument}>`, `${help}; repeatable`).argParser(repeated));
  return command
    .option('--environment <name>', "with --helmfile: helmfile's environment")
    .option('--selector <labels>', 'with --helmfile: only the releases with these labels; repeatable', repeated);
}

/** Returns the declarations that the flags name, or undefined if they name none. */
export function declarationsOf(flags: DeclarationFlags): Declaration[] | undefined {
  const { environment, selector: selectors } = flags;
  if ((environment ?? selectors) !== undefined && !flags.helmfile)
    throw new InputError('--environment and --selector need --helmfile.');
  const declarations = KINDS.flatMap((kind) =>
    (flags[kind] ?? []).map((path) => ({ kind, path, ...(kind === 'helmfile' && { environment, selectors }) })),
  );
  return declarations.length > 0 ? declarations : undefined;
}

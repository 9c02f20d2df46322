import type { Argument, Command, Option } from 'commander';

export interface Candidate {
  readonly value: string;
  readonly description?: string;
}

export type Lookup = 'releases' | 'objects' | 'namespaces' | 'contexts';

/** What may stand at the cursor. */
export interface Plan {
  readonly source: readonly Candidate[] | Lookup | 'files';
  /** The `--flag=` that the word starts with, if any. */
  readonly prefix: string;
  /** The values of the flags typed so far, by long name. */
  readonly flags: ReadonlyMap<string, string>;
  readonly operands: readonly string[];
}

const LOOKUPS: Readonly<Record<string, Lookup>> = { '--namespace': 'namespaces', '--context': 'contexts' };

function choicesOf({ argChoices = [] }: Option | Argument): Candidate[] {
  return argChoices.map((value) => ({ value }));
}

function valuesOf(option: Option | undefined): Plan['source'] {
  if (!option) return [];
  if (/<(file|folder|program)\b/.test(option.flags)) return 'files';
  if (option.flags.includes('<kind/name')) return 'objects';
  return LOOKUPS[option.long ?? ''] ?? choicesOf(option);
}

function operandOf(command: Command, position: number): Plan['source'] {
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[position] ?? (last?.variadic ? last : undefined);
  if (!argument) return [];
  if (argument.name() === 'file' || argument.name() === 'chart') return 'files';
  if (argument.name() === 'kind/name') return 'objects';
  return argument.name() === 'release' ? 'releases' : choicesOf(argument);
}

/** Splits `--flag=value` and `-fvalue`. */
function readFlag(command: Command, word: string): { option?: Option; value?: string } {
  const [, name = word, value] = /^(--[^=]+)=(.*)$/.exec(word) ?? /^(-[^-])(.+)$/.exec(word) ?? [];
  return { option: command.options.find(({ long, short }) => name === long || name === short), value };
}

/** Reads the words before the cursor against the program itself, so that a new command or flag needs nothing here. */
export function planCompletion(program: Command, before: readonly string[], current: string): Plan {
  const flags = new Map<string, string>();
  const operands: string[] = [];
  let command = program;
  let awaited: Option | undefined;
  let flagsEnded = false;
  const note = (option: Option, value: string): void => {
    // A command may give --as another meaning than the user to impersonate.
    if (option.long !== '--as' || option.flags.endsWith('<user>')) flags.set(option.name(), value);
  };
  for (const word of before) {
    if (awaited) {
      note(awaited, word);
      awaited = undefined;
    } else if (word === '--') flagsEnded = true;
    else if (!flagsEnded && word.startsWith('-')) {
      const { option, value } = readFlag(command, word);
      if (option?.required && value === undefined) awaited = option;
      else if (option) note(option, value ?? '');
    } else {
      const next = operands.length === 0 && command.commands.find((one) => one.name() === word);
      if (next) command = next;
      else if (word !== 'help' || command !== program) operands.push(word);
    }
  }

  const plan = (source: Plan['source'], prefix = ''): Plan => ({ source, prefix, flags, operands });
  const help = command.createHelp();
  if (awaited) return plan(valuesOf(awaited));
  if (!flagsEnded && current.startsWith('-')) {
    const prefix = /^--[^=]+=/.exec(current)?.[0];
    if (prefix) return plan(valuesOf(readFlag(command, current).option), prefix);
    return plan(
      help
        .visibleOptions(command)
        .flatMap(({ long, short, description }) =>
          [long, short].flatMap((value) => (value ? { value, description } : [])),
        ),
    );
  }
  if (command.commands.length === 0) return plan(operandOf(command, operands.length));
  const commands = operands.length === 0 ? help.visibleCommands(command) : [];
  return plan(commands.map((one) => ({ value: one.name(), description: one.description() })));
}

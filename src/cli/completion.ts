import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { Argument, Command, type Option } from 'commander';
import type { Environment } from '../common/io/subprocess.js';
import { refOf } from '../common/object.js';
import { KubeClient } from '../kube/client.js';
import { loadConnection } from '../kube/config/kubeconfig.js';
import { parseKubeconfig } from '../kube/config/kubeconfig-file.js';
import { NAMESPACES } from '../kube/resource.js';
import { listCatalog } from '../release/catalog.js';
import { Cluster } from '../release/cluster.js';
import { loadRelease } from '../release/release.js';
import { choiceFor } from '../write/choose.js';
import { print } from './terminal.js';

interface Candidate {
  readonly value: string;
  readonly description?: string;
}

type Lookup = 'releases' | 'objects' | 'namespaces' | 'contexts';

/** What may be typed at the cursor. */
interface Completion {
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

function valuesOf(option: Option | undefined): Completion['source'] {
  if (!option) return [];
  if (/<(file|folder|program)\b/.test(option.flags)) return 'files';
  if (option.flags.includes('<kind/name')) return 'objects';
  return LOOKUPS[option.long ?? ''] ?? choicesOf(option);
}

function operandOf(command: Command, position: number): Completion['source'] {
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
function completionAt(program: Command, before: readonly string[], current: string): Completion {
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

  const completeFrom = (source: Completion['source'], prefix = ''): Completion => ({ source, prefix, flags, operands });
  const help = command.createHelp();
  if (awaited) return completeFrom(valuesOf(awaited));
  if (!flagsEnded && current.startsWith('-')) {
    const prefix = /^--[^=]+=/.exec(current)?.[0];
    if (prefix) return completeFrom(valuesOf(readFlag(command, current).option), prefix);
    const spellingsOf = ({ long, short, description }: Option): Candidate[] =>
      [long, short].flatMap((value) => (value ? { value, description } : []));
    return completeFrom(help.visibleOptions(command).flatMap(spellingsOf));
  }
  if (command.commands.length === 0) return completeFrom(operandOf(command, operands.length));
  const commands = operands.length === 0 ? help.visibleCommands(command) : [];
  return completeFrom(commands.map((one) => ({ value: one.name(), description: one.description() })));
}

const LOOKUP_TIMEOUT_MS = 3000;

function contextsIn(kubeconfig: string | undefined, env: Environment): string[] {
  const files = kubeconfig ? [kubeconfig] : (env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter);
  return files
    .filter((file) => existsSync(file))
    .flatMap((file) => [...parseKubeconfig(readFileSync(file), file).contexts.keys()]);
}

/** Finds names where the words typed so far point. Objects are those of the releases that are named. */
async function lookUp(lookup: Lookup, { flags, operands }: Completion, env: Environment): Promise<string[]> {
  // The shell hands over words as typed.
  const kubeconfig = flags.get('kubeconfig')?.replace(/^~(?=\/)/, () => homedir());
  if (lookup === 'contexts') return contextsIn(kubeconfig, env);
  const group = flags.get('as-group');
  const identity = { as: flags.get('as'), asGroups: group ? [group] : undefined };
  const connection = await loadConnection({ kubeconfig, context: flags.get('context'), ...identity, env });
  const client = new KubeClient(connection, { signal: AbortSignal.timeout(LOOKUP_TIMEOUT_MS) });
  try {
    if (lookup === 'namespaces')
      return (await client.list(NAMESPACES, { metadataOnly: true })).map((object) => refOf(object).name);
    const namespace = flags.has('all-namespaces') ? undefined : flags.get('namespace') || connection.namespace;
    const { releases } = await listCatalog(client, { namespace, names: [] });
    if (lookup === 'releases') return releases.map(({ name }) => name).filter((name) => !operands.includes(name));
    const named = releases.filter(({ name }) => operands.includes(name));
    const loaded = await Promise.all(named.map((stored) => loadRelease(new Cluster(client, Date.now), stored)));
    return loaded.flatMap(({ objects }) => objects.map(({ ref }) => choiceFor(ref)));
  } finally {
    await client.close();
  }
}

// Each script passes the words up to the cursor to `keelson __complete`. The answer is a line that says `files` or
// `words`, then one candidate a line with a tab before its description. It is only ever read as data.

// COMP_WORDS is cut at = and :, which flags and context names hold. bash replaces only the last piece, which is $2.
const BASH = `_keelson() {
  local line=\${COMP_LINE:0:COMP_POINT} kind value rest
  local -a words
  IFS=$' \\t' read -ra words <<<"$line"
  [[ $line == *[[:blank:]] ]] && words+=('')
  local word=\${words[\${#words[@]}-1]}
  local kept=\${word%"$2"}
  COMPREPLY=()
  {
    IFS= read -r kind
    while IFS=$'\\t' read -r value rest; do COMPREPLY+=("\${value#"$kept"}"); done
  } < <(command keelson __complete -- "\${words[@]:1}" </dev/null 2>/dev/null)
  [[ $kind == files ]] && compopt -o default 2>/dev/null
  return 0
}
complete -F _keelson keelson
`;

const ZSH = `#compdef keelson
_keelson() {
  local -a lines described
  local line
  lines=("\${(@f)$(command keelson __complete -- "\${(@)words[2,CURRENT-1]}" "$PREFIX" </dev/null 2>/dev/null)}")
  if [[ $lines[1] == files ]]; then
    compset -P '--[^=]#='
    _files
    return
  fi
  for line in "\${(@)lines[2,-1]}"; do described+=("\${\${line//:/\\\\:}/$'\\t'/:}"); done
  _describe keelson described
}
if [[ $funcstack[1] == _keelson ]]; then _keelson "$@"; else compdef _keelson keelson; fi
`;

const FISH = `function __keelson_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l lines (command keelson __complete -- $words "$current" </dev/null 2>/dev/null)
    if test "$lines[1]" = files
        set -l flag (string match -r -- '^--[^=]+=' "$current")
        for file in (__fish_complete_path (string replace -r -- '^--[^=]+=' '' "$current"))
            printf '%s%s\\n' "$flag" $file
        end
    else if set -q lines[2]
        printf '%s\\n' $lines[2..-1]
    end
end
complete -c keelson -f -a '(__keelson_complete)'
`;

const SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH } as const;

/** bash puts a candidate on the command line unquoted, so one that means something to a shell is never offered. */
const SHELL_SAFE = /^[\w@.:/+-][\w@.:/+=,-]*$/;

/** Adds `keelson completion`, and the hidden command that its scripts call. */
export function addCompletion(program: Command): void {
  const completion = new Command('completion')
    .description('print the script that completes keelson in a shell')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell]));
  const complete = new Command('__complete')
    .argument('[word...]')
    .action(async (words: string[]) => print(`${(await answer(program, words)).join('\n')}\n`));
  program.addCommand(completion.exitOverride()).addCommand(complete.exitOverride(), { hidden: true });
}

async function answer(program: Command, typed: readonly string[]): Promise<string[]> {
  const words = typed.map((word) => word.replace(/^(['"])(.*)\1$/, '$2'));
  const current = words.pop() ?? '';
  const completion = completionAt(program, words, current);
  const { source, prefix } = completion;
  if (source === 'files') return ['files'];
  let candidates: readonly Candidate[];
  if (typeof source === 'string') {
    // A prompt is no place for an error: the command itself will say what is wrong.
    const names = await lookUp(source, completion, process.env).catch((): string[] => []);
    candidates = [...new Set(names)].filter((name) => !name.startsWith('-')).map((value) => ({ value }));
  } else candidates = source;
  const lines = candidates
    .filter(({ value }) => SHELL_SAFE.test(value) && (prefix + value).startsWith(current))
    .map(({ value, description }) => prefix + value + (description ? `\t${description.replace(/\s+/g, ' ')}` : ''));
  return ['words', ...lines];
}

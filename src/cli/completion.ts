import { Argument, Command } from 'commander';
import { lookUp } from './completion-lookup.js';
import { type Candidate, planCompletion } from './completion-plan.js';
import { SCRIPTS } from './completion-scripts.js';
import { print } from './terminal.js';

/** bash puts a candidate on the command line unquoted, so one that means something to a shell is never offered. */
const INERT = /^[\w@.:/+-][\w@.:/+=,-]*$/;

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
  const plan = planCompletion(program, words, current);
  const { source, prefix } = plan;
  if (source === 'files') return ['files'];
  let candidates: readonly Candidate[];
  if (typeof source === 'string') {
    // A prompt is no place for an error: the command itself will say what is wrong.
    const names = await lookUp(source, plan, process.env).catch((): string[] => []);
    candidates = [...new Set(names)].filter((name) => !name.startsWith('-')).map((value) => ({ value }));
  } else candidates = source;
  const lines = candidates
    .filter(({ value }) => INERT.test(value) && (prefix + value).startsWith(current))
    .map(({ value, description }) => prefix + value + (description ? `\t${description.replace(/\s+/g, ' ')}` : ''));
  return ['words', ...lines];
}

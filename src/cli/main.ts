// This folder is the `keelson` command, and the only code that uses argv, stdout and exit codes. Each command has a
// file that declares its flags and calls the library (`src/index.ts`). This file lists the commands and prints errors.

import { Command, CommanderError } from 'commander';
import { describeFileProblem } from '../api/policy-files.js';
import { messageOf } from '../common/errors.js';
import { KeelsonError, PolicyError } from '../index.js';
import { checkCommand } from './check.js';
import { addCompletion } from './completion.js';
import { crdsCommand } from './crds.js';
import { diffCommand } from './diff.js';
import { healCommand } from './heal.js';
import { followHelm } from './helm-plugin.js';
import { historyCommand } from './history.js';
import { keepCommand } from './keep.js';
import { EXIT } from './output.js';
import { pauseCommand, resumeCommand } from './pause.js';
import { planCommand, withHelmSpelling } from './plan.js';
import { printMessage } from './terminal.js';
import { undoCommand } from './undo.js';
import { watchCommand } from './watch.js';

/** What Helm runs as its post-renderer when Keelson is a single executable. */
function relayCommand(): Command {
  return new Command('__relay')
    .argument('<socket>')
    .action(async () => (await import('../helm/relay-program.js')).runRelay());
}

/** Set by the build. */
declare const KEELSON_VERSION: string;
/** Returns an error's stack trace, with source files and lines. scripts/launcher.cjs passes it in. */
declare const KEELSON_TRACE: (error: unknown) => string;

const program = new Command('keelson')
  .description('Finds manual changes to Helm releases and undoes them exactly.')
  .version(KEELSON_VERSION)
  .addHelpText('after', '\nExit codes: 0 in sync or all healed, 1 drift found or left, 2 could not check or bad usage.')
  .exitOverride();
for (const command of [
  diffCommand(),
  healCommand(),
  watchCommand(),
  pauseCommand(),
  resumeCommand(),
  historyCommand(),
  undoCommand(),
  keepCommand(),
  planCommand(),
  checkCommand(),
  crdsCommand(),
])
  program.addCommand(command.exitOverride());
program.addCommand(relayCommand(), { hidden: true });
addCompletion(program);
followHelm(program, process.env);

// A reader such as `head` may close the pipe early. That must not stop a heal half way.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    process.exitCode = EXIT.error;
    if (stream === process.stdout) printMessage(`keelson: Could not write the output: ${error.message}.`);
  });
}

// kubectl also takes `-o=json`, where commander would make the sign part of the value.
const argv = process.argv.map((argument) => argument.replace(/^(-[no])=(?=.)/, '$1'));
const isPlan = argv[2] === 'plan';
// After `plan`, --version is the chart's.
program.enablePositionalOptions(isPlan);
program.parseAsync(isPlan ? withHelmSpelling(argv) : argv).catch((error: unknown) => {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.ok : EXIT.error;
  if (error instanceof PolicyError) for (const problem of error.problems) printMessage(describeFileProblem(problem));
  else if (error instanceof KeelsonError) printMessage(`keelson: ${error.message}`);
  else if (!(error instanceof CommanderError)) {
    printMessage(
      `keelson: unexpected failure: ${messageOf(error)}. Please report it, with the trace that KEELSON_DEBUG=1 prints.`,
    );
    if (!['', '0', 'false'].includes(process.env.KEELSON_DEBUG ?? '')) console.error(KEELSON_TRACE(error));
  }
});

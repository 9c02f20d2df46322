import { Command } from 'commander';
import { describeFileProblem } from '../api/policy-files.js';
import { expectedFailure } from '../common/errors.js';
import { checkFile, InputError } from '../index.js';
import { count, plain } from '../report/plain-text.js';
import { EXIT } from './output.js';
import { print, printMessage } from './terminal.js';

/** Defines `keelson check`. */
export function checkCommand(): Command {
  return new Command('check')
    .description('validate policies, HelmReleases, Releases, their sources and receivers without a cluster')
    .argument('<file...>', 'YAML or JSON files, folders of them, or - for standard input')
    .action(async (files: string[]) => {
      const valid: boolean[] = [];
      for (const file of files) valid.push(await check(file));
      process.exitCode = valid.every(Boolean) ? EXIT.ok : EXIT.error;
    });
}

async function check(file: string): Promise<boolean> {
  try {
    const { problems, warnings, checked, skipped } = await checkFile(file);
    if (problems.length === 0 && checked === 0)
      throw new InputError(`${file} holds nothing that Keelson reads, such as a DriftPolicy or a HelmRelease.`);
    for (const warning of warnings)
      printMessage(`warning: ${plain(describeFileProblem(warning))} Only a patch may leave it out.`);
    const others = skipped > 0 ? `, ${skipped} of other kinds not checked` : '';
    const lines =
      problems.length > 0 ? problems.map(describeFileProblem) : [`${file}: ok, ${count(checked, 'object')}${others}`];
    print(`${lines.map(plain).join('\n')}\n`);
    return problems.length === 0;
  } catch (error) {
    printMessage(`keelson: ${expectedFailure(error).message}`);
    return false;
  }
}

import { Command, Option } from 'commander';
import { renderHistory, renderJson } from '../index.js';
import { type AccessFlags, usingCluster, withAccessFlags } from './options.js';
import { print, usesColor } from './terminal.js';

export function historyCommand(): Command {
  return withAccessFlags(new Command('history').description('show what was healed, when, and whose change it was'))
    .argument('<release>')
    .addOption(new Option('-o, --output <format>').choices(['text', 'json']).default('text'))
    .action(async (release: string, flags: AccessFlags & { output: 'text' | 'json' }) => {
      const history = await usingCluster(flags, (keelson) => keelson.history({ release, namespace: flags.namespace }));
      print(flags.output === 'json' ? renderJson(history) : renderHistory(history, { color: usesColor() }));
    });
}

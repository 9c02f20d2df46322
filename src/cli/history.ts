import { Command, Option } from 'commander';
import { type CombinedHistory, type History, renderHistory, renderJson } from '../index.js';
import { EXIT } from './exit-code.js';
import { type AccessFlags, duration, usingCluster, withAccessFlags } from './options.js';
import { print, usesColor } from './terminal.js';

interface HistoryFlags extends AccessFlags {
  readonly allNamespaces?: boolean;
  readonly since?: number;
  readonly user?: string;
  readonly output: 'text' | 'json';
}

export function historyCommand(): Command {
  return withAccessFlags(new Command('history').description('show what was healed, paused and undone, and by whom'))
    .argument('[release]', 'the default is all in the namespace')
    .addOption(new Option('-A, --all-namespaces', 'releases in every namespace').conflicts('namespace'))
    .option('--since <duration>', 'only what happened within this time, such as 24h', duration)
    .option('--user <glob>', 'only the changes that this user made, and the commands that this user ran')
    .addOption(new Option('-o, --output <format>').choices(['text', 'json']).default('text'))
    .action(async (release: string | undefined, flags: HistoryFlags) => {
      const { namespace, allNamespaces, since: sinceMs, user } = flags;
      const history = await usingCluster<History | CombinedHistory>(flags, (keelson) =>
        release === undefined || allNamespaces
          ? keelson.combinedHistory({ releases: [release ?? []].flat(), namespace, allNamespaces, sinceMs, user })
          : keelson.history({ release, namespace, sinceMs, user }),
      );
      const filtered = sinceMs !== undefined || user !== undefined;
      print(flags.output === 'json' ? renderJson(history) : renderHistory(history, { color: usesColor(), filtered }));
      if ('errors' in history && history.errors.length > 0) process.exitCode = EXIT.error;
    });
}

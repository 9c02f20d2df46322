import { Command, Option } from 'commander';
import { type CombinedHistory, type History, renderHistory, renderJson } from '../index.js';
import {
  accessOf,
  duration,
  type ScopeFlags,
  scopeOf,
  usingCluster,
  withAccessFlags,
  withPolicyFlag,
} from './options.js';
import { EXIT } from './output.js';
import { print, usesColor } from './terminal.js';

interface HistoryFlags extends ScopeFlags {
  readonly since?: number;
  readonly user?: string;
  readonly output: 'text' | 'json';
}

/** Defines `keelson history`. */
export function historyCommand(): Command {
  const command = new Command('history').description('show what was healed, paused and undone, and by whom');
  return withPolicyFlag(withAccessFlags(command))
    .argument('[release]', 'the default is all in the namespace')
    .addOption(new Option('-A, --all-namespaces', 'releases in every namespace').conflicts('namespace'))
    .option('--since <duration>', 'only what happened within this time, such as 24h', duration)
    .option('--user <glob>', 'only the changes that this user made, and the commands that this user ran')
    .addOption(new Option('-o, --output <format>').choices(['text', 'json']).default('text'))
    .action(async (release: string | undefined, flags: HistoryFlags) => {
      const { since: sinceMs, user } = flags;
      const shared = { ...(await scopeOf(flags)), sinceMs, user };
      const history = await usingCluster<History | CombinedHistory>(accessOf(flags), (keelson) =>
        release === undefined || flags.allNamespaces
          ? keelson.combinedHistory({ ...shared, releases: [release ?? []].flat() })
          : keelson.history({ ...shared, release }),
      );
      const filtered = sinceMs !== undefined || user !== undefined;
      print(flags.output === 'json' ? renderJson(history) : renderHistory(history, { color: usesColor(), filtered }));
      if ('errors' in history && history.errors.length > 0) process.exitCode = EXIT.error;
    });
}

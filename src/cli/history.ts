import type { Command } from 'commander';
import { type CombinedHistory, type History, renderHistory, renderJson } from '../index.js';
import { ClusterCommand, duration, type ScopeFlags, usingCluster, withPolicies } from './options.js';
import { EXIT } from './output.js';
import { print, usesColor } from './terminal.js';

interface HistoryFlags extends ScopeFlags {
  readonly since?: number;
  readonly user?: string;
  readonly output: 'text' | 'json';
}

/** Defines `keelson history`. */
export function historyCommand(): Command {
  return new ClusterCommand('history')
    .description('show what was released, healed, paused and undone, and by whom')
    .argument('[release]', 'the default is all in the namespace')
    .accessFlags()
    .policyFlag()
    .allNamespacesFlag()
    .option('--since <duration>', 'only what happened within this time, such as 24h', duration)
    .option('--user <glob>', 'only the changes and revisions that this user made, and the commands that this user ran')
    .oneOf('-o, --output <format>', '', ['text', 'json'], 'text')
    .action(async (release: string | undefined, flags: HistoryFlags) => {
      const shared = await withPolicies({ ...flags, sinceMs: flags.since });
      const history = await usingCluster<History | CombinedHistory>(flags, (keelson) =>
        release === undefined || flags.allNamespaces
          ? keelson.combinedHistory({ ...shared, releases: [release ?? []].flat() })
          : keelson.history({ ...shared, release }),
      );
      const filtered = flags.since !== undefined || flags.user !== undefined;
      print(flags.output === 'json' ? renderJson(history) : renderHistory(history, { color: usesColor(), filtered }));
      if ('errors' in history && history.errors.length > 0) process.exitCode = EXIT.error;
    });
}

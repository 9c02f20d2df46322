import { type Command, InvalidArgumentError } from 'commander';
import { parseDuration } from '../common/units.js';
import {
  type CombinedHistory,
  type History,
  InputError,
  renderHistory,
  renderHistoryCsv,
  renderJson,
} from '../index.js';
import { plain } from '../report/plain-text.js';
import { ClusterCommand, repeated, type ScopeFlags, usingCluster, withPolicies } from './options.js';
import { EXIT, printWarnings } from './output.js';
import { print, printMessage, usesColor } from './terminal.js';

const DAY_MS = 86_400_000;
const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

interface HistoryFlags extends ScopeFlags {
  readonly since?: Date;
  readonly until?: Date;
  readonly user?: string;
  readonly auditLog?: string[];
  readonly output: 'text' | 'json' | 'csv';
}

/** Defines `keelson history`. */
export function historyCommand(): Command {
  return new ClusterCommand('history')
    .description('show what was released, healed, paused and undone, and by whom')
    .argument('[release]', 'the default is all in the namespace')
    .accessFlags()
    .policyFlag()
    .allNamespacesFlag()
    .option('--since <time>', 'only from this time on: so long ago, as in 24h or 1w, or a date', (text) =>
      timeOf(text, 0),
    )
    .option('--until <time>', 'only up to this time: so long ago, or the end of a date', (text) => timeOf(text, DAY_MS))
    .option('--user <glob>', 'only the changes and revisions that this user made, and the commands that this user ran')
    .option(
      '--audit-log <file>',
      'merge in a log of "watch --audit-log", or - for standard input; repeatable',
      repeated,
    )
    .oneOf('-o, --output <format>', 'the format of the history', ['text', 'json', 'csv'], 'text')
    .action(history);
}

async function history(release: string | undefined, flags: HistoryFlags): Promise<void> {
  const { since, until, user, auditLog: auditLogs, output } = flags;
  if (since && until && since >= until) throw new InputError('--since must be earlier than --until. Swap the two.');
  const shared = await withPolicies(flags);
  const found = await usingCluster<History | CombinedHistory>(flags, (keelson) =>
    release === undefined || flags.allNamespaces || auditLogs
      ? keelson.combinedHistory({ ...shared, auditLogs, releases: [release ?? []].flat() })
      : keelson.history({ ...shared, release }),
  );
  const { errors = [], warnings = [] } = 'errors' in found ? found : {};
  if (output === 'csv') {
    printWarnings(warnings);
    for (const error of errors) printMessage(`error: ${plain(error)}`);
    print(renderHistoryCsv(found));
  } else if (output === 'json') print(renderJson(found));
  else print(renderHistory(found, { color: usesColor(), filtered: (since ?? until ?? user) !== undefined }));
  if (errors.length > 0) process.exitCode = EXIT.error;
}

/** Reads a duration as so long ago, and a date as in UTC unless it has a zone. `dayMs` is added to one without a time. */
function timeOf(text: string, dayMs: number): Date {
  const ago = parseDuration(text.replace(/^(\d+)w/, (_, weeks) => `${weeks * 7}d`));
  if (ago) return new Date(Date.now() - ago);
  const [, day = '', clock, zone = 'Z'] = DATE.exec(text) ?? [];
  const time = Date.parse(`${day}T${clock ?? '00:00'}${zone}`);
  // JavaScript takes 30 February for a day in March.
  if (Number.isNaN(time) || !new Date(day).toISOString().startsWith(day))
    throw new InvalidArgumentError(
      'Write a duration such as 24h or 1w, or a date such as 2026-03-02 or 2026-03-02T14:00Z.',
    );
  return new Date(time + (clock ? 0 : dayMs));
}

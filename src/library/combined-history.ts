import type { Cluster } from '../engine/cluster.js';
import { readClusterPolicies } from '../engine/cluster-policies.js';
import { assertNamespaceExists, listCatalog, type Selection } from '../engine/release/catalog.js';
import { secretsInBulk } from '../engine/release/secrets-in-bulk.js';
import { listRecords } from '../engine/state/list-records.js';
import { releaseKey } from '../helm/revision-ref.js';
import type { Policy } from '../policy/policy.js';
import { settingsFor } from '../policy/settings.js';
import { type CombinedHistory, type HistoryFilter, matching } from '../report/history.js';
import { eventsIn, showEntry } from '../report/journal.js';
import { Redactor } from '../report/redact.js';
import { formatTime } from '../util/duration.js';
import { KeelsonError } from '../util/errors.js';

/** The history of every selected release that has one. The number of requests does not grow with that of releases. */
export async function combinedHistory(
  cluster: Cluster,
  selection: Selection,
  filter: HistoryFilter,
  given: readonly Policy[] = [],
): Promise<CombinedHistory> {
  const { client } = cluster;
  const [catalog, { found, errors }] = await Promise.all([
    listCatalog(client, selection),
    listRecords(client, selection),
  ]);
  if (catalog.releases.length + found.length + errors.length === 0) {
    if (selection.namespace !== undefined) await assertNamespaceExists(client, selection.namespace);
    if (selection.names.length > 0)
      throw new KeelsonError(`No release is named ${selection.names.join(' or ')}. "helm list -A" shows the releases.`);
  }
  const [matches, now] = [matching(filter, cluster.now()), formatTime(cluster.now())];
  const unmasked = Redactor.create('no-release');
  const relevant = found.filter(
    ({ records }) => records.entries.some(matches.entry) || eventsIn(records, unmasked, now).some(matches.event),
  );
  const installed = new Map(catalog.releases.map((stored) => [releaseKey(stored), stored]));
  const open = await secretsInBulk(
    cluster,
    selection.namespace,
    relevant.flatMap(({ release }) => installed.get(releaseKey(release)) ?? []),
  );
  const policies = relevant.length > 0 ? [...given, ...(await readClusterPolicies(cluster))] : [];
  const warnings: string[] = [];
  const entries: CombinedHistory['entries'][number][] = [];
  const events: CombinedHistory['events'][number][] = [];
  for (const { release, firstDeployedAt, records } of relevant) {
    const key = releaseKey(release);
    const stored = installed.get(key);
    const opened =
      stored &&
      (await open(stored).catch((error: unknown) => {
        if (!(error instanceof KeelsonError)) throw error;
        errors.push(`The values of ${key} are hidden, since its Secrets are not known: ${error.message}`);
        return 'failed' as const;
      }));
    const known = opened !== 'failed' && opened?.release.head.firstDeployedAt === firstDeployedAt ? opened : undefined;
    if (!known && opened !== 'failed')
      warnings.push(
        `The records of ${key} are of a release that is no longer in Helm's storage, so its values are hidden.`,
      );
    const { mask: masks } = settingsFor(release, policies);
    const redactor = Redactor.create({ release: known?.release, earlier: known?.secrets, masks, journal: records });
    for (const entry of records.entries.filter(matches.entry))
      entries.push({ release, ...showEntry(entry, redactor, known !== undefined) });
    for (const event of eventsIn(records, redactor, now).filter(matches.event)) events.push({ release, ...event });
  }
  for (const { release, records } of found) {
    const oldest = records.entries.at(-1)?.id ?? 1;
    if (oldest > 1)
      warnings.push(`The heals of ${releaseKey(release)} before #${oldest} were dropped when its journal was full.`);
  }
  return {
    entries: entries.sort((a, b) => b.at.localeCompare(a.at)),
    events: events.sort((a, b) => b.time.localeCompare(a.time)),
    warnings,
    errors,
  };
}

import { expectedFailure, NotFoundError } from '../common/errors.js';
import { matchesGlob } from '../common/matching.js';
import { formatTime } from '../common/units.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import type { Policy } from '../policy/policy.js';
import { settingsFor } from '../policy/settings.js';
import { assertNamespaceExists, listCatalog, type Selection } from '../release/catalog.js';
import type { Cluster } from '../release/cluster.js';
import type { ReleaseContext } from '../release/context.js';
import { secretsInBulk } from '../release/earlier-secrets.js';
import { readClusterPolicies, readOwnerPolicies } from '../release/read-policies.js';
import type { ListedEntry } from '../release/state/journal-format.js';
import { listRecords, type Records } from '../release/state/journal-listing.js';
import { authorOf, type RevisionAuthor } from '../release/state/revision-authors.js';
import {
  type CombinedHistory,
  eventsIn,
  type History,
  type HistoryEvent,
  type HistoryFilter,
  type LoggedEvent,
  showEntry,
} from '../report/history.js';
import { Redactor } from '../report/masking/redactor.js';
import { redactorFor } from '../report/masking/redactor-for.js';
import { withoutRepeats } from '../report/merge-logged.js';
import type { RevisionReport } from '../report/revisions.js';
import { readRevisions, revisionsInBulk } from '../revisions/index.js';

/** Reads the revisions, heals, pauses, resumes and undos of one release, with their values masked. */
export async function history(context: ReleaseContext, filter: HistoryFilter): Promise<History> {
  const records = await context.store.records();
  const redactor = await redactorFor(context, records);
  const now = context.cluster.now();
  const matches = matching(filter, now);
  const entries = records.entries.filter(matches.entry).map((entry) => showEntry(entry, redactor, true));
  const events = eventsIn(records, redactor, formatTime(now)).filter(matches.event);
  const { name, namespace, stored } = context.release;
  const facts = { settings: context.settings, authors: context.releasedBy };
  const revisions = (await readRevisions(context.cluster.client, stored.revisions, facts)).filter(matches.revision);
  return { name, namespace, entries, events, revisions, droppedBefore: droppedBefore(records) };
}

/** Reads the history of every selected release. The number of requests does not grow with that of releases. */
export async function combinedHistory(
  cluster: Cluster,
  selection: Selection,
  filter: HistoryFilter,
  given: readonly Policy[] = [],
  auditLogs: readonly string[] = [],
): Promise<CombinedHistory> {
  const { client } = cluster;
  const [catalog, { found, errors }] = await Promise.all([
    listCatalog(client, selection),
    listRecords(client, selection),
  ]);
  const logs = await readLogs(auditLogs, selection);
  if (catalog.releases.length + found.length + errors.length + logs.events.length === 0) {
    if (selection.namespace !== undefined) await assertNamespaceExists(client, selection.namespace);
    if (selection.names.length > 0)
      throw new NotFoundError(
        `No release is named ${selection.names.join(' or ')}. "helm list -A" shows the releases.`,
      );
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
  const policies =
    relevant.length + catalog.releases.length > 0 ? [...given, ...(await readClusterPolicies(cluster))] : [];
  const warnings: string[] = [];
  const entries: CombinedHistory['entries'][number][] = [];
  const events: CombinedHistory['events'][number][] = [];
  for (const { release, firstDeployedAt, records } of relevant) {
    const key = releaseKey(release);
    const stored = installed.get(key);
    const opened =
      stored &&
      (await open(stored).catch((error: unknown) => {
        errors.push(
          `The values of ${key} are hidden, since its Secrets are not known: ${expectedFailure(error).message}`,
        );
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
    const oldest = droppedBefore(records);
    if (oldest)
      warnings.push(`The heals of ${releaseKey(release)} before #${oldest} were dropped when its journal was full.`);
  }
  const authorsOf = (release: ReleaseId): readonly RevisionAuthor[] =>
    catalog.states.get(releaseKey(release))?.releasedBy ?? [];
  // Metadata is enough to tell which releases have a revision that the filter lets through.
  const released = catalog.releases.filter((stored) =>
    stored.revisions.some((ref) =>
      matches.revision({ at: formatTime(ref.createdAt), user: authorOf(authorsOf(stored), ref)?.user }),
    ),
  );
  const owners = released.length > 0 ? await readOwnerPolicies(cluster, selection.namespace) : [];
  const read = await revisionsInBulk(client, selection, released, (stored) => ({
    settings: settingsFor(stored, [...policies, ...owners]),
    authors: authorsOf(stored),
  }));
  const revisions = read.found.flatMap(({ release: { namespace, name }, revisions: all }) =>
    all.filter(matches.revision).map((one) => ({ release: { namespace, name }, ...one })),
  );
  return {
    revisions: revisions.sort((a, b) => b.at.localeCompare(a.at)),
    entries: entries.sort((a, b) => b.at.localeCompare(a.at)),
    events: events.sort((a, b) => b.time.localeCompare(a.time)),
    ...(auditLogs.length > 0 && {
      logged: withoutRepeats(logs.events.filter(matches.logged), { entries, events, revisions }),
    }),
    warnings,
    errors: [...errors, ...read.errors, ...logs.errors],
  };
}

/** Reads the lines about the selected releases. */
async function readLogs(
  files: readonly string[],
  { namespace, names }: Selection,
): Promise<{ events: LoggedEvent[]; errors: string[] }> {
  if (files.length === 0) return { events: [], errors: [] };
  const { readAuditLog } = await import('../audit/index.js');
  const logs = await Promise.all([...new Set(files)].map(readAuditLog));
  const isSelected = ({ release }: LoggedEvent): boolean =>
    (namespace ?? release.namespace) === release.namespace && (names.length === 0 || names.includes(release.name));
  return {
    events: logs.flatMap(({ events }) => events.filter(isSelected)),
    errors: logs.flatMap(({ errors }) => errors),
  };
}

/** Gives the id of the oldest entry, if older ones were dropped when the journal was full. */
function droppedBefore({ entries }: Records): number | undefined {
  const oldest = entries.at(-1)?.id ?? 1;
  return oldest > 1 ? oldest : undefined;
}

/** Returns the tests for what a filter lets through. A time that cannot be read passes them. */
function matching({ sinceMs = Number.POSITIVE_INFINITY, since, until, user: glob }: HistoryFilter, now: number) {
  // Records have whole seconds.
  const from = Math.floor(Math.max(now - sinceMs, since?.getTime() ?? Number.NEGATIVE_INFINITY) / 1000) * 1000;
  const isSelected = (time: string, users: readonly (string | undefined)[]): boolean =>
    !(Date.parse(time) < from || Date.parse(time) >= (until?.getTime() ?? Number.POSITIVE_INFINITY)) &&
    (glob === undefined || users.some((user) => user !== undefined && matchesGlob(glob, user)));
  return {
    entry: ({ at, healedBy, changes }: ListedEntry): boolean =>
      isSelected(at, [healedBy, ...changes.map(({ user }) => user)]),
    event: ({ time, user }: HistoryEvent): boolean => isSelected(time, [user]),
    logged: ({ time, user, changes }: LoggedEvent): boolean =>
      isSelected(time, [user, ...changes.map((one) => one.user)]),
    revision: ({ at, user }: Pick<RevisionReport, 'at' | 'user'>): boolean => isSelected(at, [user]),
  };
}

import { ensure } from '../../common/collections.js';
import { DamagedError, KeelsonError } from '../../common/errors.js';
import type { JsonObject } from '../../common/json.js';
import { annotationOf, labelOf, refOf } from '../../common/object.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import type { KubeReader } from '../../kube/client.js';
import { SECRETS } from '../../kube/resource.js';
import { type Selection, selectorFor } from '../catalog.js';
import { JOURNAL_OF, JournalAllowance, JournalListing, type Records } from './journal-listing.js';
import { entriesIn, FIRST_DEPLOYED, State, summaryOf } from './state-format.js';

/** All namespaces together may take this many times what one may. */
const NAMESPACES_AT_MOST = 2;

interface ListedRecords {
  readonly release: ReleaseId;
  readonly firstDeployedAt: number;
  readonly records: Records;
}

/**
 * Reads the records of all selected releases, in two lists that are read page by page. `errors` names the releases that
 * cannot be read. Each namespace has its own share of the memory.
 */
export async function listRecords(
  client: KubeReader,
  selection: Selection,
): Promise<{ found: ListedRecords[]; errors: string[] }> {
  const whole = new JournalAllowance(NAMESPACES_AT_MOST);
  const shares = new Map<string, JournalAllowance>();
  const listings = new Map<string, Omit<ListedRecords, 'records'> & { readonly listing: JournalListing }>();
  const errors = new Map<string, string>();
  const attempt = async (key: string, read: () => Promise<void>): Promise<void> => {
    try {
      await read();
    } catch (error) {
      if (!(error instanceof KeelsonError)) throw error;
      listings.delete(key);
      errors.set(key, error.message);
    }
  };
  const secrets = async function* (labelSelector: string): AsyncGenerator<JsonObject> {
    const query = { namespace: selection.namespace, pageSize: 100, labelSelector };
    for await (const { items } of client.pages(SECRETS, query)) yield* items;
  };

  // In this order an entry that moves meanwhile is read twice, rather than not at all.
  for await (const secret of secrets(selectorFor('owner=keelson', selection))) {
    const summary = summaryOf(secret);
    if (!summary) continue;
    const { namespace, name, firstDeployedAt } = summary;
    const key = `${releaseKey(summary)}/${firstDeployedAt}`;
    await attempt(key, async () => {
      if (Number.isNaN(firstDeployedAt))
        throw new DamagedError(
          `The state of ${releaseKey(summary)} lacks its annotation ${FIRST_DEPLOYED}. Delete it.`,
        );
      const release = { namespace, name };
      const share = ensure(shares, namespace, () => new JournalAllowance(1, whole));
      const listing = new JournalListing(release, share);
      listings.set(key, { release, firstDeployedAt, listing });
      await listing.addState(new State(release, firstDeployedAt, secret));
    });
  }
  const { names } = selection;
  for await (const secret of secrets(names.length > 0 ? `${JOURNAL_OF} in (${names.join(',')})` : JOURNAL_OF)) {
    const key = [refOf(secret).namespace, labelOf(secret, JOURNAL_OF), annotationOf(secret, FIRST_DEPLOYED)].join('/');
    const listing = listings.get(key)?.listing;
    if (!listing) continue;
    await attempt(key, async () => {
      for (const packed of entriesIn(secret)) await listing.add(packed);
    });
  }
  const found = [...listings.values()].map(({ listing, ...rest }) => ({ ...rest, records: listing.records }));
  return { found, errors: [...errors.values()] };
}

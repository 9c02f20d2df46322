import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import type { KubeReader } from '../../kube/client.js';
import { SECRETS } from '../../kube/resource.js';
import { annotationOf, labelOf, refOf } from '../../manifest/object.js';
import { groupBy } from '../../util/collections.js';
import { KeelsonError } from '../../util/errors.js';
import { type Selection, selectorFor } from '../release/catalog.js';
import { JOURNAL_OF } from './journal-archive.js';
import { entriesIn, FIRST_DEPLOYED, State, summaryOf } from './state-format.js';
import { type Records, recordsOf } from './state-store.js';

export interface ListedRecords {
  readonly release: ReleaseId;
  readonly firstDeployedAt: number;
  readonly records: Records;
}

/** The records of all the selected releases, in two lists. `errors` name those that cannot be read. */
export async function listRecords(
  client: KubeReader,
  selection: Selection,
): Promise<{ found: ListedRecords[]; errors: string[] }> {
  const query = { namespace: selection.namespace, pageSize: 100 };
  // In this order an entry that moves meanwhile is read twice, rather than not at all.
  const states = await client.list(SECRETS, { ...query, labelSelector: selectorFor('owner=keelson', selection) });
  const labelSelector = selection.names.length > 0 ? `${JOURNAL_OF} in (${selection.names.join(',')})` : JOURNAL_OF;
  const archives = groupBy(await client.list(SECRETS, { ...query, labelSelector }), (secret) =>
    [refOf(secret).namespace, labelOf(secret, JOURNAL_OF), annotationOf(secret, FIRST_DEPLOYED)].join('/'),
  );
  const errors: string[] = [];
  const found = states.flatMap((secret): ListedRecords[] => {
    const summary = summaryOf(secret);
    if (!summary) return [];
    const { namespace, name, firstDeployedAt } = summary;
    try {
      const archived = (archives.get(`${releaseKey(summary)}/${firstDeployedAt}`) ?? []).flatMap(entriesIn);
      if (Number.isNaN(firstDeployedAt))
        throw new KeelsonError(
          `The state of ${releaseKey(summary)} lacks its annotation ${FIRST_DEPLOYED}. Delete it.`,
        );
      const records = recordsOf(new State(summary, firstDeployedAt, secret), archived);
      return [{ release: { namespace, name }, firstDeployedAt, records }];
    } catch (error) {
      if (!(error instanceof KeelsonError)) throw error;
      errors.push(error.message);
      return [];
    }
  });
  return { found, errors };
}

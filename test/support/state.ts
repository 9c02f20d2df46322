import type { JsonObject } from '../../src/common/json.js';
import type { JournalEntry } from '../../src/release/state/journal-format.js';
import { State, summaryOf } from '../../src/release/state/state-format.js';
import type { TestRelease } from './test-release.js';

/** A release's journal as it is stored, oldest first. */
export async function journalOf(
  { cluster, namespace }: Pick<TestRelease, 'cluster' | 'namespace'>,
  name = 'app',
): Promise<JournalEntry[]> {
  const { body } = await cluster.api<JsonObject>(
    'GET',
    `/api/v1/namespaces/${namespace}/secrets/keelson.state.${name}`,
  );
  const summary = summaryOf(body);
  const state = summary && new State(summary, summary.firstDeployedAt, body);
  return state?.entryIds.flatMap((id) => state.entry(id) ?? []) ?? [];
}

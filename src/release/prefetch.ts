import { ensure } from '../common/collections.js';
import { type JsonObject, stringAt } from '../common/json.js';
import { Quota, weightOfText } from '../common/memory.js';
import { parseRecord, type ReleaseRecord, summarize, weightOfRuns } from '../helm/record.js';
import { type RevisionRef, releaseKey } from '../helm/revision-ref.js';
import { readRecord, waitToParse } from '../helm/storage.js';
import type { KubeReader } from '../kube/client.js';
import { type Selection, storedInBulk } from './catalog.js';
import type { RecordSource } from './release.js';

const TOTAL_BYTES = 48 << 20;
const NAMESPACE_BYTES = 24 << 20;
/** Nothing is checked during the prefetch, so no namespace may make it take longer than this. */
const LONGEST_MS = 20_000;
/** A record that inflates to more is kept as it is stored. */
const SMALL_RECORD_MIB = 1;
const RECORD_BYTES = 512;

interface Fetched {
  readonly bytes: number;
  open(): ReleaseRecord;
}

/**
 * Fetches the deployed revisions in bulk, as far as there is room. Any other revision, or a stale one, is read when it
 * is asked for. Failed revisions are not prefetched, since a release can have hundreds.
 */
export async function prefetchRecords(
  client: KubeReader,
  selection: Selection,
  isWanted: (ref: RevisionRef) => boolean = () => true,
): Promise<RecordSource> {
  const fetched = new Map<string, Fetched>();
  const keyOf = (ref: RevisionRef): string => `${ref.driver}/${releaseKey(ref)}/${ref.resourceVersion}`;
  const total = new Quota(TOTAL_BYTES);
  const shares = new Map<string, Quota>();
  const enough = new AbortController();
  const keep = (stored: JsonObject, ref: RevisionRef): void => {
    if (!isWanted(ref)) return;
    const one = smallestForm(stored, ref);
    if (one.bytes > total.left) enough.abort();
    const share = ensure(shares, ref.namespace, () => new Quota(NAMESPACE_BYTES, total));
    if (share.take(one.bytes)) fetched.set(keyOf(ref), one);
  };
  const timer = setTimeout(() => enough.abort(), LONGEST_MS);
  // A failure here shows in the catalog, or when the revision is read singly.
  await storedInBulk(client, selection, 'deployed', keep, enough.signal).finally(() => clearTimeout(timer));
  return (ref) => {
    const one = fetched.get(keyOf(ref));
    fetched.delete(keyOf(ref));
    return one ? waitToParse(ref).then(one.open) : readRecord(client, ref);
  };
}

/** Most of a small record is its chart, which is not needed. A large manifest is far smaller while it is compressed. */
function smallestForm(stored: JsonObject, ref: RevisionRef): Fetched {
  try {
    const record = summarize(parseRecord(stored, ref, SMALL_RECORD_MIB), ref);
    return { bytes: RECORD_BYTES + weightOfText(record.manifest) + weightOfRuns(record.hookRuns), open: () => record };
  } catch {
    // If it is damaged rather than large, it fails again for its own release alone.
    const release = stringAt(stored, 'data', 'release') ?? '';
    const open = (): ReleaseRecord => summarize(parseRecord({ data: { release } }, ref), ref);
    return { bytes: RECORD_BYTES + release.length, open };
  }
}

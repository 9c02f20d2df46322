import { ensure, ensureLoaded } from '../common/collections.js';
import type { JsonObject } from '../common/json.js';
import { Quota, weightOfText } from '../common/memory.js';
import { type ObjectRef, objectKey } from '../common/object.js';
import { type ParsedRecord, type ReleaseRecord, weightOfRuns } from '../helm/record.js';
import {
  type ReleaseId,
  type RevisionRef,
  releaseKey,
  revisionsInForce,
  type StoredRelease,
} from '../helm/revision-ref.js';
import { readRecord } from '../helm/storage.js';
import { SECRETS } from '../kube/resource.js';
import { LiveBudget } from './budget.js';
import { recordsInBulk } from './catalog.js';
import { type Cluster, unlessForbidden } from './cluster.js';
import { DeclaredSecrets, type EarlierSecrets } from './earlier-secrets.js';
import { listLabelled } from './live-objects.js';
import { loadRelease, type Release } from './release.js';

/** More names than this make too long a selector. */
const MAX_NAMES = 50;
/** The memory for the listed revisions. Those that do not fit are read one by one, when their release is loaded. */
const BULK_BYTES = 48 << 20;

const keyOf = (ref: RevisionRef): string => `${ref.driver}/${releaseKey(ref)}/${ref.revision}`;

/**
 * Does what `readAllSecrets` does, for many releases. It lists once, and returns a function that loads one release and
 * reads only what the lists lacked.
 */
export async function secretsInBulk(
  cluster: Cluster,
  namespace: string | undefined,
  releases: readonly StoredRelease[],
): Promise<(stored: StoredRelease) => Promise<{ release: Release; secrets: EarlierSecrets }>> {
  const { client } = cluster;
  const revisions = releases.flatMap((stored) => stored.revisions);
  const [wanted, inForce] = [new Set(revisions.map(keyOf)), new Set(releases.flatMap(revisionsInForce).map(keyOf))];
  const records = new Map<string, ReleaseRecord>();
  const declared = new Map<string, DeclaredSecrets>();
  const noted = new Set<string>();
  const quota = new Quota(BULK_BYTES);
  const secretsOf = (id: ReleaseId): DeclaredSecrets => ensure(declared, releaseKey(id), () => new DeclaredSecrets());
  const note = (record: ReleaseRecord, parsed: ParsedRecord): void => {
    const { ref, manifest, hookRuns } = record;
    const secrets = secretsOf(ref);
    const before = secrets.size;
    secrets.add(parsed);
    noted.add(keyOf(ref));
    if (!quota.take(secrets.size - before)) quota.take(quota.left);
    if (inForce.has(keyOf(ref)) && quota.take(weightOfText(manifest) + weightOfRuns(hookRuns)))
      records.set(keyOf(ref), record);
  };
  const names = [...new Set(releases.map(({ name }) => name))];
  const selection = { namespace, names: names.length > MAX_NAMES ? [] : names };
  const states = [...new Set(revisions.map(({ status }) => status))].join(',');
  if (states) await recordsInBulk(client, selection, states, note, (ref) => quota.left > 0 && wanted.has(keyOf(ref)));

  const lists = new Map<string | undefined, Promise<ReadonlyMap<string, JsonObject>>>();
  const liveBudget = new LiveBudget();
  const readLive = async (ref: ObjectRef): Promise<JsonObject | undefined> => {
    const scope = namespace && ref.namespace;
    const listed = await ensureLoaded(
      lists,
      scope,
      async () => (await unlessForbidden(listLabelled(client, SECRETS, scope, liveBudget)))?.objects ?? new Map(),
    );
    return listed.get(objectKey(ref)) ?? client.get(SECRETS, ref);
  };
  return async (stored) => {
    const earlier = secretsOf(stored);
    declared.delete(releaseKey(stored));
    const unread = stored.revisions.filter((one) => !noted.has(keyOf(one)));
    await earlier.read(client, unread);
    const release = await loadRelease(cluster, stored, (ref) => records.get(keyOf(ref)) ?? readRecord(client, ref));
    await earlier.readLive(release.objects, readLive);
    return { release, secrets: { revisions: stored.revisions, data: earlier.data } };
  };
}

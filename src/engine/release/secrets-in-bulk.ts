import { parseManifest } from '../../helm/manifest.js';
import { DamagedReleaseError, type ReleaseRecord } from '../../helm/record.js';
import { type RevisionRef, releaseKey, revisionsInForce, type StoredRelease } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../../helm/storage.js';
import { SECRETS } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { groupKind, type ObjectRef, objectKey, refOf } from '../../manifest/object.js';
import { ensureLoaded } from '../../util/collections.js';
import { type Cluster, unlessForbidden } from '../cluster.js';
import { recordsInBulk } from './catalog.js';
import { loadRelease, type Release } from './release.js';

/** More names than this make too long a selector. */
const MAX_NAMES = 50;

const isSecret = (ref: ObjectRef): boolean => groupKind(ref) === 'Secret';
const keyOf = (ref: RevisionRef): string => `${ref.driver}/${releaseKey(ref)}/${ref.revision}`;

function declaredSecrets({ manifest, ref, targetNamespace }: ReleaseRecord): JsonObject[] {
  return parseManifest(manifest, ref.name, targetNamespace).objects.filter((object) => isSecret(refOf(object)));
}

/** `readSecrets` for many releases: it lists once, and gives a function that reads singly only what the lists lacked. */
export async function secretsInBulk(
  cluster: Cluster,
  namespace: string | undefined,
  releases: readonly StoredRelease[],
): Promise<(stored: StoredRelease) => Promise<{ release: Release; secrets: JsonObject[] }>> {
  const { client } = cluster;
  const revisions = releases.flatMap((stored) => stored.revisions);
  const [wanted, inForce] = [new Set(revisions.map(keyOf)), new Set(releases.flatMap(revisionsInForce).map(keyOf))];
  const [records, declared] = [new Map<string, ReleaseRecord>(), new Map<string, JsonObject[]>()];
  const note = (record: ReleaseRecord): void => {
    declared.set(keyOf(record.ref), declaredSecrets(record));
    if (inForce.has(keyOf(record.ref))) records.set(keyOf(record.ref), record);
  };
  const names = [...new Set(releases.map(({ name }) => name))];
  const selection = { namespace, names: names.length > MAX_NAMES ? [] : names };
  const states = [...new Set(revisions.map(({ status }) => status))].join(',');
  if (states) await recordsInBulk(client, selection, states, note, (ref) => wanted.has(keyOf(ref)));

  const lists = new Map<string | undefined, Promise<Map<string, JsonObject>>>();
  const readLive = async (ref: ObjectRef): Promise<JsonObject | undefined> => {
    const query = { namespace: namespace && ref.namespace, labelSelector: 'app.kubernetes.io/managed-by=Helm' };
    const listed = await ensureLoaded(lists, query.namespace, async () => {
      const secrets = (await unlessForbidden(client.list(SECRETS, query))) ?? [];
      return new Map(secrets.map((secret) => [objectKey(refOf(secret)), secret]));
    });
    return listed.get(objectKey(ref)) ?? client.get(SECRETS, ref);
  };
  return async (stored) => {
    for (const ref of stored.revisions.filter((one) => !declared.has(keyOf(one))))
      await readRecord(client, ref).then(note, (error: unknown) => {
        if (!(error instanceof ReleaseMovedError || error instanceof DamagedReleaseError)) throw error;
      });
    const release = await loadRelease(cluster, stored, (ref) => records.get(keyOf(ref)) ?? readRecord(client, ref));
    const live = await Promise.all(release.objects.filter(({ ref }) => isSecret(ref)).map(({ ref }) => readLive(ref)));
    const earlier = stored.revisions.flatMap((ref) => declared.get(keyOf(ref)) ?? []);
    return { release, secrets: [...live.filter((secret) => secret !== undefined), ...earlier] };
  };
}

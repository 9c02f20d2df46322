import { parseManifest } from '../helm/manifest.js';
import { DamagedReleaseError, type HookRun, type ReleaseRecord } from '../helm/record.js';
import { ReleaseMovedError, readRecord } from '../helm/storage.js';
import { ensure } from '../manifest/collections.js';
import type { JsonObject } from '../manifest/json.js';
import { groupKind, type ObjectRef, refOf } from '../manifest/object.js';
import type { Cluster } from './cluster.js';
import type { Release } from './release.js';

export interface History {
  readonly hookRuns: readonly HookRun[];
  /** The object as each failed revision declared it. */
  attempted(ref: ObjectRef): readonly JsonObject[];
  /** The earliest time at which Helm may have taken charge of an object, as far as the stored revisions tell. */
  declaredAt(ref: ObjectRef, createdAt: number): number | undefined;
}

/** Every stored revision, oldest first. One that was pruned meanwhile, or is damaged, has nothing to tell. */
export async function* readableRecords({ client }: Cluster, release: Release): AsyncGenerator<ReleaseRecord> {
  for (const ref of release.stored.revisions) {
    try {
      yield await readRecord(client, ref);
    } catch (error) {
      if (!(error instanceof ReleaseMovedError || error instanceof DamagedReleaseError)) throw error;
    }
  }
}

export async function readHistory(cluster: Cluster, release: Release): Promise<History> {
  const nameOf = (ref: ObjectRef): string => `${groupKind(ref)}/${ref.name}`;
  const hookRuns: HookRun[] = [];
  const firstDeclared = new Map<string, number>();
  const attempted = new Map<string, JsonObject[]>();
  let oldest: { revision: number; startedAt: number } | undefined;
  for await (const record of readableRecords(cluster, release)) {
    oldest ??= { revision: record.ref.revision, startedAt: record.startedAt };
    hookRuns.push(...record.hookRuns);
    for (const object of parseManifest(record.manifest, release.name, record.targetNamespace).objects) {
      const name = nameOf(refOf(object));
      if (!firstDeclared.has(name)) firstDeclared.set(name, record.startedAt);
      if (record.ref.status === 'failed') ensure(attempted, name, () => []).push(object);
    }
  }
  return {
    hookRuns,
    attempted: (ref) => attempted.get(nameOf(ref)) ?? [],
    declaredAt(ref, createdAt) {
      const at = firstDeclared.get(nameOf(ref));
      if (at === undefined || !oldest || oldest.revision === 1 || at !== oldest.startedAt) return at;
      // The revision that brought it in has been pruned. It was no earlier than the release, or than the object.
      return Math.min(at, Math.max(release.head.firstDeployedAt, createdAt));
    },
  };
}

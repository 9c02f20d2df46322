import { parseManifest } from '../../helm/manifest.js';
import { DamagedReleaseError, type ReleaseRecord, type StoredHookRun } from '../../helm/record.js';
import type { RevisionRef } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../../helm/storage.js';
import { SECRETS } from '../../kube/resource.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';
import { parseJson, stringifyJson } from '../../manifest/json-text.js';
import { groupKind, type ObjectRef, refOf } from '../../manifest/object.js';
import { ensure } from '../../util/collections.js';
import type { Cluster } from '../cluster.js';
import type { Release } from './release.js';

const MAX_FORMS = 16;

interface EarlierForm {
  readonly body: JsonObject;
  /** The last revision that declared it so. */
  readonly revision: number;
  /** True if any that did has failed. */
  readonly failed: boolean;
}

/** By the object's JSON text, which takes far less memory than the object. Oldest first. */
type Forms = Map<string, Omit<EarlierForm, 'body'>>;

export interface History {
  readonly hookRuns: readonly StoredHookRun[];
  /** The latest distinct forms in which revisions before the last declared the object, newest first. */
  earlier(ref: ObjectRef): readonly EarlierForm[];
  /** The earliest time at which Helm may have taken charge of an object, as far as the stored revisions tell. */
  declaredAt(ref: ObjectRef, createdAt: number): number | undefined;
}

/** Every stored revision, oldest first. One that was pruned meanwhile, or is damaged, has nothing to tell. */
async function* readableRecords({ client }: Cluster, release: Release): AsyncGenerator<ReleaseRecord> {
  for (const ref of release.stored.revisions) {
    try {
      yield await readRecord(client, ref);
    } catch (error) {
      if (!(error instanceof ReleaseMovedError || error instanceof DamagedReleaseError)) throw error;
    }
  }
}

/** The Secrets that any stored revision declares, and those of the release as they are live. */
export async function readSecrets(cluster: Cluster, release: Release): Promise<JsonObject[]> {
  const isSecret = (ref: ObjectRef): boolean => groupKind(ref) === 'Secret';
  const live = release.objects.filter(({ ref }) => isSecret(ref)).map(({ ref }) => cluster.client.get(SECRETS, ref));
  const secrets = (await Promise.all(live)).filter((secret) => secret !== undefined);
  for await (const { manifest, targetNamespace } of readableRecords(cluster, release)) {
    const { objects } = parseManifest(manifest, release.name, targetNamespace);
    secrets.push(...objects.filter((object) => isSecret(refOf(object))));
  }
  return secrets;
}

export async function readHistory(cluster: Cluster, release: Release): Promise<History> {
  const nameOf = (ref: ObjectRef): string => `${groupKind(ref)}/${ref.name}`;
  const hookRuns: StoredHookRun[] = [];
  const firstDeclared = new Map<string, number>();
  const forms = new Map<string, Forms>();
  let oldest: { revision: number; startedAt: number } | undefined;
  for await (const record of readableRecords(cluster, release)) {
    oldest ??= { revision: record.ref.revision, startedAt: record.startedAt };
    hookRuns.push(...record.hookRuns);
    for (const object of parseManifest(record.manifest, release.name, record.targetNamespace).objects) {
      const name = nameOf(refOf(object));
      if (!firstDeclared.has(name)) firstDeclared.set(name, record.startedAt);
      if (record.ref.revision === release.head.ref.revision) continue;
      const placed = `${name}/${refOf(object).namespace ?? record.targetNamespace}`;
      const known = ensure(forms, placed, (): Forms => new Map());
      addForm(known, object, record.ref);
    }
  }
  return {
    hookRuns,
    earlier: (ref) =>
      [...(forms.get(`${nameOf(ref)}/${ref.namespace ?? release.head.targetNamespace}`) ?? [])]
        .map(([text, form]) => ({ ...form, body: objectAt(parseJson(text)) }))
        .reverse(),
    declaredAt(ref, createdAt) {
      const at = firstDeclared.get(nameOf(ref));
      if (at === undefined || !oldest || oldest.revision === 1 || at !== oldest.startedAt) return at;
      // The revision that brought it in has been pruned. It was no earlier than the release, or than the object.
      return Math.min(at, Math.max(release.head.firstDeployedAt, createdAt));
    },
  };
}

function addForm(forms: Forms, object: JsonObject, { revision, status }: RevisionRef): void {
  const text = stringifyJson(object);
  const failed = status === 'failed' || forms.get(text)?.failed === true;
  forms.delete(text);
  forms.set(text, { revision, failed });
  for (const oldest of [...forms.keys()].slice(0, -MAX_FORMS)) forms.delete(oldest);
}

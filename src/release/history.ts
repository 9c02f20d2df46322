import { KeelsonError } from '../common/errors.js';
import { type JsonObject, objectAt, parseJson, stringifyJson } from '../common/json.js';
import { weightOfText } from '../common/memory.js';
import { groupKind, type ObjectRef, refOf } from '../common/object.js';
import {
  commonestInstaller,
  evidentInstaller,
  expectedInstaller,
  type Installer,
  installerShownBy,
} from '../drift/managers.js';
import { parseManifest } from '../helm/manifest.js';
import { DamagedReleaseError, type ReleaseRecord, type StoredHookRun, weightOfRuns } from '../helm/record.js';
import type { RevisionRef } from '../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../helm/storage.js';
import { type Cluster, unlessForbidden } from './cluster.js';
import { type Release, resourceOf } from './release.js';

const MAX_FORMS = 16;
/** What an entry of a map takes besides its key. */
const ENTRY_BYTES = 128;

interface EarlierForm {
  readonly body: JsonObject;
  /** The last revision that declared it so. */
  readonly revision: number;
  /** True if any that did has failed. */
  readonly failed: boolean;
}

/** By the object's JSON text, which takes far less memory than the object. Oldest first. */
type Forms = Map<string, Omit<EarlierForm, 'body'>>;

export interface RevisionHistory {
  readonly hookRuns: readonly StoredHookRun[];
  /** The latest distinct forms in which revisions before the last declared the object, newest first. */
  earlier(ref: ObjectRef): readonly EarlierForm[];
  /** The earliest time at which Helm may have taken charge of an object, as far as the stored revisions tell. */
  declaredAt(ref: ObjectRef, createdAt: number): number | undefined;
}

/** Gives `use` every stored revision, oldest first. One that was pruned meanwhile, or is damaged, has nothing to tell. */
async function forEachRecord(
  { client }: Cluster,
  revisions: readonly RevisionRef[],
  use: (record: ReleaseRecord) => void,
): Promise<void> {
  for (const ref of revisions) {
    await readRecord(client, ref).then(use, (error: unknown) => {
      if (!(error instanceof ReleaseMovedError || error instanceof DamagedReleaseError)) throw error;
    });
  }
}

/** Throws an `OverBudgetError` if the release's namespace has no room for it. */
export async function readHistory(cluster: Cluster, release: Release): Promise<RevisionHistory> {
  const nameOf = (ref: ObjectRef): string => `${groupKind(ref)}/${ref.name}`;
  const hookRuns: StoredHookRun[] = [];
  const firstDeclared = new Map<string, number>();
  const forms = new Map<string, Forms>();
  let oldest: { revision: number; startedAt: number } | undefined;
  let bytes = 0;
  // A parser's string is a slice that keeps its whole manifest alive.
  const kept = (key: string): string => {
    bytes += ENTRY_BYTES + weightOfText(key);
    return structuredClone(key);
  };
  const add = (record: ReleaseRecord): void => {
    oldest ??= { revision: record.ref.revision, startedAt: record.startedAt };
    for (const run of record.hookRuns) hookRuns.push(run);
    bytes += weightOfRuns(record.hookRuns);
    for (const object of parseManifest(record.manifest, release.name, record.targetNamespace).objects) {
      const name = nameOf(refOf(object));
      if (!firstDeclared.has(name)) firstDeclared.set(kept(name), record.startedAt);
      if (record.ref.revision === release.head.ref.revision) continue;
      const placed = `${name}/${refOf(object).namespace ?? record.targetNamespace}`;
      const known: Forms = forms.get(placed) ?? new Map();
      if (known.size === 0) forms.set(kept(placed), known);
      bytes += addForm(known, object, record.ref);
    }
    release.memory.set('history', bytes);
  };
  await forEachRecord(cluster, release.stored.revisions, add).catch((error: unknown) => {
    release.memory.set('history', 0);
    throw error;
  });
  return {
    hookRuns,
    earlier: (ref) =>
      [...(forms.get(`${nameOf(ref)}/${ref.namespace ?? release.head.targetNamespace}`) ?? [])]
        .map(([text, form]) => ({
          ...form,
          // Parsed when it is asked for, so that they are not all in memory at once.
          get body(): JsonObject {
            return objectAt(parseJson(text));
          },
        }))
        .reverse(),
    declaredAt(ref, createdAt) {
      const at = firstDeclared.get(nameOf(ref));
      if (at === undefined || !oldest || oldest.revision === 1 || at !== oldest.startedAt) return at;
      // The revision that brought it in has been pruned. It was no earlier than the release, or than the object.
      return Math.min(at, Math.max(release.head.firstDeployedAt, createdAt));
    },
  };
}

/** Says how much more memory the forms take. */
function addForm(forms: Forms, object: JsonObject, { revision, status }: RevisionRef): number {
  const text = stringifyJson(object);
  const failed = status === 'failed' || forms.get(text)?.failed === true;
  const isNew = !forms.delete(text);
  forms.set(text, { revision, failed });
  const [oldest = ''] = forms.keys();
  if (forms.size <= MAX_FORMS) return isNew ? ENTRY_BYTES + weightOfText(text) : 0;
  forms.delete(oldest);
  return weightOfText(text) - weightOfText(oldest);
}

const SAMPLE_SIZE = 8;

/** Who will write this object at the release's next upgrade. */
export async function installerOf(
  release: Release,
  live: JsonObject,
  askOthers: () => Promise<string | undefined>,
): Promise<Installer> {
  const expected = expectedInstaller(release.head.ref.storedBy);
  const manager =
    evidentInstaller(live, expected, finishedAt(release)) ??
    (await askOthers()) ??
    installerShownBy(live, finishedAt(release)) ??
    expected;
  return { manager, operation: release.head.serverSideApply ? 'Apply' : 'Update' };
}

/** Asks a few of the release's objects who installed them. */
export async function readInstaller({ client }: Cluster, release: Release): Promise<string | undefined> {
  const shown = release.objects.slice(0, SAMPLE_SIZE).map(async (object) => {
    const resource = resourceOf(object);
    if (resource instanceof KeelsonError) return undefined;
    const live = await unlessForbidden(client.get(resource, object.ref, { metadataOnly: true }));
    return live && installerShownBy(live, finishedAt(release));
  });
  return commonestInstaller(await Promise.all(shown));
}

/** On the server's clock, which can be ahead of the one that Helm read. */
function finishedAt({ head: { ref, startedAt } }: Release): number {
  if (ref.modifiedAt === undefined) return Number.POSITIVE_INFINITY;
  return ref.modifiedAt + Math.max(0, ref.createdAt - startedAt);
}

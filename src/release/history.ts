import { KeelsonError } from '../common/errors.js';
import { type JsonObject, objectAt } from '../common/json.js';
import { parseJson, stringifyJson } from '../common/json-text.js';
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
import { type ReleaseRecord, type StoredHookRun, weightOfRuns } from '../helm/record.js';
import type { RevisionRef } from '../helm/revision-ref.js';
import { readRecord } from '../helm/storage.js';
import { unlessForbidden } from '../kube/api-error.js';
import type { Cluster } from './cluster.js';
import { isPrunedOrDamaged, type Release, resourceOf } from './release.js';

const MAX_FORMS = 16;
/** What an entry of a map takes besides its key. */
const ENTRY_BYTES = 128;
const SAMPLE_SIZE = 8;

interface EarlierForm {
  readonly body: JsonObject;
  /** The last revision that declared the object in this form. */
  readonly revision: number;
  /** True if any revision with this form has failed. */
  readonly failed: boolean;
}

/** The forms of one object, oldest first. The key is its JSON text, which takes far less memory than the object. */
type Forms = Map<string, Omit<EarlierForm, 'body'>>;

export interface RevisionHistory {
  readonly hookRuns: readonly StoredHookRun[];
  /** Returns the latest distinct forms in which earlier revisions declared the object, newest first. */
  earlier(ref: ObjectRef): readonly EarlierForm[];
  /** Returns the earliest time at which Helm may have taken charge of an object, judging by the stored revisions. */
  declaredAt(ref: ObjectRef, createdAt: number): number | undefined;
}

/** Reads all stored revisions of a release. It throws an `OverBudgetError` if its namespace has no memory for them. */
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
  for (const ref of release.stored.revisions) {
    try {
      await readRecord(cluster.client, ref).then(add);
    } catch (error) {
      if (isPrunedOrDamaged(error)) continue;
      release.memory.set('history', 0);
      throw error;
    }
  }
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

/** Adds a form of an object, and returns how much more memory the forms take. */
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

/** Returns the manager and the operation with which the release's next upgrade will write this object. */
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

/** Returns the manager that installed the release, judging by a few of its objects. */
export async function readInstaller({ client }: Cluster, release: Release): Promise<string | undefined> {
  const shown = release.objects.slice(0, SAMPLE_SIZE).map(async (object) => {
    const resource = resourceOf(object);
    if (resource instanceof KeelsonError) return undefined;
    const live = await unlessForbidden(client.get(resource, object.ref, { metadataOnly: true }));
    return live && installerShownBy(live, finishedAt(release));
  });
  return commonestInstaller(await Promise.all(shown));
}

/** Returns when the revision finished by the server's clock, which can be ahead of Helm's. */
function finishedAt({ head: { ref, startedAt } }: Release): number {
  if (ref.modifiedAt === undefined) return Number.POSITIVE_INFINITY;
  return ref.modifiedAt + Math.max(0, ref.createdAt - startedAt);
}

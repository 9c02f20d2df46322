import pLimit from 'p-limit';
import { messageOf } from '../common/errors.js';
import { entriesOf, type JsonObject } from '../common/json.js';
import { Quota, weightOfText } from '../common/memory.js';
import { isSecret, type ObjectRef, refOf } from '../common/object.js';
import { parseObjects, partsParser } from '../helm/manifest.js';
import { type ParsedRecord, type ReleaseRecord, summarize, weightOfRuns } from '../helm/record.js';
import { type RevisionRef, releaseKey, revisionsInForce, type StoredRelease } from '../helm/revision-ref.js';
import { readParsedRecord, readRecord } from '../helm/storage.js';
import type { KubeReader } from '../kube/client.js';
import { SECRETS } from '../kube/resource.js';
import { parseListed, storedInBulk } from './catalog.js';
import type { Cluster } from './cluster.js';
import type { ReleaseContext } from './context.js';
import { LiveObjects } from './live-objects.js';
import { isPrunedOrDamaged, loadRelease, type Release } from './release.js';
import { secretDataIn } from './state/journal-format.js';
import { BACKGROUND_READ_SHARE, JournalAllowance } from './state/journal-listing.js';

const CONCURRENCY = 16;

/** The most Secret data of one release that can be masked. If it has more, none of its text is shown. */
export const MAX_MASKED_SIZE = 4 << 20;
/** The limit for earlier revisions, since searching text for a value takes many times the value's size in memory. */
const MAX_KIB = 512;
/** More names than this make too long a selector. */
const MAX_NAMES = 50;
/** The memory for the listed revisions. Those that do not fit are read one by one, when their release is loaded. */
const BULK_BYTES = 48 << 20;

/** The Secret values of revisions that are no longer in force. A password that was rotated may still work. */
export interface EarlierSecrets {
  /** The revisions that need not be read again. */
  readonly revisions: readonly RevisionRef[];
  /** Each is a Secret's `data`. */
  readonly data: readonly JsonObject[];
  /** Why some of the values are not known. */
  readonly problem?: string;
}

/** Reads the Secret values of these revisions that `current` lacks. It never throws, so that a heal can always finish. */
export async function readEarlierSecrets(
  { client }: Cluster,
  revisions: readonly RevisionRef[],
  current?: Release,
): Promise<EarlierSecrets> {
  const known = current?.objects.flatMap(({ declarations }) => declarations.map(({ body }) => body));
  const declared = new DeclaredSecrets(MAX_KIB << 10, known);
  try {
    await declared.read(client, revisions);
  } catch (error) {
    return { revisions: [], data: declared.data, problem: messageOf(error) };
  }
  return declared.overfull
    ? { revisions, data: [], problem: `they hold more than ${MAX_KIB} KiB of other Secret values.` }
    : { revisions, data: declared.data };
}

/**
 * Does what `readEarlierSecrets` does, and adds the values that only the journal still has, since a heal or an upgrade
 * has overwritten them.
 */
export async function readPastSecrets(
  { cluster, release, state, store }: ReleaseContext,
  revisions: readonly RevisionRef[],
): Promise<EarlierSecrets> {
  const earlier = await readEarlierSecrets(cluster, revisions, release);
  if (!state) return earlier;
  try {
    const { entries, valuesWithheld } = await store.records(new JournalAllowance(BACKGROUND_READ_SHARE));
    if (valuesWithheld) return { ...earlier, revisions: [], problem: 'its journal holds too many Secret values.' };
    return { ...earlier, data: [...earlier.data, ...secretDataIn(entries)] };
  } catch (error) {
    return { ...earlier, revisions: [], problem: messageOf(error) };
  }
}

/** Reads the Secret values of all stored revisions and of the live Secrets, for a command that works on one release. */
export async function readAllSecrets({ client }: Cluster, { objects, stored }: Release): Promise<EarlierSecrets> {
  const secrets = new DeclaredSecrets();
  await secrets.readLive(objects, (ref) => client.get(SECRETS, ref));
  await secrets.read(client, stored.revisions);
  return { revisions: stored.revisions, data: secrets.data };
}

/** Adds texts that are as secret as a Secret's values, such as those that a declaration marks as sensitive. */
export function withTexts(known: EarlierSecrets | undefined, texts: readonly string[]): EarlierSecrets {
  const data = texts.map((text) => ({ '': Buffer.from(text).toString('base64') }));
  return { revisions: [], ...known, data: [...(known?.data ?? []), ...data] };
}

/** Returns the stored revisions that are no longer in force. */
export function earlierRevisions(stored: StoredRelease): RevisionRef[] {
  const inForce = revisionsInForce(stored);
  return stored.revisions.filter((ref) => !inForce.includes(ref));
}

/** Returns the revisions that may hold Secret values which the loaded release lacks. */
export function revisionsToMask({ stored, head }: Release): RevisionRef[] {
  return [...earlierRevisions(stored), ...(head.hasDeletedHookSecret ? [head.ref] : [])];
}

/** Returns how much one value, written as `key=value`, counts towards `MAX_MASKED_SIZE`. */
export function sizeToMask(pair: string): number {
  return pair.length + 64;
}

/** Gathers the values of the Secrets in the manifests and hooks of revisions, and of the live ones, each once. */
class DeclaredSecrets {
  /** Each is a Secret's `data`. */
  readonly data: JsonObject[] = [];
  readonly #seen: Set<string>;
  #size = 0;

  /** It stops after the value that takes it past `maxSize`. The values of the Secrets among `known` are left out. */
  constructor(
    private readonly maxSize: number = MAX_MASKED_SIZE,
    known: readonly JsonObject[] = [],
  ) {
    this.#seen = new Set(secretValuesOf(known).map(([key, value]) => `${key}=${value}`));
  }

  get overfull(): boolean {
    return this.#size > this.maxSize;
  }

  /** Adds the values of a revision, and returns by how much that has grown their size. */
  add(record: ParsedRecord): number {
    const before = this.#size;
    const parseHook = partsParser();
    const objects = [record, ...record.hooks].flatMap((part) => {
      const parse = part === record ? parseObjects : parseHook;
      return part.manifest.includes('Secret') ? parse(part.manifest).objects : [];
    });
    this.#addValuesOf(objects);
    return this.#size - before;
  }

  /** Reads the live Secrets among these objects, a few at a time. */
  async readLive(
    objects: readonly { readonly ref: ObjectRef }[],
    read: (ref: ObjectRef) => Promise<JsonObject | undefined>,
  ): Promise<void> {
    const secrets = objects.filter(({ ref }) => isSecret(ref));
    await pLimit(CONCURRENCY).map(secrets, async ({ ref }) => {
      const live = this.overfull ? undefined : await read(ref);
      if (live) this.#addValuesOf([live]);
    });
  }

  #addValuesOf(objects: readonly JsonObject[]): void {
    for (const [key, value] of secretValuesOf(objects)) {
      if (this.overfull) return;
      if (this.#seen.has(`${key}=${value}`)) continue;
      // A parser's string is a slice that keeps its whole manifest alive.
      const pair = structuredClone(`${key}=${value}`);
      this.#seen.add(pair);
      this.#size += sizeToMask(pair);
      this.data.push({ [key]: pair.slice(key.length + 1) });
    }
  }

  /** Reads one revision at a time, and skips those that are pruned or damaged. */
  async read(client: KubeReader, revisions: readonly RevisionRef[]): Promise<void> {
    for (const ref of revisions) {
      if (this.overfull) return;
      try {
        this.add(await readParsedRecord(client, ref));
      } catch (error) {
        if (!isPrunedOrDamaged(error)) throw error;
      }
    }
  }
}

function secretValuesOf(objects: readonly JsonObject[]): [key: string, encoded: string][] {
  return objects
    .filter((object) => isSecret(refOf(object)))
    .flatMap(({ data }) => entriesOf(data))
    .filter((entry): entry is [string, string] => typeof entry[1] === 'string');
}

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
  const [unread, inForce] = [new Set(revisions.map(keyOf)), new Set(releases.flatMap(revisionsInForce).map(keyOf))];
  const records = new Map<string, ReleaseRecord>();
  const declared = new Map(releases.map((stored) => [releaseKey(stored), new DeclaredSecrets()]));
  const quota = new Quota(BULK_BYTES);
  const note = async (stored: JsonObject, ref: RevisionRef): Promise<void> => {
    const parsed = quota.left > 0 && unread.has(keyOf(ref)) && (await parseListed(stored, ref));
    if (!parsed) return;
    const record = summarize(parsed, ref);
    const added = declared.get(releaseKey(ref))?.add(parsed) ?? 0;
    unread.delete(keyOf(ref));
    quota.take(Math.min(added, quota.left));
    if (inForce.has(keyOf(ref)) && quota.take(weightOfText(record.manifest) + weightOfRuns(record.hookRuns)))
      records.set(keyOf(ref), record);
  };
  const names = [...new Set(releases.map(({ name }) => name))];
  const selection = { namespace, names: names.length > MAX_NAMES ? [] : names };
  const states = [...new Set(revisions.map(({ status }) => status))].join(',');
  if (states) await storedInBulk(client, selection, states, note);

  const live = new LiveObjects(client, namespace === undefined);
  return async (stored) => {
    const listed = declared.get(releaseKey(stored));
    declared.delete(releaseKey(stored));
    const secrets = listed ?? new DeclaredSecrets();
    const unlisted = stored.revisions.filter((ref) => !listed || unread.has(keyOf(ref)));
    await secrets.read(client, unlisted);
    const release = await loadRelease(cluster, stored, (ref) => records.get(keyOf(ref)) ?? readRecord(client, ref));
    await secrets.readLive(release.objects, (ref) => live.readFromList(SECRETS, ref));
    return { release, secrets: { revisions: stored.revisions, data: secrets.data } };
  };
}

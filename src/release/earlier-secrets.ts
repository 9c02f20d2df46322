import pLimit from 'p-limit';
import { messageOf } from '../common/errors.js';
import { entriesOf, type JsonObject } from '../common/json.js';
import { isSecret, type ObjectRef, refOf } from '../common/object.js';
import { parseObjects, partsParser } from '../helm/manifest.js';
import { DamagedReleaseError, type ParsedRecord } from '../helm/record.js';
import { type RevisionRef, revisionsInForce, type StoredRelease } from '../helm/revision-ref.js';
import { ReleaseMovedError, readParsedRecord } from '../helm/storage.js';
import type { KubeReader } from '../kube/client.js';
import { SECRETS } from '../kube/resource.js';
import type { Cluster } from './cluster.js';
import type { Release } from './release.js';

const CONCURRENCY = 16;

/** The Secret values of one release that can be looked for in other text. With more, no text of it is shown. */
export const MAX_MASKED_SIZE = 4 << 20;

/** What one value, written as `key=value`, counts towards that. */
export function sizeToMask(pair: string): number {
  return pair.length + 64;
}

/** Gathers the values of the Secrets in the manifests and hooks of revisions, and of the live ones, each once. */
export class DeclaredSecrets {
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

  get size(): number {
    return this.#size;
  }

  get overfull(): boolean {
    return this.#size > this.maxSize;
  }

  add(record: ParsedRecord): void {
    this.#addValues(secretValuesIn(record));
  }

  /** Reads the live Secrets among these objects, a few at a time. */
  async readLive(
    objects: readonly { readonly ref: ObjectRef }[],
    read: (ref: ObjectRef) => Promise<JsonObject | undefined>,
  ): Promise<void> {
    const secrets = objects.filter(({ ref }) => isSecret(ref));
    await pLimit(CONCURRENCY).map(secrets, async ({ ref }) => {
      const live = this.overfull ? undefined : await read(ref);
      if (live) this.#addValues(secretValuesOf([live]));
    });
  }

  #addValues(values: readonly [key: string, encoded: string][]): void {
    for (const [key, value] of values) {
      if (this.overfull) return;
      if (this.#seen.has(`${key}=${value}`)) continue;
      // A parser's string is a slice that keeps its whole manifest alive.
      const pair = structuredClone(`${key}=${value}`);
      this.#seen.add(pair);
      this.#size += sizeToMask(pair);
      this.data.push({ [key]: pair.slice(key.length + 1) });
    }
  }

  /** Reads one revision at a time. One that was pruned meanwhile, or is damaged, has nothing to tell. */
  async read(client: KubeReader, revisions: readonly RevisionRef[]): Promise<void> {
    for (const ref of revisions) {
      if (this.overfull) return;
      try {
        this.add(await readParsedRecord(client, ref));
      } catch (error) {
        if (!(error instanceof ReleaseMovedError || error instanceof DamagedReleaseError)) throw error;
      }
    }
  }
}

function secretValuesIn(record: ParsedRecord): [key: string, encoded: string][] {
  const parseHook = partsParser();
  return [record, ...record.hooks].flatMap((part) => {
    const parse = part === record ? parseObjects : parseHook;
    return part.manifest.includes('Secret') ? secretValuesOf(parse(part.manifest).objects) : [];
  });
}

function secretValuesOf(objects: readonly JsonObject[]): [key: string, encoded: string][] {
  return objects
    .filter((object) => isSecret(refOf(object)))
    .flatMap(({ data }) => entriesOf(data))
    .filter((entry): entry is [string, string] => typeof entry[1] === 'string');
}

/** Looking for a value takes many times its size in memory. */
const MAX_KIB = 512;

/** The Secret values of revisions that are no longer in force. A password that was rotated may still work. */
export interface EarlierSecrets {
  /** Those that need not be read again. */
  readonly revisions: readonly RevisionRef[];
  /** Each is a Secret's `data`. */
  readonly data: readonly JsonObject[];
  /** Why some of the values are not known. */
  readonly problem?: string;
}

export function earlierRevisions(stored: StoredRelease): RevisionRef[] {
  const inForce = revisionsInForce(stored);
  return stored.revisions.filter((ref) => !inForce.includes(ref));
}

/** The revisions with Secret values that the loaded release does not hold. */
export function revisionsToMask({ stored, head }: Release): RevisionRef[] {
  return [...earlierRevisions(stored), ...(head.hasDeletedHookSecret ? [head.ref] : [])];
}

/** Keeps only the values that `current` does not have. It does not fail, since masking must not keep a heal from ending. */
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

/** The values of all stored revisions and of the live Secrets, for a command that works on one release. */
export async function readAllSecrets({ client }: Cluster, { objects, stored }: Release): Promise<EarlierSecrets> {
  const secrets = new DeclaredSecrets();
  await secrets.readLive(objects, (ref) => client.get(SECRETS, ref));
  await secrets.read(client, stored.revisions);
  return { revisions: stored.revisions, data: secrets.data };
}

import pLimit from 'p-limit';
import { parseObjects, partsParser } from '../../helm/manifest.js';
import { DamagedReleaseError, type ParsedRecord } from '../../helm/record.js';
import type { RevisionRef } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readParsedRecord } from '../../helm/storage.js';
import type { KubeReader } from '../../kube/client.js';
import { entriesOf, type JsonObject } from '../../manifest/json.js';
import { isSecret, type ObjectRef, refOf } from '../../manifest/object.js';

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

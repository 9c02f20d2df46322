import { randomBytes } from 'node:crypto';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { SECRETS } from '../../kube/resource.js';
import { type JsonObject, stringAt } from '../../manifest/json.js';
import { annotationOf, type ObjectRef, refOf } from '../../manifest/object.js';
import type { Cluster } from '../cluster.js';
import { ENTRY_PREFIX, entriesIn, FIRST_DEPLOYED, LAST_ARCHIVED, type PackedEntry, stamp } from './state-format.js';

export const MAX_ARCHIVE_SECRETS = 50;
export const JOURNAL_OF = 'keelson.dev/journal-of';
const READ_AT_ONCE = 4;

const lastIdOf = (secret: JsonObject): number => Number(annotationOf(secret, LAST_ARCHIVED));

/** The older entries of a release's journal, in Secrets that are written once. Writers can cross, so an id may stand twice. */
export class JournalArchive {
  constructor(
    private readonly cluster: Cluster,
    private readonly release: ReleaseId,
    private readonly firstDeployedAt: number,
  ) {}

  async add(packed: ReadonlyMap<number, string>): Promise<ObjectRef> {
    const { namespace, name } = this.release;
    const last = Math.max(...packed.keys());
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      type: 'keelson.dev/journal',
      metadata: {
        namespace,
        name: `keelson.journal.${name}.${last}-${randomBytes(3).toString('hex')}`,
        labels: { [JOURNAL_OF]: name },
        annotations: { ...stamp(this.firstDeployedAt), [LAST_ARCHIVED]: String(last) },
      },
      data: Object.fromEntries([...packed].map(([id, value]) => [ENTRY_PREFIX + id, value])),
    };
    return refOf(await this.cluster.stateSecrets.save(secret, false));
  }

  /**
   * Newest first, without the Secrets that end below the id `lowest`. It reads a few at a time, so that an archive of any
   * size takes little memory.
   */
  async *entries(lowest = 0): AsyncGenerator<PackedEntry> {
    const own = (await this.#list())
      .filter((secret) => this.#isOwn(secret) && !(lastIdOf(secret) < lowest))
      .sort((a, b) => lastIdOf(b) - lastIdOf(a));
    for (let from = 0; from < own.length; from += READ_AT_ONCE) {
      const refs = own.slice(from, from + READ_AT_ONCE).map(refOf);
      // One that is gone by now was trimmed, or was a copy that a writer has withdrawn.
      for (const secret of await Promise.all(refs.map((ref) => this.cluster.client.get(SECRETS, ref))))
        if (secret) yield* entriesIn(secret);
    }
  }

  /** Deletes the oldest Secrets beyond the limit, but none with an entry from `keptFrom` on. Says what is gone. */
  async trim(keptFrom: number): Promise<string | undefined> {
    const all = await this.#list();
    const own = all.filter((secret) => this.#isOwn(secret)).sort((a, b) => lastIdOf(a) - lastIdOf(b));
    const dropped = own.slice(0, -MAX_ARCHIVE_SECRETS).filter((secret) => lastIdOf(secret) < keptFrom);
    await this.#delete([...all.filter((secret) => !this.#isOwn(secret)), ...dropped]);
    const newest = dropped.at(-1);
    return (
      newest &&
      `The journal of ${releaseKey(this.release)} is full, so the entries up to #${lastIdOf(newest)}, from before ${stringAt(newest, 'metadata', 'creationTimestamp')}, were dropped. Save "keelson history -o json" to keep more.`
    );
  }

  async removeAll(): Promise<void> {
    await this.#delete(
      (await this.#list()).filter((secret) => Number(annotationOf(secret, FIRST_DEPLOYED)) <= this.firstDeployedAt),
    );
  }

  /** False for what an earlier release of the same name has left. */
  #isOwn(secret: JsonObject): boolean {
    return annotationOf(secret, FIRST_DEPLOYED) === String(this.firstDeployedAt);
  }

  #list(): Promise<JsonObject[]> {
    const { namespace, name } = this.release;
    return this.cluster.client.list(SECRETS, { namespace, labelSelector: `${JOURNAL_OF}=${name}`, metadataOnly: true });
  }

  async #delete(secrets: readonly JsonObject[]): Promise<void> {
    for (const secret of secrets) await this.cluster.stateSecrets.delete(refOf(secret));
  }
}

// This folder keeps a release's state: its journal, its pauses, and what `watch` must remember. All of it is in a
// Secret beside Helm's storage, and older journal entries move to archive Secrets. Start with `StateStore` below, which
// reads and writes them; `state-format.ts` and `packing.ts` define the stored format.

import { retry } from '../../common/async.js';
import { ConflictError, messageOf } from '../../common/errors.js';
import { equal, type JsonObject, stringAt } from '../../common/json.js';
import { annotationOf, refOf } from '../../common/object.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { hasStatus } from '../../kube/api-error.js';
import { SECRETS } from '../../kube/resource.js';
import { findStored } from '../catalog.js';
import type { Cluster } from '../cluster.js';
import type { JournalEntry } from './journal-format.js';
import { JournalAllowance, JournalListing, type Records, supersedes } from './journal-listing.js';
import { type PackedEntry, unpackEntry } from './packing.js';
import {
  entriesIn,
  FIRST_DEPLOYED,
  JOURNAL_OF,
  LAST_ARCHIVED,
  State,
  type StateKey,
  type StateSummary,
  stateName,
} from './state-format.js';

const MAX_CONFLICTS = 30;
export const MAX_ARCHIVE_SECRETS = 50;
const READ_AT_ONCE = 4;

const lastIdOf = (secret: JsonObject): number => Number(annotationOf(secret, LAST_ARCHIVED));

class Conflict extends ConflictError {}

/**
 * Reads and writes the state of one release: its Secret, and the archive that its journal spills into. Each Secret of
 * the archive is written once. Writers can race, so an id may occur twice.
 */
export class StateStore {
  #pass = { firstId: Number.POSITIVE_INFINITY, spilled: false };

  constructor(
    private readonly cluster: Cluster,
    private readonly release: ReleaseId,
    private readonly firstDeployedAt: number,
  ) {}

  async read(): Promise<State> {
    const { namespace, name } = this.release;
    const stored = await this.cluster.client.get(SECRETS, { namespace, name: stateName(name) });
    return new State(this.release, this.firstDeployedAt, stored);
  }

  /** Reads the journal entry by entry, and keeps of each what `allowance` has room for. */
  async records(allowance: JournalAllowance = new JournalAllowance()): Promise<Records> {
    // In this order an entry that moves meanwhile is read twice, rather than not at all.
    const listing = new JournalListing(this.release, allowance);
    await listing.addState(await this.read());
    for await (const packed of this.#archivedEntries()) await listing.add(packed);
    return listing.records;
  }

  /** Returns one entry, with all that it overwrote. */
  async entry(id: number): Promise<JournalEntry | undefined> {
    let found = (await this.read()).entry(id);
    for await (const packed of this.#archivedEntries(id)) {
      const copy = packed.id === id ? unpackEntry(packed) : undefined;
      if (copy && supersedes(copy, found)) found = copy;
    }
    return found;
  }

  /** Trims the archive to its limit, but keeps all that was written since the last call. It warns of what it drops. */
  async endPass(): Promise<string | undefined> {
    const { firstId, spilled } = this.#pass;
    this.#pass = { firstId: Number.POSITIVE_INFINITY, spilled: false };
    if (!spilled) return undefined;
    const all = await this.#listArchive();
    const own = all.filter((secret) => this.#isOwn(secret)).sort((a, b) => lastIdOf(a) - lastIdOf(b));
    const dropped = own.slice(0, -MAX_ARCHIVE_SECRETS).filter((secret) => lastIdOf(secret) < firstId);
    await this.#delete([...all.filter((secret) => !this.#isOwn(secret)), ...dropped]);
    const newest = dropped.at(-1);
    return (
      newest &&
      `The journal of ${releaseKey(this.release)} is full, so the entries up to #${lastIdOf(newest)}, from before ${stringAt(newest, 'metadata', 'creationTimestamp')}, were dropped. Save "keelson history -o json" to keep more.`
    );
  }

  /** Replaces one key by what `next` makes of it. It writes nothing if that is the same. */
  async updateKey<Key extends StateKey>(key: Key, next: (stored: State[Key]) => State[Key]): Promise<void> {
    const known = await this.read();
    if (equal(next(known[key]), known[key])) return;
    await this.update((state) => {
      state[key] = next(state[key]);
    }, known);
  }

  /** Applies `change`, again on a fresh read whenever another writer came first. `known` saves the first read. */
  update<T>(change: (state: State) => T, known?: State): Promise<{ result: T; state: State }> {
    const { cluster } = this;
    const waitMs = (attempt: number): number => Math.random() * 10 * (attempt - 1);
    return retry({ attempts: MAX_CONFLICTS + 1, waitMs, on: (error) => error instanceof Conflict }, async (attempt) => {
      const state = (attempt === 1 && known) || (await this.read());
      const result = change(state);
      const overflow = state.toArchiveSecret();
      const archived = overflow && refOf(await cluster.saveStateSecret(overflow, false));
      const stored = await cluster.saveStateSecret(state.toSecret(), state.exists).catch(async (error: unknown) => {
        if (!(hasStatus(error, 409) || (state.exists && hasStatus(error, 404)))) throw error;
        // The entries are still where they were. A copy that cannot be deleted does no harm.
        if (archived) await cluster.deleteStateSecret(archived).catch(() => undefined);
        throw new Conflict(messageOf(error));
      });
      const { firstId, spilled } = this.#pass;
      this.#pass = { firstId: Math.min(firstId, ...state.written), spilled: spilled || archived !== undefined };
      return { result, state: new State(this.release, this.firstDeployedAt, stored) };
    });
  }

  /** Deletes the archive of this release, and those that earlier releases of its name have left. */
  async deleteArchive(): Promise<void> {
    const all = await this.#listArchive();
    await this.#delete(all.filter((secret) => Number(annotationOf(secret, FIRST_DEPLOYED)) <= this.firstDeployedAt));
  }

  /**
   * Yields the archived entries newest first, and skips the Secrets that end below the id `lowest`. It reads a few
   * Secrets at a time, so that an archive of any size takes little memory.
   */
  async *#archivedEntries(lowest = 0): AsyncGenerator<PackedEntry> {
    const own = (await this.#listArchive())
      .filter((secret) => this.#isOwn(secret) && !(lastIdOf(secret) < lowest))
      .sort((a, b) => lastIdOf(b) - lastIdOf(a));
    for (let from = 0; from < own.length; from += READ_AT_ONCE) {
      const refs = own.slice(from, from + READ_AT_ONCE).map(refOf);
      // One that is gone by now was trimmed, or was a copy that a writer has withdrawn.
      for (const secret of await Promise.all(refs.map((ref) => this.cluster.client.get(SECRETS, ref))))
        if (secret) yield* entriesIn(secret);
    }
  }

  /** Checks that a Secret was not left by an earlier release of the same name. */
  #isOwn(secret: JsonObject): boolean {
    return annotationOf(secret, FIRST_DEPLOYED) === String(this.firstDeployedAt);
  }

  #listArchive(): Promise<JsonObject[]> {
    const { namespace, name } = this.release;
    return this.cluster.client.list(SECRETS, { namespace, labelSelector: `${JOURNAL_OF}=${name}`, metadataOnly: true });
  }

  async #delete(secrets: readonly JsonObject[]): Promise<void> {
    for (const secret of secrets) await this.cluster.deleteStateSecret(refOf(secret));
  }
}

/**
 * Deletes the state of a release that is gone. An owner reference cannot do this: Helm prunes every revision in time,
 * and the state must outlive them.
 */
export async function removeOrphanedState(cluster: Cluster, state: StateSummary): Promise<void> {
  const stored = await findStored(cluster.client, state);
  if (stored && stored.head.status !== 'uninstalled') return;
  await new StateStore(cluster, state, state.firstDeployedAt).deleteArchive();
  await cluster.deleteStateSecret({ namespace: state.namespace, name: stateName(state.name) }, state.resourceVersion);
}

import { retry } from '../../common/async.js';
import { ConflictError, messageOf } from '../../common/errors.js';
import { equal } from '../../common/json.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import { hasStatus } from '../../kube/api-error.js';
import { SECRETS } from '../../kube/resource.js';
import { findStored } from '../catalog.js';
import type { Cluster } from '../cluster.js';
import type { JournalEntry } from './journal-format.js';
import { JournalAllowance, JournalArchive, JournalListing, type Records, supersedes } from './journal-listing.js';
import { State, type StateKey, type StateSummary, stateName, unpackEntry } from './state-format.js';

const MAX_CONFLICTS = 30;

class Conflict extends ConflictError {}

/** Reads and writes the state of one release: its Secret, and the archive that its journal spills into. */
export class StateStore {
  readonly #archive: JournalArchive;
  #pass = { firstId: Number.POSITIVE_INFINITY, spilled: false };

  constructor(
    private readonly cluster: Cluster,
    private readonly release: ReleaseId,
    private readonly firstDeployedAt: number,
  ) {
    this.#archive = new JournalArchive(cluster, release, firstDeployedAt);
  }

  async read(): Promise<State> {
    const stored = await this.cluster.client.get(SECRETS, {
      namespace: this.release.namespace,
      name: stateName(this.release.name),
    });
    return new State(this.release, this.firstDeployedAt, stored);
  }

  /** Reads the journal entry by entry, and keeps of each what `allowance` has room for. */
  async records(allowance: JournalAllowance = new JournalAllowance()): Promise<Records> {
    // In this order an entry that moves meanwhile is read twice, rather than not at all.
    const listing = new JournalListing(this.release, allowance);
    await listing.addState(await this.read());
    for await (const packed of this.#archive.entries()) await listing.add(packed);
    return listing.records;
  }

  /** One entry, with all that it overwrote. */
  async entry(id: number): Promise<JournalEntry | undefined> {
    let found = (await this.read()).entry(id);
    for await (const packed of this.#archive.entries(id)) {
      const copy = packed.id === id ? unpackEntry(packed) : undefined;
      if (copy && supersedes(copy, found)) found = copy;
    }
    return found;
  }

  /** Brings the journal back within its limit, sparing all that was written since the last call. Says what it dropped. */
  async endPass(): Promise<string | undefined> {
    const { firstId, spilled } = this.#pass;
    this.#pass = { firstId: Number.POSITIVE_INFINITY, spilled: false };
    return spilled ? this.#archive.trim(firstId) : undefined;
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
    const { stateSecrets } = this.cluster;
    const waitMs = (attempt: number): number => Math.random() * 10 * (attempt - 1);
    return retry({ attempts: MAX_CONFLICTS + 1, waitMs, on: (error) => error instanceof Conflict }, async (attempt) => {
      const state = (attempt === 1 && known) || (await this.read());
      const result = change(state);
      const archived = state.overflow.size > 0 ? await this.#archive.add(state.overflow) : undefined;
      const stored = await stateSecrets.save(state.toSecret(), state.exists).catch(async (error: unknown) => {
        if (!(hasStatus(error, 409) || (state.exists && hasStatus(error, 404)))) throw error;
        // The entries are still where they were. A copy that cannot be deleted does no harm.
        if (archived) await stateSecrets.delete(archived).catch(() => undefined);
        throw new Conflict(messageOf(error));
      });
      const { firstId, spilled } = this.#pass;
      this.#pass = { firstId: Math.min(firstId, ...state.written), spilled: spilled || archived !== undefined };
      return { result, state: new State(this.release, this.firstDeployedAt, stored) };
    });
  }
}

/**
 * Deletes the state of a release that is gone. An owner reference cannot do this: Helm prunes every revision in time,
 * and the state must outlive them.
 */
export async function removeOrphanedState(cluster: Cluster, state: StateSummary): Promise<void> {
  const stored = await findStored(cluster.client, state);
  if (stored && stored.head.status !== 'uninstalled') return;
  await new JournalArchive(cluster, state, state.firstDeployedAt).removeAll();
  await cluster.stateSecrets.delete({ namespace: state.namespace, name: stateName(state.name) }, state.resourceVersion);
}

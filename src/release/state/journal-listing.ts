import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { type KeelsonError, TooLargeError } from '../../common/errors.js';
import { type Json, type JsonObject, stringAt, stringifyJson } from '../../common/json.js';
import { collectGarbageIfDue, Quota, Weigher, weightOfText } from '../../common/memory.js';
import { annotationOf, isSecret, type ObjectRef, refOf } from '../../common/object.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { SECRETS } from '../../kube/resource.js';
import type { Cluster } from '../cluster.js';
import {
  type Command,
  type JournalEntry,
  type ListedEntry,
  listed,
  withFewChanges,
  withoutValues,
} from './journal-format.js';
import type { Pause } from './pauses.js';
import {
  ENTRY_PREFIX,
  entriesIn,
  FIRST_DEPLOYED,
  LAST_ARCHIVED,
  type PackedEntry,
  type State,
  stamp,
  unpackEntry,
} from './state-format.js';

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

const MIB = 1 << 20;
/** Looking for a Secret value in other text takes many times its size in memory. */
const MAX_SECRET_BYTES = 2 * MIB;
/** In JSON text: control and direction characters, which output escapes, and line breaks, which it makes rows of. */
const SPELLED_OUT = /[\\\p{Cc}\p{Bidi_Control}\u2028\u2029]+/gu;
const SPELLED_OUT_BYTES = 16;
/** Inflating a journal can take minutes, and other work goes on meanwhile. */
const LONGEST_STEP_MS = 20;

/** All that is stored of what was done to a release. */
export interface Records {
  /** Newest first. */
  readonly entries: readonly ListedEntry[];
  readonly commands: readonly Command[];
  readonly pauses: readonly Pause[];
  /** True if the journal holds more Secret values than can be masked. Values and reasons are left out then. */
  readonly valuesWithheld?: boolean;
}

/** The memory for listing journals. Entries lose their values first, then most of their changes, and then none fits. */
export class JournalAllowance {
  readonly withValues: Quota;
  readonly withChanges: Quota;
  readonly bare: Quota;

  /** `times` scales the usual size, which is that for one release or one namespace. */
  constructor(times = 1, whole?: JournalAllowance) {
    this.withValues = new Quota(times * 32 * MIB, whole?.withValues);
    this.withChanges = new Quota(times * 8 * MIB, whole?.withChanges);
    this.bare = new Quota(times * 32 * MIB, whole?.bare);
  }
}

/** Writers can cross, so an id may stand twice. The copy that has come furthest counts, and of equals the first read. */
export function supersedes(copy: JournalEntry, known: JournalEntry | undefined): boolean {
  const progress = ({ confirmed, undoneAt }: JournalEntry): number => (undoneAt ? 2 : Number(confirmed));
  return !known || progress(copy) > progress(known);
}

/** Gathers the records of one release entry by entry. Those that come first keep the most. */
export class JournalListing {
  readonly #entries = new Map<number, ListedEntry>();
  /** Each value once, however many entries hold it. */
  readonly #secrets = new Map<string, string>();
  readonly #secretRoom: Quota;
  readonly #weigher = new Weigher();
  #commands: readonly Command[] = [];
  #pauses: readonly Pause[] = [];
  #valuesWithheld = false;
  #yieldedAt = performance.now();

  constructor(
    private readonly release: ReleaseId,
    private readonly allowance: JournalAllowance,
  ) {
    this.#secretRoom = new Quota(MAX_SECRET_BYTES, allowance.bare);
  }

  get records(): Records {
    const entries = [...this.#entries.values()].sort((a, b) => b.id - a.id);
    if (!this.#valuesWithheld) return { entries, commands: this.#commands, pauses: this.#pauses };
    return {
      entries: entries.map(withoutValues),
      commands: this.#commands.map(({ reason: _reason, ...command }) => command),
      pauses: this.#pauses.map(({ reason: _reason, ...pause }) => pause),
      valuesWithheld: true,
    };
  }

  async addState(state: State): Promise<void> {
    [this.#commands, this.#pauses] = [state.commands, state.pauses];
    if (!this.allowance.bare.take(this.#weigher.weigh([[...this.#commands], [...this.#pauses]]))) throw this.#tooLong();
    for (const packed of state.packedEntries) await this.add(packed);
  }

  async add(packed: PackedEntry): Promise<void> {
    this.#keep({ id: packed.id, ...unpackEntry(packed) });
    if (performance.now() - this.#yieldedAt < LONGEST_STEP_MS) return;
    await nextTurn();
    await collectGarbageIfDue();
    this.#yieldedAt = performance.now();
  }

  #keep(whole: ListedEntry): void {
    if (!supersedes(whole, this.#entries.get(whole.id))) return;
    const { withValues, withChanges, bare } = this.allowance;
    const forms: [Quota, (entry: ListedEntry) => ListedEntry][] = [
      [withValues, (entry) => entry],
      [withChanges, withoutValues],
      [bare, (entry) => withFewChanges(withoutValues(entry))],
    ];
    // Secret values have their own quota.
    const withoutSecrets = listed(whole, () => '');
    const [, shorten] = forms.find(([quota, form]) => quota.take(this.#weigh(form(withoutSecrets)))) ?? [];
    if (!shorten) throw this.#tooLong();
    const entry = shorten(listed(whole, (encoded) => this.#keepSecret(encoded)));
    this.#valuesWithheld ||= isSecret(entry.object) && entry.omittedChanges !== undefined;
    this.#entries.set(entry.id, entry);
  }

  #keepSecret(encoded: string): string {
    const known = this.#secrets.get(encoded);
    if (known !== undefined) return known;
    this.#valuesWithheld ||= !this.#secretRoom.take(weightOfText(encoded));
    if (this.#valuesWithheld) return '';
    this.#secrets.set(encoded, encoded);
    return encoded;
  }

  #weigh({ overwritten, ...entry }: ListedEntry): number {
    const saved = overwritten.map(({ path, before }): Json => ({ path: [...path], before }));
    const values = stringifyJson(entry.changes.flatMap(({ expected, actual }) => [expected, actual]));
    const spelledOut = values.length - values.replace(SPELLED_OUT, '').length;
    return this.#weigher.weigh({ ...entry, overwritten: saved }) + spelledOut * SPELLED_OUT_BYTES;
  }

  #tooLong(): KeelsonError {
    const { namespace, name } = this.release;
    return new TooLargeError(
      `The journal of ${releaseKey(this.release)} does not fit into the memory for reading journals. Read it by itself, with "keelson history ${name} -n ${namespace}". ` +
        `If that fails too, delete the oldest Secrets labelled ${JOURNAL_OF}=${name}.`,
    );
  }
}

import { setImmediate } from 'node:timers/promises';
import { ensure } from '../../common/collections.js';
import { DamagedError, expectedFailure, type KeelsonError, TooLargeError } from '../../common/errors.js';
import type { Json, JsonObject } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import { collectGarbageIfDue, Quota, Weigher, weightOfText } from '../../common/memory.js';
import { annotationOf, isSecret, labelOf, refOf } from '../../common/object.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import type { KubeReader } from '../../kube/client.js';
import { SECRETS } from '../../kube/resource.js';
import { type Selection, selectorFor } from '../catalog.js';
import {
  type Command,
  type JournalEntry,
  type ListedEntry,
  listed,
  withFewChanges,
  withoutValues,
} from './journal-format.js';
import { type PackedEntry, unpackEntry } from './packing.js';
import type { Pause } from './pauses.js';
import { entriesIn, FIRST_DEPLOYED, JOURNAL_OF, State, summaryOf } from './state-format.js';

const MIB = 1 << 20;
/** Searching text for a Secret value takes many times the value's size in memory. */
const MAX_SECRET_BYTES = 2 * MIB;
/** In JSON text: control and direction characters, which output escapes, and line breaks, which it makes rows of. */
const SPELLED_OUT = /[\\\p{Cc}\p{Bidi_Control}\u2028\u2029]+/gu;
const SPELLED_OUT_BYTES = 16;
/** Inflating a journal can take minutes, and other work goes on meanwhile. */
const LONGEST_STEP_MS = 20;

/** The share of the usual allowance for reads that no person has asked for, which have other uses for the memory. */
export const BACKGROUND_READ_SHARE = 0.25;

/** All that is stored of what was done to a release. */
export interface Records {
  /** Newest first. */
  readonly entries: readonly ListedEntry[];
  readonly commands: readonly Command[];
  readonly pauses: readonly Pause[];
  /** True if the journal holds more Secret values than can be masked. Values and reasons are left out then. */
  readonly valuesWithheld?: boolean;
}

/** Limits the memory for listing journals. As it runs out, entries lose their values, and then most of their changes. */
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

/** Gathers the records of one release entry by entry. Those that come first keep the most. */
export class JournalListing {
  readonly #entries = new Map<number, ListedEntry>();
  /** Each value once, however many entries hold it. */
  readonly #secrets = new Map<string, string>();
  readonly #secretQuota: Quota;
  readonly #weigher = new Weigher();
  #commands: readonly Command[] = [];
  #pauses: readonly Pause[] = [];
  #valuesWithheld = false;
  #yieldedAt = performance.now();

  constructor(
    private readonly release: ReleaseId,
    private readonly allowance: JournalAllowance,
  ) {
    this.#secretQuota = new Quota(MAX_SECRET_BYTES, allowance.bare);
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
    await setImmediate();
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
    this.#valuesWithheld ||= !this.#secretQuota.take(weightOfText(encoded));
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

/** Checks whether a copy of an entry is further along than the known one. Writers can race, so an id may occur twice. */
export function supersedes(copy: JournalEntry, known: JournalEntry | undefined): boolean {
  const progress = ({ confirmed, undoneAt }: JournalEntry): number => (undoneAt ? 2 : Number(confirmed));
  return !known || progress(copy) > progress(known);
}

/** All namespaces together may take this many times what one may. */
const NAMESPACES_AT_MOST = 2;

interface ListedRecords {
  readonly release: ReleaseId;
  readonly firstDeployedAt: number;
  readonly records: Records;
}

/**
 * Reads the records of all selected releases, in two lists that are read page by page. `errors` names the releases that
 * cannot be read. Each namespace has its own share of the memory.
 */
export async function listRecords(
  client: KubeReader,
  selection: Selection,
): Promise<{ found: ListedRecords[]; errors: string[] }> {
  const whole = new JournalAllowance(NAMESPACES_AT_MOST);
  const shares = new Map<string, JournalAllowance>();
  const listings = new Map<string, Omit<ListedRecords, 'records'> & { readonly listing: JournalListing }>();
  const errors = new Map<string, string>();
  const attempt = async (key: string, read: () => Promise<void>): Promise<void> => {
    try {
      await read();
    } catch (error) {
      errors.set(key, expectedFailure(error).message);
      listings.delete(key);
    }
  };
  const secrets = async function* (labelSelector: string): AsyncGenerator<JsonObject> {
    const query = { namespace: selection.namespace, pageSize: 100, labelSelector };
    for await (const { items } of client.pages(SECRETS, query)) yield* items;
  };

  // In this order an entry that moves meanwhile is read twice, rather than not at all.
  for await (const secret of secrets(selectorFor('owner=keelson', selection))) {
    const summary = summaryOf(secret);
    if (!summary) continue;
    const { namespace, name, firstDeployedAt } = summary;
    const key = `${releaseKey(summary)}/${firstDeployedAt}`;
    await attempt(key, async () => {
      if (Number.isNaN(firstDeployedAt))
        throw new DamagedError(
          `The state of ${releaseKey(summary)} lacks its annotation ${FIRST_DEPLOYED}. Delete it.`,
        );
      const release = { namespace, name };
      const share = ensure(shares, namespace, () => new JournalAllowance(1, whole));
      const listing = new JournalListing(release, share);
      listings.set(key, { release, firstDeployedAt, listing });
      await listing.addState(new State(release, firstDeployedAt, secret));
    });
  }
  const { names } = selection;
  for await (const secret of secrets(names.length > 0 ? `${JOURNAL_OF} in (${names.join(',')})` : JOURNAL_OF)) {
    const key = [refOf(secret).namespace, labelOf(secret, JOURNAL_OF), annotationOf(secret, FIRST_DEPLOYED)].join('/');
    const listing = listings.get(key)?.listing;
    if (!listing) continue;
    await attempt(key, async () => {
      for (const packed of entriesIn(secret)) await listing.add(packed);
    });
  }
  const found = [...listings.values()].map(({ listing, ...rest }) => ({ ...rest, records: listing.records }));
  return { found, errors: [...errors.values()] };
}

import { randomBytes } from 'node:crypto';
import type * as z from 'zod';
import { TooLargeError } from '../../common/errors.js';
import { entriesOf, type JsonObject, objectAt, stringAt } from '../../common/json.js';
import { digestOf, tryParseJson } from '../../common/json-text.js';
import { annotationOf, labelOf, refOf, resourceVersionOf } from '../../common/object.js';
import type { RememberedCauses } from '../../drift/finding.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import { heldSchema, type StoredHeld, type Verification, verificationSchema } from './careful-format.js';
import { type Command, commandSchema, entrySchema, type JournalEntry, listOf } from './journal-format.js';
import {
  authorsSchema,
  rememberedSchema,
  type StoredAuthors,
  type StoredHolds,
  storedHoldsSchema,
} from './observation-format.js';
import { ENTRY_PREFIX, HOLDS, type PackedEntry, pack, packedBytes, packedIn, unpack, unreadable } from './packing.js';
import { type Pause, type PausedChange, pausedChangeSchema, pauseSchema } from './pauses.js';
import { type RevisionAuthor, revisionAuthorSchema } from './revision-authors.js';

const STATE_FORMAT = '1';
const OTHER_FORMAT = `is not in format ${STATE_FORMAT}. Use the newer Keelson that wrote it, or delete it`;
const NO_ROOM_FOR_HOLDS = 'has no room for so many held changes. Heal them, or keep them as values';
export const ENTRIES_PER_SECRET = 100;
/** A Secret holds 1 MiB. Older entries move to the archive beyond the smaller figure; one entry may take the larger. */
export const JOURNAL_BYTES = { usual: 256 << 10, most: 900 << 10 } as const;

export const JOURNAL_OF = 'keelson.dev/journal-of';
const FORMAT = 'keelson.dev/format';
export const FIRST_DEPLOYED = 'keelson.dev/first-deployed';
/** An annotation, so that a metadata-only watch sees it. */
const PAUSES = 'keelson.dev/pauses';
const PAUSED_CHANGES = 'paused-changes';
/** The highest id that has left this Secret, so that none is used twice. */
export const LAST_ARCHIVED = 'keelson.dev/last-archived';
/** How many commands have been recorded, so that a metadata-only watch knows when to read them. */
const SERIAL = 'keelson.dev/commands';
const COMMANDS = 'commands';
/** The revision that the key `holds` is about, so that a metadata-only watch knows whether there are any to read. */
const HOLDS_REVISION = 'keelson.dev/holds';
/** How many changes the key `authors` lists, so that it is read only where there are any. */
const AUTHOR_COUNT = 'keelson.dev/authors';
const AUTHORS = 'authors';
/** The revision and the digest of the key `held`, so that a metadata-only watch knows when to read it. */
const HELD_VERSION = 'keelson.dev/held';
const HELD = 'held';
/** An annotation, so that following a rollout costs no request. */
const VERIFICATIONS = 'keelson.dev/verifying';
/** An annotation, so that every command knows of a revision by hand without a request. */
const RELEASED_BY = 'keelson.dev/released-by';
export const MOST_COMMANDS = { count: 500, bytes: 48 << 10 } as const;

/** The keys of the state that hold what `watch` has seen. */
export type StateKey = 'holds' | 'authors' | 'remembered' | 'pausedChanges' | 'releasedBy';

/** What the metadata of a state Secret says. */
export interface StateSummary extends ReleaseId {
  readonly resourceVersion: string;
  /** Of the release that the state belongs to. */
  readonly firstDeployedAt: number;
  readonly pauses: readonly Pause[];
  readonly serial?: number;
  readonly holdsRevision?: number;
  readonly hasAuthors?: boolean;
  readonly heldVersion?: string;
  readonly verifications?: readonly Verification[];
  readonly releasedBy?: readonly RevisionAuthor[];
}

/** Returns the name of the Secret that holds a release's state. */
export function stateName(release: string): string {
  return `keelson.state.${release}`;
}

/** Reads the metadata of a state Secret. It returns undefined for any other Secret. */
export function summaryOf(secret: JsonObject): StateSummary | undefined {
  const name = labelOf(secret, 'name');
  const ref = refOf(secret);
  if (labelOf(secret, 'owner') !== 'keelson' || !name || ref.name !== stateName(name)) return undefined;
  return {
    name,
    namespace: ref.namespace ?? '',
    resourceVersion: resourceVersionOf(secret),
    firstDeployedAt: Number(annotationOf(secret, FIRST_DEPLOYED)),
    pauses: parseList(annotationOf(secret, PAUSES), pauseSchema) ?? [],
    serial: Number(annotationOf(secret, SERIAL)) || undefined,
    holdsRevision: Number(annotationOf(secret, HOLDS_REVISION)) || undefined,
    hasAuthors: annotationOf(secret, AUTHOR_COUNT) !== undefined,
    heldVersion: annotationOf(secret, HELD_VERSION),
    verifications: parseList(annotationOf(secret, VERIFICATIONS), verificationSchema),
    releasedBy: parseList(annotationOf(secret, RELEASED_BY), revisionAuthorSchema),
  };
}

/** Holds one release's state. Each part is compressed by itself, so that a write need not unpack the others. */
export class State {
  /** The ids that `putEntry` has stored. */
  readonly written: number[] = [];
  /** Packed entries, by id, that no longer fit. */
  readonly #overflow = new Map<number, string>();
  readonly #data: Map<string, string>;
  readonly #annotations: JsonObject;
  /** The Secret's `namespace/name`. */
  readonly #secret: string;

  /** A `stored` Secret that an earlier release of the same name has left counts as empty. */
  constructor(
    private readonly release: ReleaseId,
    private readonly firstDeployedAt: number,
    private readonly stored: JsonObject | undefined,
  ) {
    this.#secret = `${release.namespace}/${stateName(release.name)}`;
    const summary = stored && summaryOf(stored);
    if (stored && (!summary || annotationOf(stored, FORMAT) !== STATE_FORMAT))
      throw unreadable(this.#secret, OTHER_FORMAT);
    const current = summary?.firstDeployedAt === firstDeployedAt ? stored : undefined;
    this.#data = new Map(entriesOf(current?.data).map(([key, value]) => [key, String(value)]));
    this.#annotations = { ...objectAt(current, 'metadata', 'annotations') };
  }

  get exists(): boolean {
    return this.stored !== undefined;
  }

  get resourceVersion(): string {
    return resourceVersionOf(this.stored);
  }

  /** The ids of the entries in this Secret, oldest first. */
  get entryIds(): number[] {
    return this.packedEntries.map(({ id }) => id).reverse();
  }

  entry(id: number): JournalEntry | undefined {
    return this.#unpacked(ENTRY_PREFIX + id, entrySchema);
  }

  /** The entries that have not moved to the archive, newest first. */
  get packedEntries(): PackedEntry[] {
    return packedIn(this.#data, this.#secret);
  }

  /** Stores an entry, under the next id unless one is given. */
  putEntry(entry: JournalEntry, id = Math.max(this.entryIds.at(-1) ?? 0, this.#lastArchived) + 1): number {
    const packed = pack(ENTRY_PREFIX + id, entry);
    if (packed === undefined || packedBytes(packed) > JOURNAL_BYTES.most)
      throw new TooLargeError(
        'the values to be overwritten are too large for the journal. Save them, and restore the object by hand',
      );
    const others = this.entryIds.filter((other) => other !== id);
    this.removeEntry(id);
    const size = [...this.#data.values()].reduce((sum, value) => sum + packedBytes(value), 0);
    const room = Math.min(JOURNAL_BYTES.usual, JOURNAL_BYTES.most - packedBytes(packed));
    if (others.length >= ENTRIES_PER_SECRET || size > room) this.#moveToOverflow(others);
    this.#data.set(ENTRY_PREFIX + id, packed);
    this.written.push(id);
    return id;
  }

  #moveToOverflow(ids: readonly number[]): void {
    for (const id of ids) {
      this.#overflow.set(id, this.#data.get(ENTRY_PREFIX + id) ?? '');
      this.removeEntry(id);
    }
    this.#annotations[LAST_ARCHIVED] = String(Math.max(this.#lastArchived, ...ids));
  }

  get #lastArchived(): number {
    return Number(stringAt(this.#annotations, LAST_ARCHIVED)) || 0;
  }

  removeEntry(id: number): void {
    this.#data.delete(ENTRY_PREFIX + id);
  }

  get pauses(): Pause[] {
    const pauses = parseList(stringAt(this.#annotations, PAUSES), pauseSchema);
    if (!pauses) throw unreadable(this.#secret, `has a damaged annotation ${PAUSES}. Remove it, and pause again`);
    return pauses;
  }

  set pauses(pauses: Pause[]) {
    this.#annotations[PAUSES] = pauses.length > 0 ? JSON.stringify(pauses) : undefined;
    if (!pauses.some(({ untilAdopted }) => untilAdopted)) this.#data.delete(PAUSED_CHANGES);
  }

  get pausedChanges(): PausedChange[] {
    return this.#unpacked(PAUSED_CHANGES, () => listOf(pausedChangeSchema())) ?? [];
  }

  set pausedChanges(changes: PausedChange[]) {
    this.#pack(PAUSED_CHANGES, changes, 'has no room for so many paused changes. End the pause with "keelson resume"');
  }

  get serial(): number {
    return Number(stringAt(this.#annotations, SERIAL)) || 0;
  }

  nextSerial(): number {
    this.#annotations[SERIAL] = String(this.serial + 1);
    return this.serial;
  }

  /** The recorded commands, oldest first. */
  get commands(): Command[] {
    return this.#unpacked(COMMANDS, () => listOf(commandSchema())) ?? [];
  }

  /** Records commands, and drops the oldest ones if there is no room. */
  record(...commands: Omit<Command, 'serial'>[]): void {
    const numbered = commands.map((command) => ({ ...command, serial: this.nextSerial() }));
    let kept = [...this.commands, ...numbered].slice(-MOST_COMMANDS.count);
    let packed = pack(COMMANDS, kept);
    while (packed === undefined || packedBytes(packed) > MOST_COMMANDS.bytes) {
      kept = kept.slice(Math.ceil(kept.length / 10));
      packed = pack(COMMANDS, kept);
    }
    this.#data.set(COMMANDS, packed);
  }

  get remembered(): Record<string, RememberedCauses> {
    return this.#unpacked('remembered', rememberedSchema) ?? {};
  }

  set remembered(value: Record<string, RememberedCauses>) {
    this.#pack('remembered', value, 'has no room for so many fields that hooks wrote. Cover them with an ignore rule');
  }

  get holds(): StoredHolds | undefined {
    return this.#unpacked(HOLDS, storedHoldsSchema);
  }

  set holds(holds: StoredHolds | undefined) {
    this.#annotations[HOLDS_REVISION] = holds && String(holds.revision);
    if (holds) this.#pack(HOLDS, holds, NO_ROOM_FOR_HOLDS);
    else this.#data.delete(HOLDS);
  }

  get heldVersion(): string | undefined {
    return stringAt(this.#annotations, HELD_VERSION);
  }

  get held(): StoredHeld | undefined {
    return this.#unpacked(HELD, heldSchema);
  }

  set held(held: StoredHeld | undefined) {
    this.#annotations[HELD_VERSION] = held && `${held.revision}:${digestOf(held).slice(0, 16)}`;
    if (held) this.#pack(HELD, held, NO_ROOM_FOR_HOLDS);
    else this.#data.delete(HELD);
  }

  get verifications(): Verification[] {
    return parseList(stringAt(this.#annotations, VERIFICATIONS), verificationSchema) ?? [];
  }

  set verifications(all: Verification[]) {
    this.#annotations[VERIFICATIONS] = all.length > 0 ? JSON.stringify(all) : undefined;
  }

  get releasedBy(): RevisionAuthor[] {
    return parseList(stringAt(this.#annotations, RELEASED_BY), revisionAuthorSchema) ?? [];
  }

  set releasedBy(authors: RevisionAuthor[]) {
    this.#annotations[RELEASED_BY] = JSON.stringify(authors);
  }

  endVerification(id: number): void {
    this.verifications = this.verifications.filter((one) => one.id !== id);
  }

  get authors(): StoredAuthors {
    return this.#unpacked(AUTHORS, authorsSchema) ?? [];
  }

  set authors(authors: StoredAuthors) {
    const packed = authors.length > 0 ? pack(AUTHORS, authors) : undefined;
    this.#annotations[AUTHOR_COUNT] = packed && String(authors.length);
    if (packed) this.#data.set(AUTHORS, packed);
    else this.#data.delete(AUTHORS);
  }

  /** Reads one key. The schema is built only if the key is there. */
  #unpacked<T>(key: string, schema: () => z.ZodType<T>): T | undefined {
    const packed = this.#data.get(key);
    return packed === undefined ? undefined : unpack(this.#secret, key, packed, schema());
  }

  #pack(key: string, value: unknown, ifTooLarge: string): void {
    const packed = pack(key, value);
    if (packed === undefined) throw unreadable(this.#secret, ifTooLarge);
    this.#data.set(key, packed);
  }

  toSecret(): JsonObject {
    const { name } = this.release;
    const labels = { ...objectAt(this.stored, 'metadata', 'labels'), owner: 'keelson', name };
    const metadata = { name: stateName(name), resourceVersion: this.resourceVersion || undefined, labels };
    return this.#secretOf('keelson.dev/state', metadata, this.#annotations, Object.fromEntries(this.#data));
  }

  /** Returns a Secret for the entries that no longer fit, if there are any. It must be saved before the state is. */
  toArchiveSecret(): JsonObject | undefined {
    if (this.#overflow.size === 0) return undefined;
    const last = Math.max(...this.#overflow.keys());
    const name = `keelson.journal.${this.release.name}.${last}-${randomBytes(3).toString('hex')}`;
    const metadata = { name, labels: { [JOURNAL_OF]: this.release.name } };
    const data = Object.fromEntries([...this.#overflow].map(([id, packed]) => [ENTRY_PREFIX + id, packed]));
    return this.#secretOf('keelson.dev/journal', metadata, { [LAST_ARCHIVED]: String(last) }, data);
  }

  #secretOf(type: string, metadata: JsonObject, ownAnnotations: JsonObject, data: JsonObject): JsonObject {
    const { namespace } = this.release;
    const annotations = { ...ownAnnotations, [FORMAT]: STATE_FORMAT, [FIRST_DEPLOYED]: String(this.firstDeployedAt) };
    return { apiVersion: 'v1', kind: 'Secret', type, metadata: { ...metadata, namespace, annotations }, data };
  }
}

/** Returns the journal entries in a Secret of the archive, newest first. */
export function entriesIn(secret: JsonObject): PackedEntry[] {
  const { namespace, name } = refOf(secret);
  if (annotationOf(secret, FORMAT) !== STATE_FORMAT) throw unreadable(`${namespace}/${name}`, OTHER_FORMAT);
  return packedIn(entriesOf(secret.data), `${namespace}/${name}`);
}

/** Parses the list in an annotation. It returns undefined if that is damaged. */
function parseList<T>(text: string | undefined, item: () => z.ZodType<T>): T[] | undefined {
  if (text === undefined) return [];
  try {
    return listOf(item()).parse(tryParseJson(text));
  } catch {
    return undefined;
  }
}

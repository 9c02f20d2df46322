import { replay } from '../../engine/state/commands.js';
import type { NumberedEntry } from '../../engine/state/journal-format.js';
import { JournalAllowance, JournalListing, type Records } from '../../engine/state/journal-listing.js';
import { type Pause, unexpired } from '../../engine/state/pauses.js';
import type { StateSummary } from '../../engine/state/state-format.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import { eventsIn, showEntry, showHappening } from '../../report/journal.js';
import { fairLimit } from '../../runtime/fair-limit.js';
import { formatTime } from '../../util/duration.js';
import type { RecordAccess } from '../events.js';
import type { AuditEntry } from './open-drift.js';

/** An unconfirmed heal that is older than this was cut short. */
const UNDER_WAY_MS = 60_000;
/** A line holds less than `history` shows, and the controller has other uses for its memory. */
const SHARE_OF_HISTORY = 0.25;

/** Any number of releases may have a new command at once. */
const journalTurns = fairLimit(2);

/** `underWay` are heals by command that are not confirmed yet, and so are recorded later. */
type Commands = Readonly<{ events: AuditEntry[]; underWay: AuditEntry[] }>;

/** Follows the pauses, resumes, undos and heals that people run. Earlier ones are left to `history`. */
export class CommandFollower {
  #serial: number;
  #pauses: readonly Pause[];
  /** Of the state as it was last read. The watch can be behind that. */
  #version = 0;

  constructor(
    private readonly release: ReleaseId,
    readonly access: RecordAccess,
    state: StateSummary | undefined,
    now: number,
  ) {
    this.#serial = state?.serial ?? 0;
    this.#pauses = unexpired(state?.pauses ?? [], now);
  }

  /** It sends a request only if the metadata shows a new command. */
  async see(state: StateSummary | undefined, now: number): Promise<AuditEntry[]> {
    const behind = state && Number(state.resourceVersion) <= this.#version;
    if (!behind && (state?.serial ?? 0) !== this.#serial) return (await this.read(now)).events;
    const pauses = behind ? this.#pauses : (state?.pauses ?? []);
    return this.#advance({ pauses, commands: [], entries: [] }, now);
  }

  read(now: number): Promise<Commands> {
    return journalTurns(this.release.namespace, () => this.#read(now));
  }

  /** The line for the end of the release, with all its records. */
  uninstalled(now: number): Promise<AuditEntry> {
    return journalTurns(this.release.namespace, () => this.#uninstalled(now));
  }

  async #read(now: number): Promise<Commands> {
    const { store } = this.access;
    const listing = new JournalListing(this.release, new JournalAllowance(SHARE_OF_HISTORY));
    const state = await store.read();
    // The count starts again if the state was deleted.
    const seen = state.serial < this.#serial ? 0 : this.#serial;
    const isNew = ({ serial = 0 }: { readonly serial?: number }): boolean => serial > seen;
    await listing.addState(state);
    const latest = listing.records;
    const recent = latest.entries;
    const complete = [...latest.commands, ...recent].filter(isNew).length >= state.serial - seen;
    const { entries } = complete ? latest : await this.#records();
    const { pauses } = latest;
    const commands = latest.commands.filter(isNew);
    const healed = entries
      .filter((entry) => isNew(entry) && (entry.serial ?? 0) <= state.serial)
      .sort((a, b) => a.id - b.id);
    const underWay = recent.filter(
      ({ manual, confirmed, at }) => manual && !confirmed && now - Date.parse(at) < UNDER_WAY_MS,
    );
    this.access.redactor.learnHealedSecrets(entries);
    [this.#serial, this.#version] = [state.serial, Number(state.resourceVersion)];
    return {
      events: [...healed.map((entry) => this.#healed(entry)), ...this.#advance({ commands, pauses, entries }, now)],
      underWay: underWay.map((entry) => this.#healed(entry)),
    };
  }

  async #uninstalled(now: number): Promise<AuditEntry> {
    const records = await this.#records();
    this.access.redactor.learnHealedSecrets(records.entries);
    const journal = records.entries.map((entry) => this.#show(entry));
    const commands = eventsIn(records, this.access.redactor, formatTime(now));
    return { event: 'uninstalled', changes: [], journal, commands };
  }

  #records(): Promise<Records> {
    return this.access.store.records(new JournalAllowance(SHARE_OF_HISTORY));
  }

  #advance({ commands, pauses, entries }: Records, now: number): AuditEntry[] {
    const after = unexpired(pauses, now);
    const happenings = replay(this.#pauses, commands, after, formatTime(now));
    this.#pauses = after;
    return happenings.map((happening) => {
      const { time: _time, id, ...shown } = showHappening(happening, this.access.redactor);
      const undone = entries.find((entry) => entry.id === id);
      return { ...shown, changes: undone ? this.#show(undone).changes : [], id: id?.toString() };
    });
  }

  #healed(entry: NumberedEntry): AuditEntry {
    const { object, changes, healedBy, id } = this.#show(entry);
    return { event: 'healed', object, changes, user: healedBy, manual: true, id: id.toString() };
  }

  #show(entry: NumberedEntry): ReturnType<typeof showEntry> {
    return showEntry(entry, this.access.redactor, entry.revision >= this.access.knownFrom);
  }
}

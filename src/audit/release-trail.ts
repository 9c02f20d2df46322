import { fairLimit, retry } from '../common/async.js';
import { messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import { objectKey } from '../common/object.js';
import { formatTime } from '../common/units.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { isUnanswered } from '../kube/api-error.js';
import { type NumberedEntry, replayCommands } from '../release/state/journal-format.js';
import {
  BACKGROUND_READ_SHARE,
  JournalAllowance,
  JournalListing,
  type Records,
} from '../release/state/journal-listing.js';
import { type Pause, unexpired } from '../release/state/pauses.js';
import type { StateSummary } from '../release/state/state-format.js';
import {
  type DriftEvent,
  type GuardedReleaseId,
  guardedReleaseKey,
  type JournalAccess,
  type ReleaseEvent,
  type ReleaseView,
} from '../report/events.js';
import { eventsIn, showCommandEvent, showEntry } from '../report/history.js';
import type { Redactor } from '../report/masking/redactor.js';
import type { AuditSink } from './audit-line.js';
import { type AuditEntry, auditEntryOf, OpenDrift } from './open-drift.js';
import { RecordedFindings } from './recorded-findings.js';
import { RecordedPause } from './recorded-pause.js';

/** An unconfirmed heal that is older than this was cut short. */
const UNDER_WAY_MS = 60_000;
const READ_RETRIES = { attempts: 3, waitMs: 500, on: isUnanswered } as const;

/** Limits the reads of journals, since any number of releases may have a new command at once. */
const journalReads = fairLimit(2);

/** Turns the events of one release into audit lines. Some need a read, so they are queued and never delay the guard. */
export class ReleaseTrail {
  #open = new OpenDrift();
  #findings: RecordedFindings | undefined;
  readonly #pauseOfAll = new RecordedPause();
  #commands: CommandFollower | undefined;
  /** Events wait for the end of their pass, which may yet find a Secret that holds one of their values. */
  #waiting: DriftEvent[] = [];
  #waitingForView: ReleaseEvent[] = [];
  #queue: Promise<void> = Promise.resolve();

  constructor(
    private readonly scope: { readonly log: Logger; now(): number },
    private readonly subject: GuardedReleaseId,
    private readonly sinks: readonly AuditSink[],
  ) {}

  record(event: DriftEvent): void {
    if (event.kind === 'denied') this.#write([auditEntryOf(event, []) ?? []].flat(), this.scope.now());
    else this.#waiting.push(event);
  }

  /** What an upgrade did is found during a pass, and so waits for its end too. The others come after a pass. */
  recordReleaseEvent(event: ReleaseEvent): void {
    if (event.event === 'wiped' || event.event === 'adopted') this.#waitingForView.push(event);
    else void this.#enqueue(async (now) => this.#write([event], now));
  }

  maskAgain(redactor: Redactor): void {
    this.#waitingForView = this.#waitingForView.map(({ object, changes, ...rest }) => ({
      ...rest,
      object,
      changes: changes.map((change) => (object ? redactor.remaskChange(object, change) : change)),
    }));
    this.#waiting = this.#waiting.map((event) => {
      if ('reason' in event) return { ...event, reason: redactor.message(event.reason) };
      if (!('changes' in event)) return event;
      return { ...event, changes: event.changes.map((change) => redactor.remaskChange(event.object, change)) };
    });
    void this.#enqueue(async () => this.#open.maskAgain(redactor));
  }

  stateSeen(access: JournalAccess, state: StateSummary | undefined): void {
    void this.#enqueue(async (now) => {
      if (this.#commands?.access !== access) this.#commands = new CommandFollower(this.subject, access, state, now);
      const commands = this.#commands;
      this.#writeCommands(await retry(READ_RETRIES, () => commands.update(state, now)), now);
    });
  }

  /** Writes the events that wait, and what `view` adds to them. It resolves when every line so far is written. */
  flush(view?: ReleaseView): Promise<void> {
    const [waiting, upgraded] = [this.#waiting.splice(0), this.#waitingForView.splice(0)];
    return this.#enqueue(async (now) => {
      for (const { object, changes } of upgraded) if (object) this.#open.forget(object, changes);
      this.#write(upgraded, now);
      const heals = waiting.filter((event) => event.kind === 'corrected');
      for (const { object, changes } of heals) this.#open.forget(object, changes);
      const healed = heals.flatMap((event) => auditEntryOf(event, []) ?? []);
      this.#findings ??= new RecordedFindings(now);
      const findings = this.#findings;
      this.#write([...healed, ...healed.flatMap((entry) => findings.healed(entry))], now);
      const { atStart } = this.#open;
      if (view) this.#write(this.#pauseOfAll.update(view, atStart, now), now);
      const seen = await this.#withoutHealsByCommand(view ? this.#open.update(view, now) : [], now);
      const failures = waiting
        .filter(({ kind }) => kind !== 'corrected' && kind !== 'detected')
        .flatMap((event) => auditEntryOf(event, this.#open.changesOn(event.object)) ?? [])
        .map((entry) => (entry.event === 'held' ? { ...entry, atStart } : entry));
      const found = [...seen, ...failures, ...(view ? findings.update(view, atStart) : [])];
      this.#write(
        found.map((entry) => (view && isMissed(entry, view) ? { ...entry, missed: true } : entry)),
        now,
      );
    });
  }

  /** Writes the line for an uninstall. It resolves once the records have been read, or cannot be. */
  uninstalled(access: JournalAccess): Promise<void> {
    void this.flush();
    return this.#enqueue(async (now) => {
      const commands = new CommandFollower(this.subject, access, undefined, now);
      const event = await retry(READ_RETRIES, () => commands.uninstalled(now)).catch((error: unknown): AuditEntry => {
        return { event: 'uninstalled', changes: [], reason: `Its journal could not be read: ${messageOf(error)}` };
      });
      [this.#open, this.#commands] = [new OpenDrift(), undefined];
      this.#write([event], now);
    });
  }

  /**
   * Drops `resolved` for what `keelson heal` restored. It saves its journal entry before it writes, so a read shows it.
   */
  async #withoutHealsByCommand(seen: readonly AuditEntry[], now: number): Promise<readonly AuditEntry[]> {
    if (!seen.some(({ event }) => event === 'resolved')) return seen;
    const { events = [], underWay = [] } = (await this.#commands?.read(now).catch(this.#warn)) ?? {};
    this.#writeCommands(events, now);
    const fieldKeys = ({ object, changes }: AuditEntry): string[] =>
      changes.map(({ field }) => `${object && objectKey(object)} ${field}`);
    const healed = new Set([...events, ...underWay].filter(({ event }) => event === 'healed').flatMap(fieldKeys));
    return seen.flatMap((one) => {
      if (one.event !== 'resolved') return one;
      const keys = fieldKeys(one);
      const changes = one.changes.filter((_, index) => !healed.has(keys[index] ?? ''));
      return changes.length > 0 ? { ...one, changes } : [];
    });
  }

  #writeCommands(events: readonly AuditEntry[], now: number): void {
    for (const { event, object, changes } of events)
      if (event === 'healed' && object) this.#open.markHealed(object, changes);
    this.#write(events, now);
  }

  #enqueue(step: (now: number) => Promise<void>): Promise<void> {
    const now = this.scope.now();
    this.#queue = this.#queue.then(() => step(now)).catch(this.#warn);
    return this.#queue;
  }

  readonly #warn = (error: unknown): undefined => {
    const message = `The audit trail cannot read the commands that were run, and tries again at the next change: ${messageOf(error)}`;
    this.scope.log.warn({ release: guardedReleaseKey(this.subject) }, message);
  };

  #write(events: readonly AuditEntry[], now: number): void {
    const { namespace, name, remote } = this.subject;
    const time = formatTime(now);
    for (const { event, ...rest } of events)
      for (const sink of this.sinks)
        sink.write({ time, event, release: { namespace, name }, cluster: remote?.cluster, ...rest });
  }
}

/** Checks whether something that stood at the start is of a kind that a DriftReport lists, and the stored one lacks it. */
function isMissed(
  { event, atStart, object, changes, risks, reason, until }: AuditEntry,
  { reportedBefore }: ReleaseView,
): boolean {
  const isListed =
    event === 'drift' ? reason === undefined || until !== undefined : ['risk', 'stray', 'pod'].includes(event);
  if (!atStart || !object || !isListed) return false;
  // In doubt, a risk is better told twice than never.
  if (!reportedBefore) return event === 'risk';
  if (risks) return risks.some((risk) => !reportedBefore.hasRisk(object, risk));
  if (event !== 'drift') return !reportedBefore.hasObject(object);
  return changes.some((change) => !reportedBefore.hasChange(object, change));
}

/** `underWay` are heals by command that are not confirmed yet, and so are recorded later. */
type Commands = Readonly<{ events: AuditEntry[]; underWay: AuditEntry[] }>;

/** Follows the pauses, resumes, undos and heals that people run. Earlier ones are left to `history`. */
class CommandFollower {
  #serial: number;
  #pauses: readonly Pause[];
  /** The resource version of the state that was last read. The watch can be behind that. */
  #version = 0;

  constructor(
    private readonly release: ReleaseId,
    readonly access: JournalAccess,
    state: StateSummary | undefined,
    now: number,
  ) {
    this.#serial = state?.serial ?? 0;
    this.#pauses = unexpired(state?.pauses ?? [], now);
  }

  /** Returns the entries for new commands and expired pauses. It sends a request only if there is a new command. */
  async update(state: StateSummary | undefined, now: number): Promise<AuditEntry[]> {
    const behind = state && Number(state.resourceVersion) <= this.#version;
    if (!behind && (state?.serial ?? 0) !== this.#serial) return (await this.read(now)).events;
    const pauses = behind ? this.#pauses : (state?.pauses ?? []);
    return this.#advance({ pauses, commands: [], entries: [] }, now);
  }

  read(now: number): Promise<Commands> {
    return journalReads(this.release.namespace, () => this.#read(now));
  }

  async #read(now: number): Promise<Commands> {
    const { store } = this.access;
    const listing = new JournalListing(this.release, new JournalAllowance(BACKGROUND_READ_SHARE));
    const state = await store.read();
    // The count starts again if the state was deleted.
    const seen = state.serial < this.#serial ? 0 : this.#serial;
    const isNew = ({ serial = 0 }: { readonly serial?: number }): boolean => serial > seen;
    await listing.addState(state);
    const latest = listing.records;
    const { entries: recent, pauses } = latest;
    const commands = latest.commands.filter(isNew);
    const complete = commands.length + recent.filter(isNew).length >= state.serial - seen;
    const { entries } = complete ? latest : await this.#records();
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

  /** Returns the entry for an uninstall, with all of the release's records. */
  async uninstalled(now: number): Promise<AuditEntry> {
    const records = await journalReads(this.release.namespace, () => this.#records());
    this.access.redactor.learnHealedSecrets(records.entries);
    const journal = records.entries.map((entry) => this.#show(entry));
    const commands = eventsIn(records, this.access.redactor, formatTime(now));
    return { event: 'uninstalled', changes: [], journal, commands };
  }

  #records(): Promise<Records> {
    return this.access.store.records(new JournalAllowance(BACKGROUND_READ_SHARE));
  }

  #advance({ commands, pauses, entries }: Records, now: number): AuditEntry[] {
    const after = unexpired(pauses, now);
    const commandEvents = replayCommands(this.#pauses, commands, after, formatTime(now));
    this.#pauses = after;
    return commandEvents.map((commandEvent) => {
      const { time: _time, id, ...shown } = showCommandEvent(commandEvent, this.access.redactor, entries);
      const undone = entries.find((entry) => entry.id === id);
      const putBack = undone?.changes.filter(({ field }) => !undone.stillHealed?.includes(field)) ?? [];
      return {
        ...shown,
        changes: undone ? this.#show({ ...undone, changes: putBack }).changes : [],
        id: id?.toString(),
      };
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

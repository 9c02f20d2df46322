import type { StateSummary } from '../../engine/state/state-format.js';
import { isUnanswered } from '../../kube/api-error.js';
import { objectKey } from '../../manifest/object.js';
import type { AuditLine } from '../../report/audit-line.js';
import type { Redactor } from '../../report/redact.js';
import { formatTime } from '../../util/duration.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import { retry } from '../../util/retry.js';
import { type DriftEvent, type RecordAccess, type ReleaseView, type Subject, subjectKey } from '../events.js';
import { CommandFollower } from './command-follower.js';
import { type AuditEntry, auditEntryOf, OpenDrift } from './open-drift.js';

const READING = { attempts: 3, waitMs: 500, on: isUnanswered } as const;

export interface TrailScope {
  readonly log: Logger;
  now(): number;
  write(line: AuditLine): void;
}

/** Turns the events of one release into audit lines. Some need a read, so all are made in turn, apart from the guard. */
export class ReleaseTrail {
  #open = new OpenDrift();
  #commands: CommandFollower | undefined;
  /** They wait for the end of their pass, which may yet come upon a Secret that holds one of their values. */
  #held: DriftEvent[] = [];
  #turns: Promise<void> = Promise.resolve();

  constructor(
    private readonly scope: TrailScope,
    private readonly subject: Subject,
  ) {}

  record(event: DriftEvent): void {
    if (event.kind === 'denied') this.#write([auditEntryOf(event, []) ?? []].flat(), this.scope.now());
    else this.#held.push(event);
  }

  maskAgain(redactor: Redactor): void {
    this.#held = this.#held.map((event) => {
      if ('reason' in event) return { ...event, reason: redactor.message(event.reason) };
      if (!('changes' in event)) return event;
      return { ...event, changes: event.changes.map((change) => redactor.again(event.object, change)) };
    });
    void this.#inTurn(async () => this.#open.maskAgain(redactor));
  }

  stateSeen(access: RecordAccess, state: StateSummary | undefined): void {
    void this.#inTurn(async (now) => {
      if (this.#commands?.access !== access) this.#commands = new CommandFollower(this.subject, access, state, now);
      const commands = this.#commands;
      this.#writeCommands(await retry(READING, () => commands.see(state, now)), now);
    });
  }

  /** Writes the events that are held, and what `view` adds to them. It resolves when every line so far is written. */
  flush(view?: ReleaseView): Promise<void> {
    const held = this.#held.splice(0);
    return this.#inTurn(async (now) => {
      const heals = held.filter((event) => event.kind === 'corrected');
      for (const { object, changes } of heals) this.#open.forget(object, changes);
      const healed = heals.flatMap((event) => auditEntryOf(event, []) ?? []);
      this.#write(healed, now);
      const seen = await this.#withoutHealsByCommand(view ? this.#open.see(view) : [], now);
      const troubles = held
        .filter(({ kind }) => kind !== 'corrected' && kind !== 'detected')
        .flatMap((event) => auditEntryOf(event, this.#open.changesOn(event.object)) ?? []);
      this.#write([...seen, ...troubles], now);
    });
  }

  /** Resolves once the records have been read, or cannot be. */
  uninstalled(access: RecordAccess): Promise<void> {
    void this.flush();
    return this.#inTurn(async (now) => {
      const commands = new CommandFollower(this.subject, access, undefined, now);
      const event = await retry(READING, () => commands.uninstalled(now)).catch(
        (error: unknown): AuditEntry => ({
          event: 'uninstalled',
          changes: [],
          reason: `Its journal could not be read: ${messageOf(error)}`,
        }),
      );
      [this.#open, this.#commands] = [new OpenDrift(), undefined];
      this.#write([event], now);
    });
  }

  /** A command saves its entry before it writes, so a read tells its heal from drift that went by itself. */
  async #withoutHealsByCommand(seen: readonly AuditEntry[], now: number): Promise<readonly AuditEntry[]> {
    if (!seen.some(({ event }) => event === 'resolved')) return seen;
    const { events = [], underWay = [] } = (await this.#commands?.read(now).catch(this.#warn)) ?? {};
    this.#writeCommands(events, now);
    const placesOf = ({ object, changes }: AuditEntry): string[] =>
      changes.map(({ field }) => `${object && objectKey(object)} ${field}`);
    const healed = new Set([...events, ...underWay].filter(({ event }) => event === 'healed').flatMap(placesOf));
    return seen.flatMap((one) => {
      if (one.event !== 'resolved') return one;
      const places = placesOf(one);
      const changes = one.changes.filter((_, index) => !healed.has(places[index] ?? ''));
      return changes.length > 0 ? { ...one, changes } : [];
    });
  }

  #writeCommands(events: readonly AuditEntry[], now: number): void {
    for (const { event, object, changes } of events)
      if (event === 'healed' && object) this.#open.markHealed(object, changes);
    this.#write(events, now);
  }

  #inTurn(step: (now: number) => Promise<void>): Promise<void> {
    const now = this.scope.now();
    this.#turns = this.#turns.then(() => step(now)).catch(this.#warn);
    return this.#turns;
  }

  readonly #warn = (error: unknown): undefined => {
    const message = `The audit trail cannot read the commands that were run, and tries again at the next change: ${messageOf(error)}`;
    this.scope.log.warn({ release: subjectKey(this.subject) }, message);
  };

  #write(events: readonly AuditEntry[], now: number): void {
    const { namespace, name, remote } = this.subject;
    const time = formatTime(now);
    for (const { event, ...rest } of events)
      this.scope.write({ time, event, release: { namespace, name }, cluster: remote?.cluster, ...rest });
  }
}

import { ensure } from '../common/collections.js';
import { type ControllerComponent, type ControllerEvent, type Subject, subjectKey } from '../report/events.js';
import { openAuditFile } from './audit-file.js';
import type { AuditLine, AuditSink } from './audit-line.js';
import type { NotifierHost } from './notify/notifier.js';
import { ReleaseTrail } from './release-trail.js';

export interface TrailOptions {
  /** A file to append one JSON line to for all that happens. */
  readonly auditLog?: string;
  /** A file that lists whom to notify. */
  readonly notify?: string;
}

/** Turns the controller's events into audit lines, and gives those to the audit log and the notifier. */
export class Trail implements ControllerComponent {
  /** A receiver or a disk that fails later is logged and counted, and holds up nothing else. */
  readonly ready = true;
  readonly #sinks: AuditSink[] = [];
  readonly #releases = new Map<string, ReleaseTrail>();
  /** The last lines of releases that are gone, until they are written. */
  readonly #leaving = new Set<Promise<void>>();

  constructor(
    private readonly options: TrailOptions,
    private readonly host: NotifierHost,
  ) {}

  async start(): Promise<void> {
    const { auditLog, notify } = this.options;
    if (auditLog !== undefined) this.#sinks.push(await openAuditFile(auditLog, this.host));
    if (notify === undefined) return;
    const { startNotifier } = await import('./notify/notifier.js');
    this.#sinks.push(await startNotifier(notify, this.host));
  }

  async stop(): Promise<void> {
    // The guards have stopped by now, and their reads with them.
    await Promise.all([...this.#leaving, ...[...this.#releases.values()].map((release) => release.flush())]);
    await Promise.all(this.#sinks.map((sink) => sink.close()));
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'release-checked') void this.#of(event.view.subject).flush(event.view);
    else if (event.kind === 'state-seen') this.#of(event.subject).stateSeen(event.access, event.state);
    else if (event.kind === 'secrets-learnt') this.#of(event.subject).maskAgain(event.redactor);
    else if (event.kind === 'release-uninstalled') event.keepUntil(this.#of(event.subject).uninstalled(event.access));
    else if (event.kind === 'release-gone') this.#forget(event.subject);
    else if ('subject' in event) this.#of(event.subject).record(event);
  };

  #of(subject: Subject): ReleaseTrail {
    const write = (line: AuditLine): void => {
      for (const sink of this.#sinks) sink.write(line);
    };
    return ensure(this.#releases, subjectKey(subject), () => new ReleaseTrail({ ...this.host, write }, subject));
  }

  #forget(subject: Subject): void {
    const written = this.#of(subject)
      .flush()
      .finally(() => this.#leaving.delete(written));
    this.#leaving.add(written);
    this.#releases.delete(subjectKey(subject));
  }
}

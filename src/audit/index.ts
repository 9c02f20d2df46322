// This folder writes the audit log and sends notifications, and other folders import only this file. To add an audit
// event, name it in `AUDIT_EVENTS` (audit-line.ts) and give it a headline in notify/message.ts. Then make its line in
// `auditEntryOf` (open-drift.ts) if a guard emits it, or in release-trail.ts if it comes from a release's records.

import { ensure } from '../common/collections.js';
import {
  type ControllerComponent,
  type ControllerEvent,
  type GuardedReleaseId,
  guardedReleaseKey,
} from '../report/events.js';
import { openAuditFile } from './audit-file.js';
import type { AuditSink } from './audit-line.js';
import type { NotifierHost } from './notify/outbox.js';
import { ReleaseTrail } from './release-trail.js';

export type { AuditEvent, AuditLine } from './audit-line.js';
export { listsReceivers, parseReceivers } from './notify/receivers.js';
export { readAuditLog } from './read-log.js';

export interface AuditOptions {
  /** The file to which one JSON line is appended for each event. `-` is standard output. */
  readonly auditLog?: string;
  /** The file that lists the receivers of notifications. */
  readonly notify?: string;
}

/** Turns the controller's events into audit lines, and gives those to the audit log and the notifier. */
export class AuditTrail implements ControllerComponent {
  /** A receiver or a disk that fails later is logged and counted, and holds up nothing else. */
  readonly ready = true;
  readonly #sinks: AuditSink[] = [];
  readonly #releases = new Map<string, ReleaseTrail>();
  /** Resolves once the last lines of the releases that are gone have been written. */
  #lastWrites = Promise.resolve();

  constructor(
    private readonly options: AuditOptions,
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
    await Promise.all([this.#lastWrites, ...[...this.#releases.values()].map((release) => release.flush())]);
    await Promise.all(this.#sinks.map((sink) => sink.close()));
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'release-checked') void this.#trailOf(event.view.subject).flush(event.view);
    else if (event.kind === 'state-seen') this.#trailOf(event.subject).stateSeen(event.access, event.state);
    else if (event.kind === 'secrets-learnt') this.#trailOf(event.subject).maskAgain(event.redactor);
    else if (event.kind === 'release-uninstalled')
      event.keepUntil(this.#trailOf(event.subject).uninstalled(event.access));
    else if (event.kind === 'release-event') this.#trailOf(event.subject).recordReleaseEvent(event.detail);
    else if (event.kind === 'release-gone') this.#forget(event.subject);
    else if ('subject' in event) this.#trailOf(event.subject).record(event);
  };

  #trailOf(subject: GuardedReleaseId): ReleaseTrail {
    return ensure(this.#releases, guardedReleaseKey(subject), () => new ReleaseTrail(this.host, subject, this.#sinks));
  }

  #forget(subject: GuardedReleaseId): void {
    const written = this.#trailOf(subject).flush();
    this.#lastWrites = this.#lastWrites.then(() => written);
    this.#releases.delete(guardedReleaseKey(subject));
  }
}

import type { AuditLine } from '../../report/audit-line.js';
import type { Subscriber } from '../../runtime/event-bus.js';
import { ensure } from '../../util/collections.js';
import { type ControllerEvent, type Subject, subjectKey } from '../events.js';
import type { NotifierHost } from '../notify/notifier.js';
import { openAuditFile } from './audit-file.js';
import { ReleaseTrail } from './release-trail.js';
import type { TrailSink } from './sink.js';

export interface TrailOptions {
  /** A file to append one JSON line to for all that happens. */
  readonly auditLog?: string;
  /** A file that lists whom to notify. */
  readonly notify?: string;
}

export interface Trail {
  readonly receive: Subscriber<ControllerEvent>;
  close(): Promise<void>;
}

export async function openTrail({ auditLog, notify }: TrailOptions, host: NotifierHost): Promise<Trail> {
  const sinks: TrailSink[] = [];
  if (auditLog !== undefined) sinks.push(await openAuditFile(auditLog, host));
  if (notify !== undefined) sinks.push(await (await import('../notify/notifier.js')).startNotifier(notify, host));
  const write = (line: AuditLine): void => {
    for (const sink of sinks) sink.write(line);
  };
  const releases = new Map<string, ReleaseTrail>();
  const trailOf = (subject: Subject): ReleaseTrail =>
    ensure(releases, subjectKey(subject), () => new ReleaseTrail({ ...host, write }, subject));
  const leaving = new Set<Promise<void>>();
  const forget = (subject: Subject): void => {
    const told = trailOf(subject)
      .flush()
      .finally(() => leaving.delete(told));
    leaving.add(told);
    releases.delete(subjectKey(subject));
  };
  return {
    receive(event) {
      if (event.kind === 'release-checked') void trailOf(event.view.subject).flush(event.view);
      else if (event.kind === 'state-seen') trailOf(event.subject).stateSeen(event.access, event.state);
      else if (event.kind === 'secrets-learnt') trailOf(event.subject).maskAgain(event.redactor);
      else if (event.kind === 'release-uninstalled') event.keepUntil(trailOf(event.subject).uninstalled(event.access));
      else if (event.kind === 'release-gone') forget(event.subject);
      else if ('subject' in event) trailOf(event.subject).befell(event);
    },
    async close() {
      // The guards have stopped by now, and their reads with them.
      await Promise.all([...leaving, ...[...releases.values()].map((release) => release.flush())]);
      await Promise.all(sinks.map((sink) => sink.close()));
    },
  };
}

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
  return {
    receive(event) {
      if (event.kind === 'release-checked') trailOf(event.view.subject).flush(event.view);
      else if (event.kind === 'secrets-learnt') trailOf(event.subject).maskAgain(event.redactor);
      else if (event.kind === 'release-gone') {
        trailOf(event.subject).flush();
        releases.delete(subjectKey(event.subject));
      } else if ('subject' in event) trailOf(event.subject).befell(event);
    },
    async close() {
      for (const release of releases.values()) release.flush();
      await Promise.all(sinks.map((sink) => sink.close()));
    },
  };
}

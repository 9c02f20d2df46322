import { describeRef } from '../../manifest/object.js';
import type { Subscriber } from '../../runtime/event-bus.js';
import type { Logger } from '../../util/logger.js';
import { type ControllerEvent, subjectKey } from '../events.js';
import { noticeOf } from './notices.js';
import { errorsIn } from './report-status.js';

/** Logs each notice, and each error of a release when it first shows. */
export function logEvents(log: Logger): Subscriber<ControllerEvent> {
  const errors = new Map<string, ReadonlySet<string>>();
  return (event) => {
    if (event.kind === 'release-gone') errors.delete(subjectKey(event.subject));
    if (event.kind === 'release-checked') {
      const [release, found] = [subjectKey(event.view.subject), errorsIn(event.view)];
      for (const error of found) if (!errors.get(release)?.has(error)) log.warn({ release }, error);
      errors.set(release, new Set(found));
    }
    const notice = noticeOf(event);
    if (!notice) return;
    const about = 'subject' in event ? { release: subjectKey(event.subject) } : { object: describeRef(notice.object) };
    log[notice.type === 'Normal' ? 'info' : 'warn']({ ...about, reason: notice.reason }, notice.message);
  };
}

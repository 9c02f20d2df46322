import { describeRef } from '../../manifest/object.js';
import type { ReportedChange } from '../../report/report.js';
import { describeAuthor } from '../../report/wording.js';
import type { Subscriber } from '../../runtime/component.js';
import type { Logger } from '../../util/logger.js';
import { type ControllerEvent, type DriftEvent, errorsIn, type Notice, subjectKey } from '../events.js';

const MAX_NAMED_FIELDS = 8;

/** Names fields and clients but no values: Events and logs have more readers than the objects do. */
function describeChanges(changes: readonly ReportedChange[]): string {
  const named = changes
    .slice(0, MAX_NAMED_FIELDS)
    .map((change) =>
      change.type === 'missing'
        ? `it was deleted${change.user ? ` by ${change.user}` : ''}`
        : `${change.field} ${describeAuthor(change)}`,
    );
  return named.join('; ') + (changes.length > named.length ? ` and ${changes.length - named.length} more` : '');
}

/** Undefined for an event that is only of use inside the controller, or says nothing new. */
export function noticeOf(event: ControllerEvent): Notice | undefined {
  if (event.kind === 'notice') return event.notice;
  return 'subject' in event && 'object' in event && !(event.kind === 'failed' && event.repeated)
    ? describeDrift(event)
    : undefined;
}

export function describeDrift(event: DriftEvent): Notice {
  const { subject } = event;
  const what = `${describeRef(event.object)} of the release ${subject.name}`;
  const notice = (type: Notice['type'], reason: string, message: string): Notice => ({
    object: subject.remote?.owner ?? event.object,
    type,
    reason,
    message,
  });
  switch (event.kind) {
    case 'detected':
      return notice('Warning', 'DriftDetected', `${what} has drifted: ${describeChanges(event.changes)}.`);
    case 'corrected':
      return notice('Normal', 'DriftCorrected', `Restored ${what}: ${describeChanges(event.changes)}.`);
    case 'failed':
      return notice(
        'Warning',
        'CorrectionFailed',
        `${what} could not be restored, and will be tried again. ${event.reason}`,
      );
    case 'refused':
      return notice('Warning', 'CorrectionRefused', `${what} is not restored. ${event.reason}`);
    case 'denied':
      return notice('Warning', 'WriteDenied', describeDenial(event, what));
    case 'contested': {
      const { field, manager = 'an unknown client', retryAt } = event.contested;
      const deed = field ? `changing ${field} of ${what}` : `deleting ${what}`;
      return notice(
        'Warning',
        'FieldContested',
        `${manager} keeps ${deed}, so it is left alone until ${retryAt}. Stop that client, or add an ignore rule.`,
      );
    }
  }
}

function describeDenial({ user, changes, holder }: Extract<DriftEvent, { kind: 'denied' }>, what: string): string {
  if (holder) return `A deletion of ${describeRef(holder)} by ${user} was refused. It would also have deleted ${what}.`;
  const fields = changes
    .slice(0, MAX_NAMED_FIELDS)
    .map(({ field }) => field)
    .join(', ');
  return fields
    ? `A write by ${user} to ${what} was refused. It would have changed ${fields}.`
    : `A deletion of ${what} by ${user} was refused.`;
}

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

import { releaseCommand } from '../../../common/command.js';
import { describeRef } from '../../../common/object.js';
import type { ControllerEventBus, GuardedReleaseId, Notice, ReleaseEvent } from '../../../report/events.js';
import { describeChanges } from '../../publish/notices.js';

/** `resumed` is not among them, since no other end of a pause has a Kubernetes Event either. */
export type Announced = ReleaseEvent & {
  readonly event: 'wiped' | 'adopted' | 'expiring' | 'failed';
  readonly reason: string;
};

const EVENT_REASONS: Record<Announced['event'], Pick<Notice, 'type' | 'reason'>> = {
  wiped: { type: 'Warning', reason: 'ChangeWiped' },
  adopted: { type: 'Normal', reason: 'ChangeAdopted' },
  expiring: { type: 'Warning', reason: 'PauseExpiring' },
  failed: { type: 'Warning', reason: 'HealingStopped' },
};

/** Emits one event for the audit trail, and as a Kubernetes Event on `involved`. Its text must be masked already. */
export function announce(
  events: ControllerEventBus,
  subject: GuardedReleaseId,
  involved: Notice['object'],
  detail: Announced,
): void {
  const { event, object, changes, reason } = detail;
  events.emit({ kind: 'release-event', subject, detail });
  const what = `${object ? `${describeRef(object)} of the` : 'The'} release ${subject.name}`;
  const message = `${what}: ${reason}${changes.length > 0 ? ` The changes: ${describeChanges(changes)}.` : ''}`;
  const notice = { ...EVENT_REASONS[event], object: subject.remote?.owner ?? involved, message };
  events.emit({ kind: 'notice', notice });
}

/** Returns a command for the release, in quotes. */
export function commandFor(subject: GuardedReleaseId, verb: string, ...args: string[]): string {
  return `"${releaseCommand(subject, verb, args)}"`;
}

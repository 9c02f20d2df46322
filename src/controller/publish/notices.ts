import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { messageOf } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import { describeRef } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import type { KubeClient } from '../../kube/client.js';
import { truncate } from '../../kube/conditions.js';
import { EVENTS } from '../../kube/resource.js';
import type { Component, Subscriber } from '../../kube/runtime/component.js';
import {
  type ControllerEvent,
  type DriftEvent,
  errorsIn,
  guardedReleaseKey,
  type Notice,
} from '../../report/events.js';
import { plain } from '../../report/plain-text.js';
import type { ReportedChange } from '../../report/report.js';
import { describeAuthor } from '../../report/wording.js';

const MAX_NAMED_FIELDS = 8;
/** Beyond this backlog Events are dropped. The log has the same lines. */
const MAX_WAITING = 2000;

/** Writes Kubernetes Events in the background, so that they never delay a correction. */
export class EventRecorder implements Component {
  readonly ready = true;
  readonly #limit = pLimit(2);
  #allWritten = Promise.resolve();
  #failing = false;

  constructor(
    private readonly client: KubeClient,
    private readonly log: Logger,
    private readonly now: () => number,
  ) {}

  readonly receive = (event: ControllerEvent): void => {
    const notice = noticeOf(event);
    if (notice && this.#limit.pendingCount < MAX_WAITING) this.#send(notice);
  };

  #send({ object, type, reason, message }: Notice): void {
    const time = formatTime(this.now());
    const stem = object.name
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .slice(0, 200)
      .replace(/^-|-$/g, '');
    const name = `${stem || 'keelson'}.${randomBytes(8).toString('hex')}`;
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      // Kubernetes keeps the Events of cluster-scoped objects in `default`.
      metadata: { name, namespace: object.namespace ?? 'default' },
      involvedObject: { ...object },
      type,
      reason,
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
      source: { component: 'keelson' },
      message: truncate(plain(message), 1000),
    };
    const sending = this.#limit(async () => {
      const failure = await this.client.create(EVENTS, event).then(() => undefined, messageOf);
      if (failure && !this.#failing) this.log.warn({}, `Events cannot be written. ${failure}`);
      this.#failing = failure !== undefined;
    });
    this.#allWritten = this.#allWritten.then(() => sending);
  }

  /** It has nothing to do until the first event comes. */
  start(): void {}

  /** Waits until the Events that have been queued are written. */
  stop(): Promise<void> {
    return this.#allWritten;
  }
}

/** Logs each notice, and each error of a release when it first shows. */
export function logEvents(log: Logger): Subscriber<ControllerEvent> {
  const errors = new Map<string, ReadonlySet<string>>();
  return (event) => {
    if (event.kind === 'release-gone') errors.delete(guardedReleaseKey(event.subject));
    if (event.kind === 'release-checked') {
      const [release, found] = [guardedReleaseKey(event.view.subject), errorsIn(event.view)];
      for (const error of found) if (!errors.get(release)?.has(error)) log.warn({ release }, error);
      errors.set(release, new Set(found));
    }
    const notice = noticeOf(event);
    if (!notice) return;
    const about =
      'subject' in event ? { release: guardedReleaseKey(event.subject) } : { object: describeRef(notice.object) };
    log[notice.type === 'Normal' ? 'info' : 'warn']({ ...about, reason: notice.reason }, notice.message);
  };
}

/** Returns the text and reason of the Kubernetes Event for something that happened to an object. */
export function describeDrift(event: DriftEvent): Notice {
  const { subject } = event;
  const what = `${describeRef(event.object)} of the release ${subject.name}`;
  const object = subject.remote?.owner ?? event.object;
  const warning = (reason: string, message: string): Notice => ({ object, type: 'Warning', reason, message });
  switch (event.kind) {
    case 'detected':
      return warning(
        'DriftDetected',
        `${what} has drifted: ${describeChanges(event.changes)}.${event.until ? ` It is healed at ${event.until}.` : ''}`,
      );
    case 'corrected':
      return { ...warning('DriftCorrected', `Restored ${what}: ${describeChanges(event.changes)}.`), type: 'Normal' };
    case 'failed':
      return warning('CorrectionFailed', `${what} could not be restored, and will be tried again. ${event.reason}`);
    case 'taken-back':
      return warning('CorrectionTakenBack', `The heal of ${what} was taken back, since ${event.reason}.`);
    case 'held':
    case 'refused':
      return warning('CorrectionRefused', `${what} is not restored. ${event.reason}`);
    case 'denied':
      return warning('WriteDenied', describeDenial(event, what));
    case 'contested': {
      const { field, manager = 'an unknown client', retryAt } = event.contested;
      const action = field ? `changing ${field} of ${what}` : `deleting ${what}`;
      if (!retryAt) return warning('FieldContested', `${manager} keeps ${action}, so it is held for a person.`);
      return warning(
        'FieldContested',
        `${manager} keeps ${action}, so it is left alone until ${retryAt}. Stop that client, or add an ignore rule.`,
      );
    }
  }
}

/** Names fields and clients but no values: Events and logs have more readers than the objects do. */
export function describeChanges(changes: readonly ReportedChange[]): string {
  const named = changes
    .slice(0, MAX_NAMED_FIELDS)
    .map((change) =>
      change.type === 'missing'
        ? `it was deleted${change.user ? ` by ${change.user}` : ''}`
        : `${change.field} ${describeAuthor(change)}`,
    );
  return named.join('; ') + (changes.length > named.length ? ` and ${changes.length - named.length} more` : '');
}

/** Returns undefined for an event that is only of use inside the controller, or says nothing new. */
function noticeOf(event: ControllerEvent): Notice | undefined {
  if (event.kind === 'notice') return event.notice;
  return 'subject' in event && 'object' in event && !(event.kind === 'failed' && event.repeated)
    ? describeDrift(event)
    : undefined;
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

import type { ActivePause } from '../release/state/pauses.js';
import type { ReleaseView } from '../report/events.js';
import type { AuditEntry } from './open-drift.js';

/** Follows a policy's `pause`, as `pause -A` sets it. That leaves no record in a release's state. */
export class RecordedPause {
  #recorded: ActivePause | undefined;

  /** Gives an entry if the pause has begun, changed or ended since the last view. */
  update({ report }: ReleaseView, atStart: true | undefined, now: number): AuditEntry[] {
    const before = this.#recorded;
    const pause = report.pauses.find(({ source, ofAll }) => source === 'window' && ofAll);
    // A release that could not be checked lists no pauses.
    if (!pause && report.checked === 0) return [];
    this.#recorded = pause;
    if (pause?.until === before?.until) return [];
    if (pause)
      return [{ event: 'paused', changes: [], user: pause.user, reason: pause.reason, until: pause.until, atStart }];
    const reason = `${Date.parse(before?.until ?? '') <= now ? 'expired' : 'lifted'}: ${before?.reason}`;
    return [{ event: 'resumed', changes: [], reason }];
  }
}

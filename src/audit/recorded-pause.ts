import type { ActivePause } from '../release/state/pauses.js';
import type { ReleaseView } from '../report/events.js';
import type { AuditEntry } from './open-drift.js';

/** Follows the policy of `pause -A`, which leaves no record in a release's state. */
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
    const reason =
      Date.parse(before?.until ?? '') <= now
        ? 'the pause of every release has expired'
        : 'the pause of every release was lifted';
    return [{ event: 'resumed', changes: [], reason }];
  }
}

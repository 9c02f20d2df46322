import { describeRef } from '../../manifest/object.js';
import type { ReportedChange } from '../../report/report.js';
import type { DriftEvent } from '../events.js';
import { bareRef, type News, userOf } from './standing.js';

/** The line for what befell an object, on which `drift` stands. Drift itself is told from the release's view. */
export function objectNews(event: DriftEvent, drift: readonly ReportedChange[]): News | undefined {
  const about = (changes: readonly ReportedChange[]) => ({
    object: bareRef(event.object),
    changes,
    user: userOf(changes),
  });
  switch (event.kind) {
    case 'detected':
      return undefined;
    case 'corrected':
      return { event: 'healed', ...about(event.changes), id: event.id?.toString() };
    case 'failed':
      return event.repeated ? undefined : { event: 'failed', ...about(drift), reason: event.reason };
    case 'refused':
      return { event: 'failed', ...about(drift), reason: event.reason };
    case 'denied': {
      const { holder, user } = event;
      if (!holder) return { event: 'denied', ...about(event.changes), user };
      // `object` is for the release's own objects, so this line is about the whole release.
      const reason = `deleting ${describeRef(holder)} would have deleted objects of the release`;
      return { event: 'denied', changes: [], user, reason };
    }
    case 'contested': {
      const { field, manager = 'an unknown client', retryAt } = event.contested;
      const reason = `${manager} keeps ${field ? `changing ${field}` : 'deleting it'}`;
      return { event: 'contested', ...about(drift.filter((one) => one.field === field)), reason, until: retryAt };
    }
  }
}

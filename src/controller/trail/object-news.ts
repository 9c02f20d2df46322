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
    case 'denied':
      return { event: 'denied', ...about(event.changes), user: event.user };
    case 'contested': {
      const { field, manager = 'an unknown client', retryAt } = event.contested;
      const reason = `${manager} keeps ${field ? `changing ${field}` : 'deleting it'}`;
      return { event: 'contested', ...about(drift.filter((one) => one.field === field)), reason, until: retryAt };
    }
  }
}

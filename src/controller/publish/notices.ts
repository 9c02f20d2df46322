import { describeRef } from '../../manifest/object.js';
import type { ReportedChange } from '../../report/report.js';
import { describeAuthor } from '../../report/wording.js';
import type { Happening } from '../events.js';
import type { Notice } from './event-recorder.js';

const MAX_NAMED_FIELDS = 8;

/** Names fields and clients but no values: Events and logs have more readers than the objects do. */
function describeChanges(changes: readonly ReportedChange[]): string {
  const named = changes
    .slice(0, MAX_NAMED_FIELDS)
    .map((change) => (change.type === 'missing' ? 'it was deleted' : `${change.field} ${describeAuthor(change)}`));
  return named.join('; ') + (changes.length > named.length ? ` and ${changes.length - named.length} more` : '');
}

export function noticeOf(happening: Happening): Notice {
  const { subject } = happening;
  const what = `${describeRef(happening.object)} of the release ${subject.name}`;
  const notice = (type: Notice['type'], reason: string, message: string): Notice => ({
    object: subject.remote?.owner ?? happening.object,
    type,
    reason,
    message,
  });
  switch (happening.kind) {
    case 'detected':
      return notice('Warning', 'DriftDetected', `${what} has drifted: ${describeChanges(happening.changes)}.`);
    case 'corrected':
      return notice('Normal', 'DriftCorrected', `Restored ${what}: ${describeChanges(happening.changes)}.`);
    case 'failed':
      return notice(
        'Warning',
        'CorrectionFailed',
        `${what} could not be restored, and will be tried again. ${happening.reason}`,
      );
    case 'refused':
      return notice('Warning', 'CorrectionRefused', `${what} is not restored. ${happening.reason}`);
    case 'contested': {
      const { field, manager = 'an unknown client', retryAt } = happening.contested;
      const deed = field ? `changing ${field} of ${what}` : `deleting ${what}`;
      return notice(
        'Warning',
        'FieldContested',
        `${manager} keeps ${deed}, so it is left alone until ${retryAt}. Stop that client, or add an ignore rule.`,
      );
    }
  }
}

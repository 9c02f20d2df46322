// Only the webhook of `watch` sees who makes a change. A command takes those names from the release's DriftReport.

import { KeelsonError } from '../../common/errors.js';
import { type Json, listAt, stringAt } from '../../common/json.js';
import { fingerprintOf } from '../../drift/finding.js';
import type { ReleaseContext } from '../context.js';
import { readReportStatus, reportedKeyOf } from '../state/stored-observations.js';
import { changeOf, findingsIn, type Inspection, missingChange } from './inspection.js';
import { DELETION } from './observations.js';

interface Write {
  readonly type?: string;
  readonly by?: string;
  readonly at?: string;
}

/** Someone else may have written the same value while nobody watched. A deletion has no client or time to compare. */
export function isSameWrite(earlier: Write, change: Write): boolean {
  if (earlier.type === 'missing') return change.type === 'missing';
  return earlier.at !== undefined && earlier.at === change.at && earlier.by === change.by;
}

/** Names the users in these inspections, and in later ones of the same context. A report that cannot be read names nobody. */
export async function withReportedUsers(context: ReleaseContext, inspections: Inspection[]): Promise<Inspection[]> {
  const reported = await readChanges(context).catch((error: unknown) =>
    error instanceof KeelsonError ? new Map<string, Json[]>() : Promise.reject(error),
  );
  return inspections.map((inspection) => {
    const stored = reported.get(inspection.object.key);
    if (!stored) return inspection;
    const changes =
      inspection.state === 'missing'
        ? [[DELETION, missingChange(inspection)] as const]
        : findingsIn(inspection).map((finding) => [fingerprintOf(finding), changeOf(finding)] as const);
    const users = changes.flatMap(([fingerprint, change]): [string, string][] => {
      const same = stored.find((one) => {
        const [field, type, by, at] = ['field', 'type', 'by', 'at'].map((key) => stringAt(one, key));
        return field === change.field && isSameWrite({ type, by, at }, change);
      });
      const user = stringAt(same, 'user');
      return user === undefined ? [] : [[fingerprint, user]];
    });
    context.users.learn(inspection.object.key, new Map(users));
    return context.users.name(inspection, context.cluster.now());
  });
}

async function readChanges(context: ReleaseContext): Promise<Map<string, Json[]>> {
  const status = await readReportStatus(context);
  const objects = status.revision === context.release.head.ref.revision ? listAt(status, 'objects') : [];
  return new Map(objects.map((one) => [reportedKeyOf(one), listAt(one, 'changes')]));
}

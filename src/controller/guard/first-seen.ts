import { fingerprintOf } from '../../drift/finding.js';
import type { Inspection } from '../../engine/inspect/inspection.js';
import { describePath } from '../../manifest/field-path.js';
import type { ObjectReport, Remark, ReportedChange } from '../../report/report.js';

/** By field, when each difference was first seen. `managedFields` moves its time with the client's next write. */
export type FirstSeen = ReadonlyMap<string, { readonly fingerprint: string; readonly at: string }> | undefined;

/** Forgets the differences that are gone. A field with yet another value counts as a new one. */
export function noteFirstSeen(known: FirstSeen, inspection: Inspection, now: string): FirstSeen {
  if (inspection.state === 'error') return known;
  const entries = differencesOf(inspection).map(([field, fingerprint]) => {
    const before = known?.get(field);
    return [field, before?.fingerprint === fingerprint ? before : { fingerprint, at: now }] as const;
  });
  return entries.length > 0 ? new Map(entries) : undefined;
}

export function stamp<One extends ReportedChange | Remark>(known: FirstSeen, change: One): One {
  return { ...change, firstSeenAt: known?.get(change.field)?.at };
}

/** Paused changes are stamped too: they are drift once the pause is over. */
export function stampAll(known: FirstSeen, report: ObjectReport): ObjectReport {
  return {
    ...report,
    changes: report.changes.map((change) => stamp(known, change)),
    exempt: report.exempt.map((remark) => (remark.cause === 'paused' ? stamp(known, remark) : remark)),
  };
}

function differencesOf(inspection: Inspection): [field: string, fingerprint: string][] {
  if (inspection.state !== 'compared') return inspection.state === 'missing' ? [['', 'missing']] : [];
  return inspection.findings
    .filter(({ verdict }) => verdict.kind === 'drift' || (verdict.kind === 'exempt' && verdict.cause === 'paused'))
    .map((finding) => [describePath(finding.at.path), fingerprintOf(finding)]);
}

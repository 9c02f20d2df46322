import { fingerprintOf } from '../../drift/finding.js';
import type { Inspection } from '../../engine/inspect/inspection.js';
import { describePath } from '../../manifest/field-path.js';
import type { ObjectReport, Remark, ReportedChange } from '../../report/report.js';

/** When each difference of one object was first seen. `managedFields` moves its time with the client's next write. */
export class FirstSeen {
  #byField: ReadonlyMap<string, { readonly fingerprint: string; readonly at: string }> | undefined;

  /** Forgets the differences that are gone. A field with yet another value counts as a new one. */
  note(inspection: Inspection, now: string): void {
    if (inspection.state === 'error') return;
    const known = this.#byField;
    const entries = differencesOf(inspection).map(([field, fingerprint]) => {
      const before = known?.get(field);
      return [field, before?.fingerprint === fingerprint ? before : { fingerprint, at: now }] as const;
    });
    this.#byField = entries.length > 0 ? new Map(entries) : undefined;
  }

  clear(): void {
    this.#byField = undefined;
  }

  stamp<One extends ReportedChange | Remark>(change: One): One {
    return { ...change, firstSeenAt: this.#byField?.get(change.field)?.at };
  }

  /** Paused changes are stamped too: they are drift once the pause is over. */
  stampAll(report: ObjectReport): ObjectReport {
    return {
      ...report,
      changes: report.changes.map((change) => this.stamp(change)),
      exempt: report.exempt.map((remark) => (remark.cause === 'paused' ? this.stamp(remark) : remark)),
    };
  }
}

function differencesOf(inspection: Inspection): [field: string, fingerprint: string][] {
  if (inspection.state !== 'compared') return inspection.state === 'missing' ? [['', 'missing']] : [];
  return inspection.findings
    .filter(({ verdict }) => verdict.kind === 'drift' || (verdict.kind === 'exempt' && verdict.cause === 'paused'))
    .map((finding) => [describePath(finding.at.path), fingerprintOf(finding)]);
}

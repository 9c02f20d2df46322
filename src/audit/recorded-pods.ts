import type { ReleaseView } from '../report/events.js';
import type { PodReport } from '../report/report.js';
import { podRef } from '../report/summary.js';
import type { AuditEntry } from './open-drift.js';

/** Remembers the findings about a release's pods that have been recorded, so that each gets one line. */
export class RecordedPods {
  #recorded = new Set<string>();

  /** `since` is when `watch` first looked at the release. */
  constructor(private readonly since: number) {}

  /** Gives an entry for each finding that this view shows and the last did not. */
  update({ report }: ReleaseView): AuditEntry[] {
    // While Helm holds a release, its report lists nothing.
    if (report.checked === 0) return [];
    const { pods = [] } = report;
    const added = pods.filter((pod) => !this.#recorded.has(identityOf(pod)));
    this.#recorded = new Set(pods.map(identityOf));
    return added.map((pod) => ({
      event: 'pod',
      object: podRef(pod),
      changes: [],
      reason: `${pod.finding}: ${pod.reason}`,
      pod,
      // A finding's time is cut to the second.
      atStart: Date.parse(pod.at ?? '') + 1000 <= this.since || undefined,
    }));
  }
}

function identityOf({ namespace, name, finding, reason, at }: PodReport): string {
  return JSON.stringify([namespace, name, finding, reason, at]);
}

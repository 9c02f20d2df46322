import { bareRef, type ObjectRef, objectKey } from '../common/object.js';
import type { ReleaseView } from '../report/events.js';
import { podRef, type ReportedRisk, risksIn } from '../report/summary.js';
import type { AuditEntry } from './open-drift.js';

/** Remembers the risks, the strays and the findings about pods that have been recorded, so that each gets one line. */
export class RecordedFindings {
  #recorded = new Set<string>();
  /** The strays and pods of the last view. Whatever is new about one of these has come after the start. */
  #objects = new Set<string>();

  /** `since` is when `watch` first looked at the release. */
  constructor(private readonly since: number) {}

  /** Gives an entry for each finding that this view shows and the last did not. `atStart` is that of the release's drift. */
  update({ report, unchecked }: ReleaseView, atStart: true | undefined): AuditEntry[] {
    // While Helm holds a release, its report lists nothing.
    if (report.checked === 0) return [];
    const { pods = [], strays = [] } = report;
    // A finding's time is cut to the second.
    const isOld = (object: ObjectRef, at = ''): true | undefined =>
      (!this.#objects.has(objectKey(object)) && Date.parse(at) + 1000 <= this.since) || undefined;
    const ofPods = pods.map((pod): AuditEntry => {
      const reason = `${pod.finding}: ${pod.reason}`;
      return { event: 'pod', object: podRef(pod), changes: [], reason, pod, atStart: isOld(podRef(pod), pod.at) };
    });
    const ofStrays = strays.map((stray): AuditEntry => {
      const { reason, at } = stray;
      return { event: 'stray', object: bareRef(stray), changes: [], reason, stray, atStart: isOld(stray, at) };
    });
    const ofRisks = risksIn(report).map((risk) => {
      const holder = [...ofPods, ...ofStrays].find(
        ({ object }) => object && objectKey(object) === objectKey(risk.object),
      );
      return { ...riskEntry(risk), atStart: holder ? holder.atStart : atStart };
    });
    const present = [...ofRisks, ...ofStrays, ...ofPods];
    const added = present.filter((entry) => !this.#recorded.has(identityOf(entry)));
    // A finding is not gone just because its object has not been checked.
    this.#recorded = new Set([...(unchecked ? this.#recorded : []), ...present.map(identityOf)]);
    this.#objects = new Set([...strays, ...pods.map(podRef)].map(objectKey));
    return added;
  }

  /** Gives the entries for the risks of changes that were healed before any view showed them. */
  healed({ object, changes }: AuditEntry): AuditEntry[] {
    const entries = changes.flatMap(({ risk, field, by, user }) =>
      risk && object ? riskEntry({ ...risk, object, field, by, user }) : [],
    );
    return entries.filter((entry) => !this.#recorded.delete(identityOf(entry)));
  }
}

function riskEntry({ object: ref, field, level, reason, by, user, exemption }: ReportedRisk): AuditEntry {
  const object = bareRef(ref);
  const remarks = [by && `written with ${by}`, exemption].filter(Boolean).join('; ');
  return {
    event: 'risk',
    object,
    changes: [],
    user,
    reason: remarks || undefined,
    risks: [{ object, field, level, reason }],
  };
}

function identityOf({ event, object, reason, risks, pod }: AuditEntry): string {
  const what = risks?.map((risk) => [risk.field, risk.reason]) ?? [reason, pod?.at];
  return JSON.stringify([event, object && objectKey(object), what]);
}

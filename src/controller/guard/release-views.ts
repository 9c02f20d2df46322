import { isDeepStrictEqual } from 'node:util';
import { digestOf } from '../../common/json-text.js';
import { fieldKey, type ObjectRef, objectKey } from '../../common/object.js';
import { isSameWrite } from '../../release/inspect/reported-users.js';
import { type ControllerEventBus, type DriftEvent, errorsIn, type ReleaseView } from '../../report/events.js';
import type { ReleaseReport, Remark, ReportedChange } from '../../report/report.js';
import { podRef } from '../../report/summary.js';
import type { DriftReportStatus } from '../publish/crds.js';
import { type ChangeStatus, fieldAndReason, fieldAndValue } from '../publish/report-status.js';
import { mapDrift } from './object-state.js';

interface StoredChange {
  readonly earlier: ChangeStatus;
  /** Set once this process has found the change too: when it did, and the name that still applies. */
  found?: { readonly at?: string; readonly user?: string };
}

/**
 * Emits the views and the drift events of one release. It adds the errors of broken watches, and gives each change the
 * author and first-seen time that the stored DriftReport has for it, for as long as the change lasts.
 */
export class ReleaseViews {
  readonly #storedRevision: number | undefined;
  readonly #storedChanges = new Map<string, StoredChange>();
  readonly #reportedBefore: ReleaseView['reportedBefore'];
  /** The latest view, without the problems of the cluster's watches. */
  #latest: ReleaseView | undefined;
  #problems: readonly string[] = [];

  constructor(
    private readonly events: ControllerEventBus,
    /** The stored DriftReport, read before this process overwrites it. It is dropped after the first full check. */
    public earlierReport: DriftReportStatus | undefined,
    /** False if the cluster has no CRD for DriftReports, so that nothing is known of an earlier run. */
    hasReports = false,
  ) {
    this.#storedRevision = earlierReport?.revision;
    this.#reportedBefore = hasReports ? listedIn(earlierReport ?? {}) : undefined;
    for (const object of earlierReport?.objects ?? [])
      for (const earlier of object.changes) this.#storedChanges.set(changeId(object, earlier), { earlier });
  }

  announce(event: DriftEvent): void {
    const restore = (change: ReportedChange): ReportedChange => this.#restore(event.object, change);
    this.events.emit('changes' in event ? { ...event, changes: event.changes.map(restore) } : event);
  }

  publish(view: ReleaseView): void {
    const complete = view.report.checked > 0 && !view.unchecked && errorsIn(view).length === 0;
    if (complete) this.earlierReport = undefined;
    // A new revision's changes count as new ones.
    if (view.report.revision !== this.#storedRevision) this.#storedChanges.clear();
    this.#latest = { ...view, reportedBefore: this.#reportedBefore, report: this.#restoreAll(view.report, complete) };
    this.#emit(this.#latest);
  }

  /** Takes the errors that the release has from now on, since any of its findings may be out of date. */
  setProblems(problems: readonly string[]): void {
    if (isDeepStrictEqual(problems, this.#problems)) return;
    this.#problems = problems;
    if (this.#latest) this.#emit(this.#latest);
  }

  #emit(view: ReleaseView): void {
    const shown = this.#problems.length > 0 ? { ...view, report: withErrors(view.report, this.#problems) } : view;
    this.events.emit({ kind: 'release-checked', view: shown });
  }

  /** Restores all changes of a report. With `complete`, every object was checked, so an unlisted change is gone. */
  #restoreAll(report: ReleaseReport, complete: boolean): ReleaseReport {
    if (this.#storedChanges.size === 0) return report;
    const objects = report.objects.map((object) => mapDrift(object, (change) => this.#restore(object, change)));
    if (complete) {
      const listed = new Set(
        objects.flatMap((object) =>
          [...object.changes, ...object.exempt].map((one) => changeId(object, fieldAndValue(one))),
        ),
      );
      for (const id of this.#storedChanges.keys()) if (!listed.has(id)) this.#storedChanges.delete(id);
    }
    return { ...report, objects };
  }

  #restore<One extends ReportedChange | Remark>(object: ObjectRef, change: One): One {
    if (this.#storedChanges.size === 0) return change;
    const stored = this.#storedChanges.get(changeId(object, fieldAndValue(change)));
    if (!stored) return change;
    const { earlier } = stored;
    stored.found ??= { at: change.firstSeenAt, user: isSameWrite(earlier, change) ? earlier.user : undefined };
    // A masked or shortened value can look the same after another edit.
    if (stored.found.at !== change.firstSeenAt) return change;
    const firstSeenAt = Date.parse(earlier.firstSeenAt ?? '') ? earlier.firstSeenAt : change.firstSeenAt;
    return { ...change, firstSeenAt, user: change.user ?? stored.found.user };
  }
}

function withErrors(report: ReleaseReport, errors: readonly string[]): ReleaseReport {
  const state = report.state === 'in-sync' || report.state === 'healed' ? 'error' : report.state;
  return { ...report, state, errors: [...new Set([...report.errors, ...errors])] };
}

function changeId(object: ObjectRef, { field, actual }: Pick<ChangeStatus, 'field' | 'actual'>): string {
  return digestOf([objectKey(object), field, actual ?? null]);
}

function listedIn({
  objects = [],
  risks = [],
  strays = [],
  pods = [],
  truncated,
}: Partial<DriftReportStatus>): ReleaseView['reportedBefore'] {
  const values = new Map(objects.flatMap((object) => object.changes.map((one) => [fieldKey(object, one), one.actual])));
  const reasons = new Set(risks.map((risk) => `${fieldKey(risk, risk)} ${risk.reason}`));
  const others = new Set([...strays, ...pods.map(podRef)].map(objectKey));
  return {
    hasChange(object, change) {
      const stored = fieldAndValue(change);
      const key = fieldKey(object, stored);
      // What a report had no room for would otherwise be announced at every start.
      return values.has(key) ? values.get(key) === stored.actual : truncated === true;
    },
    hasRisk(object, risk) {
      const stored = fieldAndReason(risk);
      return reasons.has(`${fieldKey(object, stored)} ${stored.reason}`);
    },
    hasObject: (object) => others.has(objectKey(object)),
  };
}

import { isDeepStrictEqual } from 'node:util';
import { ensure } from '../../common/collections.js';
import { digestOf } from '../../common/json.js';
import { type ObjectRef, objectKey } from '../../common/object.js';
import { EventBus } from '../../kube/runtime/component.js';
import {
  type ControllerEvent,
  type ControllerEventBus,
  errorsIn,
  type GuardedReleaseId,
  guardedReleaseKey,
  type ReleaseView,
} from '../../report/events.js';
import type { ReleaseReport, Remark, ReportedChange } from '../../report/report.js';
import { type ChangeStatus, type EarlierReport, fieldAndValue } from '../publish/report-status.js';

interface ReleaseEntry {
  readonly storedChanges: StoredChanges;
  /** The stored DriftReport. It is dropped once the release has been checked in full. */
  earlier?: EarlierReport;
  /** The latest view, without the problems of the cluster's watches. */
  view?: ReleaseView;
}

interface StoredChange {
  readonly earlier: ChangeStatus;
  /** Set once this process has found the change too: when it did, and the name that still applies. */
  found?: { readonly at?: string; readonly user?: string };
}

/** Passes on the guards' findings, and adds the authors from stored DriftReports and the errors of broken watches. */
export class ReleaseViews {
  /** The guards emit their events here. */
  readonly findings: ControllerEventBus = new EventBus();
  readonly #entries = new Map<string, ReleaseEntry>();
  #problems: readonly string[] = [];

  constructor(
    private readonly events: ControllerEventBus,
    private readonly storedReport: (subject: GuardedReleaseId) => EarlierReport | undefined,
  ) {
    this.findings.subscribe((event) => this.#forward(event));
  }

  /** The DriftReport is read once, since this process may overwrite it before it has checked every object. */
  earlierReport(subject: GuardedReleaseId): EarlierReport | undefined {
    return this.#entryOf(subject).earlier;
  }

  /** Takes the errors that every release has from now on, since any of its findings may be out of date. */
  setProblems(problems: readonly string[]): void {
    if (isDeepStrictEqual(problems, this.#problems)) return;
    this.#problems = problems;
    for (const { view } of this.#entries.values()) if (view) this.#emit(view);
  }

  forget(subject: GuardedReleaseId): void {
    this.#entries.delete(guardedReleaseKey(subject));
  }

  #entryOf(subject: GuardedReleaseId): ReleaseEntry {
    return ensure(this.#entries, guardedReleaseKey(subject), () => {
      const earlier = this.storedReport(subject);
      return { earlier, storedChanges: new StoredChanges(earlier) };
    });
  }

  #forward(event: ControllerEvent): void {
    if (event.kind === 'release-checked') this.#publish(event.view);
    else if (event.kind === 'detected' || event.kind === 'corrected') {
      const { storedChanges } = this.#entryOf(event.subject);
      this.events.emit({
        ...event,
        changes: event.changes.map((change) => storedChanges.restore(event.object, change)),
      });
    } else this.events.emit(event);
  }

  #publish(view: ReleaseView): void {
    const entry = this.#entryOf(view.subject);
    const complete = view.report.checked > 0 && !view.unchecked && errorsIn(view).length === 0;
    if (complete) entry.earlier = undefined;
    entry.storedChanges.forgetUnless(view.report.revision);
    const report = entry.storedChanges.restoreAll(view.report, complete);
    entry.view = { ...view, report };
    this.#emit(entry.view);
  }

  #emit(view: ReleaseView): void {
    const shown = this.#problems.length > 0 ? { ...view, report: withErrors(view.report, this.#problems) } : view;
    this.events.emit({ kind: 'release-checked', view: shown });
  }
}

/** Gives changes the names and first-seen times of the earlier report, for as long as they last. */
class StoredChanges {
  readonly #revision: number | undefined;
  readonly #changes = new Map<string, StoredChange>();

  constructor(report: EarlierReport | undefined) {
    this.#revision = report?.revision;
    for (const object of report?.objects ?? [])
      for (const earlier of object.changes) this.#changes.set(changeId(object, earlier), { earlier });
  }

  /** Forgets the changes if the revision is another, since a new revision's changes count as new ones. */
  forgetUnless(revision: number): void {
    if (revision !== this.#revision) this.#changes.clear();
  }

  /** Restores all changes of a report. With `complete`, every object was checked, so an unlisted change is gone. */
  restoreAll(report: ReleaseReport, complete: boolean): ReleaseReport {
    if (this.#changes.size === 0) return report;
    const objects = report.objects.map((object) => ({
      ...object,
      changes: object.changes.map((change) => this.restore(object, change)),
      exempt: object.exempt.map((remark) => (remark.cause === 'paused' ? this.restore(object, remark) : remark)),
    }));
    if (complete) {
      const listed = new Set(
        objects.flatMap((object) =>
          [...object.changes, ...object.exempt].map((one) => changeId(object, fieldAndValue(one))),
        ),
      );
      for (const id of this.#changes.keys()) if (!listed.has(id)) this.#changes.delete(id);
    }
    return { ...report, objects };
  }

  restore<One extends ReportedChange | Remark>(object: ObjectRef, change: One): One {
    if (this.#changes.size === 0) return change;
    const stored = this.#changes.get(changeId(object, fieldAndValue(change)));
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

/** Someone else may have written the same value while nobody watched. A deletion has no client or time to compare. */
function isSameWrite(earlier: ChangeStatus, change: ReportedChange | Remark): boolean {
  if (earlier.type === 'missing') return change.type === 'missing';
  return earlier.at !== undefined && earlier.at === change.at && earlier.by === change.by;
}

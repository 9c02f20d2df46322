import { isDeepStrictEqual } from 'node:util';
import type { ReleaseReport } from '../../report/report.js';
import { EventBus } from '../../runtime/event-bus.js';
import { ensure } from '../../util/collections.js';
import { type ControllerEvent, type Events, type ReleaseView, type Subject, subjectKey } from '../events.js';
import { type EarlierReport, EarlierSightings } from '../publish/earlier-report.js';
import { errorsIn } from '../publish/report-status.js';

interface Known {
  readonly sightings: EarlierSightings;
  /** Dropped once the release has been checked in full. */
  earlier?: EarlierReport;
  /** The latest, without the problems of the cluster's watches. */
  view?: ReleaseView;
}

function withErrors(report: ReleaseReport, errors: readonly string[]): ReleaseReport {
  const state = report.state === 'in-sync' || report.state === 'healed' ? 'error' : report.state;
  return { ...report, state, errors: [...new Set([...report.errors, ...errors])] };
}

/** Publishes what the guards of a cluster's releases find, with what an earlier process knew and what cannot be seen. */
export class ReleaseViews {
  /** Where the guards emit. */
  readonly findings: Events = new EventBus();
  readonly #known = new Map<string, Known>();
  #problems: readonly string[] = [];

  constructor(
    private readonly events: Events,
    private readonly storedReport: (subject: Subject) => EarlierReport | undefined,
  ) {
    this.findings.subscribe((event) => this.#forward(event));
  }

  /** The DriftReport is read once, since this process may overwrite it before it has checked every object. */
  earlierReport(subject: Subject): EarlierReport | undefined {
    return this.#of(subject).earlier;
  }

  /** Takes the errors that every release has from now on, since any of its findings may be out of date. */
  setProblems(problems: readonly string[]): void {
    if (isDeepStrictEqual(problems, this.#problems)) return;
    this.#problems = problems;
    for (const { view } of this.#known.values()) if (view) this.#emit(view);
  }

  forget(subject: Subject): void {
    this.#known.delete(subjectKey(subject));
  }

  #of(subject: Subject): Known {
    return ensure(this.#known, subjectKey(subject), () => {
      const earlier = this.storedReport(subject);
      return { earlier, sightings: new EarlierSightings(earlier) };
    });
  }

  #forward(event: ControllerEvent): void {
    if (event.kind === 'release-checked') this.#publish(event.view);
    else if (event.kind === 'detected' || event.kind === 'corrected') {
      const { sightings } = this.#of(event.subject);
      this.events.emit({ ...event, changes: event.changes.map((change) => sightings.restore(event.object, change)) });
    } else this.events.emit(event);
  }

  #publish(view: ReleaseView): void {
    const known = this.#of(view.subject);
    const complete = view.report.checked > 0 && !view.unchecked && errorsIn(view).length === 0;
    if (complete) known.earlier = undefined;
    known.sightings.forgetUnless(view.report.revision);
    const report = known.sightings.restoreAll(view.report, complete);
    known.view = { ...view, report };
    this.#emit(known.view);
  }

  #emit(view: ReleaseView): void {
    const shown = this.#problems.length > 0 ? { ...view, report: withErrors(view.report, this.#problems) } : view;
    this.events.emit({ kind: 'release-checked', view: shown });
  }
}

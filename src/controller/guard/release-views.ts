import { EventBus } from '../../runtime/event-bus.js';
import { ensure } from '../../util/collections.js';
import { type ControllerEvent, type Events, type ReleaseView, type Subject, subjectKey } from '../events.js';
import { type EarlierReport, EarlierSightings } from '../publish/earlier-report.js';
import { errorsIn } from '../publish/report-status.js';

interface Known {
  readonly sightings: EarlierSightings;
  /** Dropped once the release has been checked in full. */
  earlier?: EarlierReport;
}

/** Publishes what the guards of a cluster's releases find, together with what an earlier process knew of it. */
export class ReleaseViews {
  /** Where the guards emit. */
  readonly findings: Events = new EventBus();
  readonly #known = new Map<string, Known>();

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
    this.events.emit({ kind: 'release-checked', view: { ...view, report } });
  }
}

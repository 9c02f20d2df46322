import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { ContactView } from '../../runtime/connectivity.js';
import { groupBy } from '../../util/collections.js';
import type { ControllerEvent, ReleaseView, Subject } from '../events.js';
import { driftedIn, errorsIn } from './report-status.js';

const RELEASE_LABELS = ['namespace', 'release', 'cluster'] as const;

export interface Readings {
  views(): readonly ReleaseView[];
  leading(): boolean;
  watches(): number;
  contacts(): readonly ContactView[];
}

function labelsOf({ namespace, name, remote }: Subject): Record<string, string> {
  return { namespace, release: name, ...(remote && { cluster: remote.cluster }) };
}

export class Metrics {
  readonly registry = new Registry();
  readonly #corrections = this.#counter('keelson_corrections_total', 'Objects restored.', RELEASE_LABELS);
  readonly #failures = this.#counter(
    'keelson_correction_failures_total',
    'Attempts to restore an object that failed.',
    RELEASE_LABELS,
  );
  readonly #requests = this.#counter('keelson_api_requests_total', 'Requests to API servers.', ['method', 'code']);
  readonly #healTime = new Histogram({
    name: 'keelson_heal_duration_seconds',
    help: 'From seeing drift to the server taking the correction.',
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10],
    registers: [this.registry],
  });

  /** Gauges are read off the controller at each scrape, so none can go stale. */
  constructor(private readonly readings: Readings) {
    collectDefaultMetrics({ register: this.registry });
    this.#perRelease(
      'keelson_drifted_objects',
      'Objects that differ from the release.',
      (view) => driftedIn(view).length,
    );
    this.#perRelease(
      'keelson_contested_fields',
      'Fields left alone because another client keeps changing them.',
      (view) => view.contested.length,
    );
    this.#perRelease('keelson_check_errors', 'Things that could not be checked.', (view) => errorsIn(view).length);
    this.#perRelease('keelson_release_held', '1 while the release is pending or uninstalling.', (view) =>
      Number(view.report.state === 'held'),
    );
    this.#perRelease('keelson_release_failed', "1 while the release's last revision is a failed one.", (view) =>
      Number(view.report.status === 'failed'),
    );
    this.#perRelease('keelson_healing_stopped', '1 while the mode is heal and yet nothing is healed.', (view) =>
      Number(view.notHealing !== undefined),
    );
    this.#perRelease(
      'keelson_unchecked_objects',
      'Objects that a pass has yet to look at.',
      (view) => view.unchecked ?? 0,
    );
    this.#perRelease('keelson_paused', 'Pauses and no-heal windows in force.', (view) => view.report.pauses.length);
    this.#perRelease(
      'keelson_paused_objects',
      'Objects that differ from the release while paused.',
      ({ report }) => report.objects.filter(({ exempt }) => exempt.some(({ cause }) => cause === 'paused')).length,
    );
    this.#single('keelson_releases', 'Releases guarded.', () => readings.views().length);
    this.#single('keelson_leader', '1 while this process guards, 0 while it stands by.', () =>
      Number(readings.leading()),
    );
    this.#single('keelson_watches', 'Watches kept open.', readings.watches);
    this.#perCluster(
      'keelson_api_last_heard_timestamp_seconds',
      'When the API server last sent anything.',
      ({ heardAt }) => heardAt / 1000,
    );
    this.#perCluster(
      'keelson_api_in_touch',
      "0 while the API server does not answer, refuses the login, or does not serve the watch on Helm's storage.",
      ({ trouble }) => Number(trouble === undefined),
    );
  }

  readonly request = (method: string, code: number): void => this.#requests.inc({ method, code });

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'failed') this.#failures.inc(labelsOf(event.subject));
    if (event.kind === 'release-gone')
      for (const counter of [this.#corrections, this.#failures]) counter.remove(labelsOf(event.subject));
    if (event.kind !== 'corrected') return;
    this.#corrections.inc(labelsOf(event.subject));
    this.#healTime.observe(event.seconds);
  };

  #counter(name: string, help: string, labelNames: readonly string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  #single(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({ name, help, registers: [this.registry], collect: () => gauge.set(read()) });
  }

  /** Another cluster has a contact for each namespace, and the worst one counts. */
  #perCluster(name: string, help: string, read: (contact: ContactView) => number): void {
    const collect = (): void => {
      gauge.reset();
      for (const [cluster, contacts] of groupBy(this.readings.contacts(), (contact) => contact.cluster ?? ''))
        gauge.set(cluster ? { cluster } : {}, Math.min(...contacts.map(read)));
    };
    const gauge: Gauge = new Gauge({ name, help, labelNames: ['cluster'], registers: [this.registry], collect });
  }

  #perRelease(name: string, help: string, read: (view: ReleaseView) => number): void {
    const collect = (): void => {
      gauge.reset();
      for (const view of this.readings.views()) gauge.set(labelsOf(view.subject), read(view));
    };
    const gauge: Gauge = new Gauge({ name, help, labelNames: RELEASE_LABELS, registers: [this.registry], collect });
  }
}

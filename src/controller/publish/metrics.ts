import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import { groupBy, sum } from '../../common/collections.js';
import type { ClusterHealth } from '../../kube/runtime/connectivity.js';
import {
  type ControllerEvent,
  driftedIn,
  errorsIn,
  type GuardedReleaseId,
  type ReleaseView,
} from '../../report/events.js';
import { countPods, risksIn } from '../../report/summary.js';
import type { Leader } from '../leader.js';
import type { Reply } from '../status-server.js';

type Labels = Partial<Record<string, string>>;
type Gauges<Source> = readonly (readonly [name: string, help: string, read: (source: Source) => number | boolean])[];

const RELEASE_LABELS = ['namespace', 'release', 'cluster'] as const;
const PER_RELEASE: Gauges<ReleaseView> = [
  ['drifted_objects', 'Objects that differ from the release.', (view) => driftedIn(view).length],
  ['contested_fields', 'Fields left alone because another client keeps changing them.', (one) => one.contested.length],
  ['held_objects', 'Objects with drift that is left to a person.', countHeldObjects],
  ['check_errors', 'Things that could not be checked.', (view) => errorsIn(view).length],
  ['release_held', '1 while the release is pending or uninstalling.', ({ report }) => report.state === 'held'],
  ['release_failed', "1 while the release's last revision is a failed one.", (one) => one.report.status === 'failed'],
  ['healing_stopped', '1 while the mode is heal and yet nothing is healed.', (view) => view.notHealing !== undefined],
  ['unchecked_objects', 'Objects that a pass has yet to look at.', (view) => view.unchecked ?? 0],
  ['paused', 'Pauses and no-heal windows in force.', ({ report }) => report.pauses.length],
  ['paused_objects', 'Objects that differ from the release while paused.', countPausedObjects],
  ['strays', 'Objects that no release declares, but that act on this one.', (one) => one.report.strays?.length ?? 0],
  ['differing_pods', 'Pods that are edited, debugged, stale or stuck.', ({ report }) => countPods(report)],
  ['pods_unchecked', '1 while pods or ReplicaSets may not be read.', (one) => one.report.unchecked?.pods !== undefined],
  ['security_risks', 'Changes, notes, strays and pods that weaken security.', ({ report }) => risksIn(report).length],
  [
    'outside_objects',
    'CRDs of crds/ and hook objects that are not as shipped.',
    (one) => one.report.outside?.length ?? 0,
  ],
];
const PER_PROCESS: Gauges<Leader | undefined> = [
  ['releases', 'Releases guarded.', (leader) => leader?.views.length ?? 0],
  ['leader', '1 while this process guards, 0 while it stands by.', (leader) => leader !== undefined],
  ['watches', 'Watches kept open.', (leader) => sum(leader?.guards ?? [], ({ watches }) => watches.size)],
  [
    'watches_down',
    'Watches that keep failing, or that repeated lists stand in for.',
    (leader) => leader?.clusters.flatMap(({ watchProblems = [] }) => watchProblems).length ?? 0,
  ],
];
const PER_CLUSTER: Gauges<ClusterHealth> = [
  ['api_last_heard_timestamp_seconds', 'When the API server last sent anything.', ({ heardAt }) => heardAt / 1000],
  [
    'api_in_touch',
    "0 while the API server does not answer, refuses the login, or does not list Helm's storage.",
    ({ trouble }) => trouble === undefined,
  ],
  [
    'api_rewound_timestamp_seconds',
    'When resource versions were last seen to go back, as after a restore of etcd; 0 if never.',
    ({ rewoundAt = 0 }) => rewoundAt / 1000,
  ],
];

function countPausedObjects({ report }: ReleaseView): number {
  return report.objects.filter(({ exempt }) => exempt.some(({ cause }) => cause === 'paused')).length;
}

function countHeldObjects({ report }: ReleaseView): number {
  return sum(report.objects, ({ heal }) => heal?.result === 'refused' && heal.held === true);
}

function labelsOf({ namespace, name, remote }: GuardedReleaseId): Record<string, string> {
  return { namespace, release: name, ...(remote && { cluster: remote.cluster }) };
}

/** Keeps the Prometheus metrics of `watch`. */
export class Metrics {
  readonly registry = new Registry();
  readonly #corrections = this.#counter('keelson_corrections_total', 'Objects restored.', RELEASE_LABELS);
  readonly #failures = this.#counter(
    'keelson_correction_failures_total',
    'Attempts to restore an object that failed.',
    RELEASE_LABELS,
  );
  readonly #takeBacks = this.#counter(
    'keelson_corrections_taken_back_total',
    'Heals that were taken back, since their pods failed.',
    RELEASE_LABELS,
  );
  readonly #requests = this.#counter('keelson_api_requests_total', 'Requests to API servers.', ['method', 'code']);
  readonly #healTime = new Histogram({
    name: 'keelson_heal_duration_seconds',
    help: 'From seeing drift to the server taking the correction.',
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10],
    registers: [this.registry],
  });

  /** Gauges are read off the leader at each scrape, so none can go stale. */
  constructor(leader: () => Leader | undefined) {
    collectDefaultMetrics({ register: this.registry });
    this.#gauges(PER_RELEASE, RELEASE_LABELS, () =>
      (leader()?.views ?? []).map((one) => [labelsOf(one.subject), [one]]),
    );
    this.#gauges(PER_PROCESS, [], () => [[{}, [leader()]]]);
    const byCluster = (): Map<string, ClusterHealth[]> => groupBy(leader()?.clusters ?? [], (one) => one.cluster ?? '');
    this.#gauges(PER_CLUSTER, ['cluster'], () =>
      [...byCluster()].map(([cluster, all]) => [cluster ? { cluster } : {}, all]),
    );
  }

  async scrape(): Promise<Reply> {
    const { registry } = this;
    return { status: 200, body: await registry.metrics(), headers: { 'content-type': registry.contentType } };
  }

  readonly request = (method: string, code: number): void => this.#requests.inc({ method, code });

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'failed') this.#failures.inc(labelsOf(event.subject));
    if (event.kind === 'taken-back') this.#takeBacks.inc(labelsOf(event.subject));
    if (event.kind === 'release-gone')
      for (const counter of [this.#corrections, this.#failures, this.#takeBacks])
        counter.remove(labelsOf(event.subject));
    if (event.kind !== 'corrected') return;
    this.#corrections.inc(labelsOf(event.subject));
    this.#healTime.observe(event.seconds);
  };

  #counter(name: string, help: string, labelNames: readonly string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  /** Registers a table of gauges. A remote cluster has one source for each namespace, and the lowest value counts. */
  #gauges<Source>(table: Gauges<Source>, labelNames: readonly string[], series: () => [Labels, Source[]][]): void {
    for (const [name, help, read] of table) {
      new Gauge({
        name: `keelson_${name}`,
        help,
        labelNames,
        registers: [this.registry],
        collect() {
          this.reset();
          for (const [labels, sources] of series()) this.set(labels, Math.min(...sources.map(read).map(Number)));
        },
      });
    }
  }
}

import type { KubeClient, KubeReader } from '../../kube/client.js';
import type { Resource } from '../../kube/resource.js';
import { Watcher, type WatchSpec } from '../../kube/watcher.js';
import { refOf } from '../../manifest/object.js';
import { Debounce } from '../../runtime/queue.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import { backOff } from '../../util/retry.js';
import type { AdmissionService } from './options.js';

const PAUSE_MS = { first: 50, most: 30_000 } as const;
/** Repairs within this time of each other count as one fight. */
const FIGHT_WINDOW_MS = 60_000;

/** Runs `reconcile` whenever the watched objects change. Repairs in a row slow down, so that a fight is no busy loop. */
export class Reconciler {
  readonly #watcher: Watcher;
  readonly #runs: Debounce;
  #repairs = { count: 0, at: Number.NEGATIVE_INFINITY };

  /** `reconcile` says whether it undid another client's change. */
  constructor(client: KubeReader, spec: WatchSpec, log: Logger, reconcile: () => Promise<boolean>) {
    const work = async (): Promise<void> => {
      if (!(await reconcile())) return;
      const at = performance.now();
      this.#repairs = { count: at - this.#repairs.at < FIGHT_WINDOW_MS ? this.#repairs.count + 1 : 1, at };
    };
    const warn = (error: unknown): void => log.warn({}, `The webhook may not be in force. ${messageOf(error)}`);
    this.#runs = new Debounce(work, warn);
    const changed = (): void => {
      const { count, at } = this.#repairs;
      this.#runs.request(at + backOff(count, PAUSE_MS) - performance.now());
    };
    this.#watcher = new Watcher(client, spec, (event) => {
      if (event.type === 'list-ended' || event.type === 'changed' || event.type === 'deleted') changed();
      if (event.type === 'health' && 'error' in event.health && !event.health.lasting) warn(event.health.error);
    });
    this.#watcher.start();
  }

  request(): void {
    this.#runs.request();
  }

  async stop(): Promise<void> {
    this.#watcher.stop();
    await this.#runs.stop();
  }
}

const PODS: Resource = { apiVersion: 'v1', kind: 'Pod', plural: 'pods', namespaced: true };
const LABEL = 'keelson.dev/admission';

/** Keeps the label that the Service selects on this pod and off all others, since only the leader can judge. */
export function keepLeaderLabel(client: KubeClient, service: AdmissionService, pod: string, log: Logger): Reconciler {
  const { namespace } = service;
  const selection = { namespace, labelSelector: `${LABEL}=${service.name}`, metadataOnly: true };
  const label = (name: string, value: string | null): Promise<unknown> =>
    client.patch(PODS, { namespace, name }, 'merge', { metadata: { labels: { [LABEL]: value } } });
  return new Reconciler(client, { resource: PODS, ...selection }, log, async () => {
    const labelled = (await client.list(PODS, selection)).map((one) => refOf(one).name);
    const writes = labelled.filter((name) => name !== pod).map((name) => label(name, null));
    if (!labelled.includes(pod)) writes.push(label(pod, service.name));
    return (await Promise.all(writes)).length > 0;
  });
}

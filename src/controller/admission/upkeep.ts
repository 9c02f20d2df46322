import type { KubeReader } from '../../kube/client.js';
import { Watcher, type WatchSpec } from '../../kube/watcher.js';
import { WorkQueue } from '../../runtime/queue.js';
import { backOff } from '../../util/delay.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';

const PAUSE_MS = { first: 50, most: 30_000 } as const;
const CALM_MS = 60_000;

/** Runs `mend` whenever the watched objects change. Repairs in a row slow down, so that a fight is no busy loop. */
export class Upkeep {
  readonly #watcher: Watcher;
  readonly #queue: WorkQueue;
  #repairs = { count: 0, at: Number.NEGATIVE_INFINITY };

  /** `mend` says whether it undid another client's change. */
  constructor(client: KubeReader, spec: WatchSpec, log: Logger, mend: () => Promise<boolean>) {
    const work = async (): Promise<void> => {
      if (!(await mend())) return;
      const at = performance.now();
      this.#repairs = { count: at - this.#repairs.at < CALM_MS ? this.#repairs.count + 1 : 1, at };
    };
    const warn = (error: unknown): void => log.warn({}, `The webhook may not be in force. ${messageOf(error)}`);
    this.#queue = new WorkQueue(1, work, (_, error) => warn(error));
    const changed = (): void => {
      const { count, at } = this.#repairs;
      this.#queue.addAfter('', at + backOff(count, PAUSE_MS) - performance.now());
    };
    const ignore = (): void => undefined;
    this.#watcher = new Watcher(client, spec, {
      onListStart: ignore,
      onListItem: ignore,
      onListEnd: changed,
      onEvent: changed,
      onHealth: (health) => 'error' in health && !health.lasting && warn(health.error),
    });
    this.#watcher.start();
  }

  request(): void {
    this.#queue.add('');
  }

  async stop(): Promise<void> {
    this.#watcher.stop();
    await this.#queue.stop();
  }
}

import type { KubeReader } from '../../kube/client.js';
import { Watcher, type WatchSpec } from '../../kube/watcher.js';
import { Debounce } from '../../runtime/queue.js';
import { backOff } from '../../util/delay.js';
import { messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';

const PAUSE_MS = { first: 50, most: 30_000 } as const;
const CALM_MS = 60_000;

/** Runs `mend` whenever the watched objects change. Repairs in a row slow down, so that a fight is no busy loop. */
export class Upkeep {
  readonly #watcher: Watcher;
  readonly #mend: Debounce;
  #repairs = { count: 0, at: Number.NEGATIVE_INFINITY };

  /** `mend` says whether it undid another client's change. */
  constructor(client: KubeReader, spec: WatchSpec, log: Logger, mend: () => Promise<boolean>) {
    const work = async (): Promise<void> => {
      if (!(await mend())) return;
      const at = performance.now();
      this.#repairs = { count: at - this.#repairs.at < CALM_MS ? this.#repairs.count + 1 : 1, at };
    };
    const warn = (error: unknown): void => log.warn({}, `The webhook may not be in force. ${messageOf(error)}`);
    this.#mend = new Debounce(work, warn);
    const changed = (): void => {
      const { count, at } = this.#repairs;
      this.#mend.request(at + backOff(count, PAUSE_MS) - performance.now());
    };
    this.#watcher = new Watcher(client, spec, (event) => {
      if (event.type === 'list-ended' || event.type === 'changed' || event.type === 'deleted') changed();
      if (event.type === 'health' && 'error' in event.health && !event.health.lasting) warn(event.health.error);
    });
    this.#watcher.start();
  }

  request(): void {
    this.#mend.request();
  }

  async stop(): Promise<void> {
    this.#watcher.stop();
    await this.#mend.stop();
  }
}

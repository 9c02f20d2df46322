import { hasStatus } from '../../kube/api-error.js';
import type { Watcher, WatchHandler, WatchSpec } from '../../kube/watcher.js';
import type { Watches } from '../../runtime/watches.js';
import { messageOf } from '../../util/errors.js';

/** These lists run beside those that healing needs, and must not add much to the peak of memory. */
const PAGE_SIZE = 100;

export interface SideHandler extends Omit<WatchHandler, 'onHealth'> {
  /** Nothing more will be heard, so what is known goes out of date. */
  onRefused(): void;
}

export type WarnOnce = (topic: string, warning: string) => void;

/** Watches that neither readiness nor healing waits for. One that is refused stays closed until `retry`. */
export class SideWatches {
  readonly #all = new Map<string, { watcher: Watcher; open(): Watcher }>();

  /** `loss` says what goes unseen without the watch on a kind. */
  constructor(
    private readonly watches: Watches,
    private readonly warnOnce: WarnOnce,
    private readonly loss: (kind: string) => string,
  ) {}

  has(name: string): boolean {
    return this.#all.has(name);
  }

  isRefused(name: string): boolean {
    return this.#all.get(name)?.watcher.health.state === 'refused';
  }

  open(name: string, spec: WatchSpec, handler: SideHandler): void {
    const onHealth: WatchHandler['onHealth'] = (health) => {
      if (health.state !== 'refused') return;
      const loss = this.loss(spec.resource.kind);
      // A kind that is gone has no objects.
      if (!hasStatus(health.error, 404)) this.warnOnce(loss, `${loss} ${messageOf(health.error)}`);
      handler.onRefused();
    };
    const open = (): Watcher =>
      this.watches.open({ ...spec, optional: true, pageSize: PAGE_SIZE }, { ...handler, onHealth });
    this.#all.set(name, { watcher: open(), open });
  }

  close(name: string): void {
    const one = this.#all.get(name);
    if (one) this.watches.close(one.watcher);
    this.#all.delete(name);
  }

  retry(): void {
    for (const [name, one] of this.#all) if (this.isRefused(name)) one.watcher = one.open();
  }
}

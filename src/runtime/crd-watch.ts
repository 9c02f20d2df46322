import { CRDS } from '../kube/resource.js';
import { refOf, resourceVersionOf } from '../manifest/object.js';
import { EventBus } from './event-bus.js';
import { Informer } from './informer.js';
import type { Watches } from './watches.js';

/** Discovery and OpenAPI follow a CRD a moment later, so each change is announced twice. */
const DELAYS_MS = [100, 2000];

/** Emits the API group of each CRD that comes, changes or goes. `undefined` has every subscriber look for itself. */
export class CrdWatch extends EventBus<string | undefined> {
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #informer: Informer<{ group: string; version: string }>;
  #listed = false;

  constructor(watches: Watches) {
    super();
    this.#informer = new Informer(
      watches,
      { resource: CRDS, metadataOnly: true },
      {
        project: (crd) => ({ group: refOf(crd).name.replace(/^[^.]*\./, ''), version: resourceVersionOf(crd) }),
        onChange: (now, before) => this.#listed && this.#announce((now ?? before)?.group ?? ''),
        onHealth: () => {
          if (this.#listed || !this.#informer.watcher.settled) return;
          this.#listed = true;
          this.emit(undefined);
        },
      },
    );
  }

  stop(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #announce(group: string): void {
    for (const delay of DELAYS_MS) {
      const key = `${group} ${delay}`;
      clearTimeout(this.#timers.get(key));
      const announce = (): void => this.emit(group);
      this.#timers.set(key, setTimeout(announce, delay));
    }
  }
}

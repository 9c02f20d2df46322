import { CRDS } from '../kube/resource.js';
import { refOf, resourceVersionOf } from '../manifest/object.js';
import { Informer } from './informer.js';
import type { Watches } from './watches.js';

/** Discovery and OpenAPI follow a CRD a moment later, so each change is announced twice. */
const DELAYS_MS = [100, 2000];

/** Says which API group has changed whenever a CRD comes, changes or goes. */
export class CrdWatch {
  readonly #listeners = new Set<(group: string | undefined) => void>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #informer: Informer<{ group: string; version: string }>;
  #listed = false;

  constructor(watches: Watches) {
    this.#informer = new Informer(
      watches,
      { resource: CRDS, metadataOnly: true },
      {
        project: (crd) => ({ group: refOf(crd).name.replace(/^[^.]*\./, ''), version: resourceVersionOf(crd) }),
        onChange: (now, before) => this.#listed && this.#announce((now ?? before)?.group ?? ''),
        onHealth: () => {
          if (this.#listed || !this.#informer.watcher.settled) return;
          this.#listed = true;
          this.announceAll();
        },
      },
    );
  }

  /** Has every listener look for itself: once no CRD can come unnoticed, and at each resync. */
  announceAll(): void {
    for (const listener of this.#listeners) listener(undefined);
  }

  listen(listener: (group: string | undefined) => void): void {
    this.#listeners.add(listener);
  }

  stop(): void {
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #announce(group: string): void {
    for (const delay of DELAYS_MS) {
      const key = `${group} ${delay}`;
      clearTimeout(this.#timers.get(key));
      this.#timers.set(
        key,
        setTimeout(() => {
          this.#timers.delete(key);
          for (const listener of this.#listeners) listener(group);
        }, delay),
      );
    }
  }
}

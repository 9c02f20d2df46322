import { STORAGE_SELECTOR } from '../../engine/release/catalog.js';
import { type StateSummary, summaryOf } from '../../engine/state/state-format.js';
import {
  type Driver,
  type ReleaseId,
  type RevisionRef,
  releaseKey,
  revisionRefOf,
  type StoredRelease,
  storedReleases,
} from '../../helm/revision-ref.js';
import { STORAGE } from '../../helm/storage.js';
import { Informer } from '../../runtime/informer.js';
import type { Watches } from '../../runtime/watches.js';
import { ensure } from '../../util/collections.js';

type Item = RevisionRef | StateSummary;

/** A metadata-only watch on Helm's storage and on Keelson's state. */
export class StorageWatch {
  readonly #informers: readonly Informer<Item>[];
  readonly #items = new Map<string, Map<string, Item>>();

  constructor(watches: Watches, namespace: string | undefined, onChange: (release: ReleaseId) => void) {
    this.#informers = (['secret', 'configmap'] as const).map(
      (driver: Driver) =>
        new Informer<Item>(
          watches,
          { resource: STORAGE[driver], namespace, labelSelector: STORAGE_SELECTOR, metadataOnly: true },
          {
            project: (object) => revisionRefOf(object, driver) ?? (driver === 'secret' ? summaryOf(object) : undefined),
            onChange: (now, before) => {
              if (before) this.#items.get(releaseKey(before))?.delete(idOf(before));
              if (now) ensure(this.#items, releaseKey(now), () => new Map()).set(idOf(now), now);
              if (before && this.#items.get(releaseKey(before))?.size === 0) this.#items.delete(releaseKey(before));
              const item = now ?? before;
              if (item) onChange(item);
            },
          },
        ),
    );
  }

  /** Without its Secrets a cluster would look free of releases, so that refusal does not count as an answer. */
  get settled(): boolean {
    const [secrets, configMaps] = this.#informers;
    return secrets?.watcher.health.state === 'open' && configMaps?.watcher.settled === true;
  }

  get error(): unknown {
    const health = this.#informers[0]?.watcher.health;
    return health && 'error' in health ? health.error : undefined;
  }

  get keys(): string[] {
    return [...this.#items.keys()];
  }

  find(key: string): { stored?: StoredRelease; state?: StateSummary } {
    const items = [...(this.#items.get(key)?.values() ?? [])];
    return {
      stored: storedReleases(items.filter((item) => 'revision' in item))[0],
      state: items.find((item): item is StateSummary => !('revision' in item)),
    };
  }
}

function idOf(item: Item): string {
  return 'revision' in item ? `${item.driver}/${item.revision}` : 'state';
}

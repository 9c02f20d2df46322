import { STORAGE_SELECTOR } from '../../engine/release/catalog.js';
import { type StateSummary, summaryOf } from '../../engine/state/state-format.js';
import {
  type RevisionRef,
  releaseKey,
  revisionRefOf,
  type StoredRelease,
  storedReleases,
} from '../../helm/revision-ref.js';
import { STORAGE } from '../../helm/storage.js';
import type { JsonObject } from '../../manifest/json.js';
import { Informer } from '../../runtime/informer.js';
import { problemWith, type Watches } from '../../runtime/watches.js';
import { ensure } from '../../util/collections.js';

type Item = RevisionRef | StateSummary;

/** A metadata-only watch on Helm's storage and on Keelson's state. */
export class StorageWatch {
  readonly #informers: readonly Informer<Item>[];
  readonly #items = new Map<string, Map<string, Item>>();
  /** By release, the `resourceVersion` of the head of a ConfigMap history that Secrets have overruled. */
  readonly #overruled = new Map<string, string>();

  constructor(watches: Watches, namespace: string | undefined, notify: (item: Item) => void, onRewind: () => void) {
    const onChange = (now: Item | undefined, before: Item | undefined): void => {
      const item = now ?? before;
      if (!item) return;
      const items = ensure(this.#items, releaseKey(item), () => new Map());
      if (before) items.delete(idOf(before));
      if (now) items.set(idOf(now), now);
      this.#noteOverruled(releaseKey(item), items);
      if (items.size === 0) this.#items.delete(releaseKey(item));
      notify(item);
    };
    this.#informers = (['secret', 'configmap'] as const).map((driver) => {
      const spec = {
        resource: STORAGE[driver],
        namespace,
        labelSelector: STORAGE_SELECTOR,
        metadataOnly: true,
        vital: true,
      };
      const project = (object: JsonObject): Item | undefined =>
        revisionRefOf(object, driver) ?? (driver === 'secret' ? summaryOf(object) : undefined);
      return new Informer(watches, spec, { project, onChange, onRewind });
    });
  }

  /** Without its Secrets a cluster would look free of releases, so that refusal does not count as an answer. */
  get settled(): boolean {
    const [secrets, configMaps] = this.#informers;
    return secrets?.watcher.current === true && configMaps?.watcher.settled === true;
  }

  get error(): unknown {
    const watcher = this.#informers[0]?.watcher;
    return watcher && !watcher.current && 'error' in watcher.health ? watcher.health.error : undefined;
  }

  /** Set while Helm's Secrets may not be listed. */
  get refusal(): string | undefined {
    const watcher = this.#informers[0]?.watcher;
    return watcher?.health.state === 'refused' ? problemWith(watcher) : undefined;
  }

  get keys(): string[] {
    return [...this.#items.keys()];
  }

  find(key: string): { stored?: StoredRelease; state?: StateSummary } {
    const items = [...(this.#items.get(key)?.values() ?? [])];
    const [stored] = storedReleases(items.filter((item) => 'revision' in item));
    // Uninstalling the release in Secrets must not bring the old one back to life.
    const isOverruled = stored?.head.driver === 'configmap' && stored.head.resourceVersion === this.#overruled.get(key);
    return {
      stored: isOverruled ? undefined : stored,
      state: items.find((item): item is StateSummary => !('revision' in item)),
    };
  }

  #noteOverruled(key: string, items: ReadonlyMap<string, Item>): void {
    const revisions = [...items.values()].filter((item) => 'revision' in item);
    if (!revisions.some(({ driver }) => driver === 'configmap')) return void this.#overruled.delete(key);
    const ignored = storedReleases(revisions)[0]?.ignoredHead;
    if (ignored?.driver === 'configmap') this.#overruled.set(key, ignored.resourceVersion);
  }
}

function idOf(item: Item): string {
  return 'revision' in item ? `${item.driver}/${item.revision}` : 'state';
}

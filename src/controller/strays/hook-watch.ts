import type { Place } from '../../engine/outside/outside.js';
import { CRDS } from '../../kube/resource.js';
import { objectKey, refOf } from '../../manifest/object.js';
import type { Watches } from '../../runtime/watches.js';
import { ensure } from '../../util/collections.js';
import { SideWatches, type WarnOnce } from './side-watches.js';

/** Tells when a hook's object changes. Those have no label in common, so it watches their kinds' metadata and keeps none. */
export class HookWatch {
  /** By watch, then by release: the keys of its objects. */
  readonly #interests = new Map<string, Map<string, Set<string>>>();
  readonly #watches: SideWatches;

  constructor(
    watches: Watches,
    warnOnce: WarnOnce,
    private readonly clusterWide: boolean,
    private readonly onChange: (release: string) => void,
  ) {
    const loss = (kind: string): string => `Changes to ${kind} objects of hooks are seen only at a resync.`;
    this.#watches = new SideWatches(watches, warnOnce, loss);
  }

  /** Replaces all that is watched for a release. CRDs have their own watch. */
  set(release: string, places: readonly Place[]): void {
    const wanted = new Map<string, Set<string>>();
    for (const { ref, resource } of places) {
      if (!resource || resource === CRDS) continue;
      const namespace = this.clusterWide ? undefined : ref.namespace;
      const name = `${resource.apiVersion}/${resource.plural}/${namespace}`;
      const releases = ensure(this.#interests, name, () => new Map<string, Set<string>>());
      ensure(wanted, name, () => new Set()).add(objectKey(ref));
      // An object may have changed since it was read, and before anyone listened.
      if (this.#watches.has(name)) {
        if (!releases.get(release)?.has(objectKey(ref))) this.onChange(release);
        continue;
      }
      this.#watches.open(name, { resource, namespace, metadataOnly: true, labelSelector: 'owner!=helm' }, (event) => {
        if (event.type === 'list-ended') for (const one of releases.keys()) this.onChange(one);
        if (event.type !== 'changed' && event.type !== 'deleted') return;
        const key = objectKey(refOf(event.object));
        for (const [one, keys] of releases) if (keys.has(key)) this.onChange(one);
      });
    }
    for (const [name, releases] of this.#interests) {
      const keys = wanted.get(name);
      if (keys) releases.set(release, keys);
      else releases.delete(release);
      if (releases.size > 0) continue;
      this.#interests.delete(name);
      this.#watches.close(name);
    }
  }

  retry(): void {
    this.#watches.retry();
  }
}

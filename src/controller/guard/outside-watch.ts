import { isDeepStrictEqual } from 'node:util';
import type { ReleaseContext } from '../../engine/context.js';
import { inspectOutside, type Outside, type Place } from '../../engine/outside/outside.js';
import type { Release } from '../../engine/release/release.js';
import { type ReleaseId, releaseKey } from '../../helm/revision-ref.js';
import { hasStatus, isUnanswered } from '../../kube/api-error.js';
import { CRDS } from '../../kube/resource.js';
import { groupOf, objectKey, refOf } from '../../manifest/object.js';
import { SideWatches, type WarnOnce } from '../../runtime/side-watches.js';
import type { Watches } from '../../runtime/watches.js';
import { ensure } from '../../util/collections.js';

/**
 * Checks the CRDs and hook objects of releases, and says when one of them changes. Hook objects have no label in common,
 * so it watches the metadata of their kinds and keeps none.
 */
export class OutsideWatch {
  readonly #releases = new Map<string, { readonly release: Release; found?: Outside }>();
  /** By watch, then by release: the keys of its objects. */
  readonly #interests = new Map<string, Map<string, Set<string>>>();
  readonly #watches: SideWatches;

  constructor(
    watches: Watches,
    private readonly warnOnce: WarnOnce,
    private readonly clusterWide: boolean,
    private readonly onChange: (release: string) => void,
  ) {
    const loss = (kind: string): string => `Changes to ${kind} objects of hooks are seen only at a resync.`;
    this.#watches = new SideWatches(watches, warnOnce, loss);
  }

  /** Takes a revision that has been loaded. What was found stays only if it is about the same revision. */
  declare(release: Release): void {
    const known = this.#releases.get(releaseKey(release));
    const isSameRevision = known?.release.head.ref.revision === release.head.ref.revision;
    this.#releases.set(releaseKey(release), { release, found: isSameRevision ? known.found : undefined });
  }

  forget(key: string): void {
    this.#releases.delete(key);
    this.#watch(key, []);
  }

  foundFor(id: ReleaseId): Outside | undefined {
    return this.#releases.get(releaseKey(id))?.found;
  }

  /** Checks a release, and resolves to true if its report has to change. */
  async check({ context }: { readonly context: ReleaseContext }, isCurrent: () => boolean): Promise<boolean> {
    const { permit, release } = context;
    // Nothing on a hook's object shows whose it is, and a forged release must not have another's values published.
    const found = await inspectOutside(
      context,
      ({ ref, resource }) => permit.trustsWholeRecord || resource === CRDS || ref.namespace === release.namespace,
    );
    for (const [topic, { warning, error }] of found.unchecked) {
      if (isUnanswered(error) || hasStatus(error, 401, 429)) throw error;
      this.warnOnce(topic, warning);
    }
    const known = this.#releases.get(releaseKey(release));
    if (!known || !isCurrent()) return false;
    const hasChanged = !isDeepStrictEqual(reportedPartOf(found), reportedPartOf(known.found));
    known.found = found;
    this.#watch(releaseKey(release), found.places);
    return hasChanged;
  }

  /** Without a group, any CRD may have changed. */
  crdsChanged(group: string | undefined): void {
    for (const [key, { found, release }] of this.#releases) {
      const groups = found?.places.map(({ ref, resource }) =>
        resource === CRDS ? ref.name.replace(/^[^.]*\./, '') : groupOf(ref.apiVersion),
      );
      if (release.head.hasOutside && (group === undefined || (groups?.includes(group) ?? true))) this.onChange(key);
    }
  }

  retry(): void {
    this.#watches.retry();
  }

  /** Replaces all that is watched for a release. CRDs have their own watch. */
  #watch(release: string, places: readonly Place[]): void {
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
}

function reportedPartOf(found: Outside | undefined): unknown {
  return [found?.findings ?? [], found?.secrets ?? [], [...(found?.unchecked.keys() ?? [])]];
}

import { entriesOf, type JsonObject, objectAt } from '../../manifest/json.js';
import { groupKind, refOf } from '../../manifest/object.js';
import type { Obstacle } from './obstacles.js';

export interface DeletionOrder {
  /** The keys of the strays that can go, each after those that depend on it. */
  readonly going: readonly string[];
  /** For each of the rest, why it stays. */
  readonly staying: ReadonlyMap<string, string>;
}

/**
 * Decides which strays can be deleted together. One that stays keeps what it needs, which keeps what that needs, and so
 * on. `obstacles` has an entry for each stray that may be deleted, and `deleted` holds the keys of those that have been.
 */
export function deletionOrder(
  obstacles: ReadonlyMap<string, readonly Obstacle[]>,
  deleted: ReadonlySet<string> = new Set(),
): DeletionOrder {
  const staying = new Map<string, string>();
  const goes = (key: string): boolean => obstacles.has(key) && !staying.has(key);
  for (let before = -1; staying.size !== before; ) {
    before = staying.size;
    for (const [key, all] of obstacles) {
      const lasting = all.find(
        ({ liftedByDeleting }) => !liftedByDeleting.some((other) => goes(other) || deleted.has(other)),
      );
      if (lasting && goes(key)) staying.set(key, lasting.reason);
    }
  }
  const [going, seen] = [new Set<string>(), new Set<string>()];
  const add = (key: string): void => {
    // Strays that depend on each other go in the order in which they are met.
    if (seen.has(key) || !goes(key)) return;
    seen.add(key);
    for (const { liftedByDeleting } of obstacles.get(key) ?? []) liftedByDeleting.forEach(add);
    going.add(key);
  };
  for (const key of obstacles.keys()) add(key);
  return { going: [...going], staying };
}

const JOB_LABELS = /^(batch\.kubernetes\.io\/)?(controller-uid|job-name)$/;

/** What creates a deleted object again: all of it but what the server gives to one instance only. */
export function restorable({ status: _status, ...live }: JsonObject): JsonObject {
  const { name, namespace, labels, annotations, ownerReferences, finalizers } = objectAt(live, 'metadata');
  const object = { ...live, metadata: { name, namespace, labels, annotations, ownerReferences, finalizers } };
  const [kind, spec] = [groupKind(refOf(live)), objectAt(live, 'spec')];
  if (kind === 'Service' && spec.clusterIP !== 'None')
    return { ...object, spec: { ...spec, clusterIP: undefined, clusterIPs: undefined } };
  if (kind === 'Pod') return { ...object, spec: { ...spec, ephemeralContainers: undefined } };
  if (kind !== 'Job.batch' || spec.manualSelector === true) return object;
  const unlabelled = (holder: JsonObject): JsonObject => {
    const own = entriesOf(objectAt(holder, 'metadata', 'labels')).filter(([key]) => !JOB_LABELS.test(key));
    return { ...holder, metadata: { ...objectAt(holder, 'metadata'), labels: Object.fromEntries(own) } };
  };
  return {
    ...unlabelled(object),
    spec: { ...spec, selector: undefined, template: unlabelled(objectAt(spec, 'template')) },
  };
}

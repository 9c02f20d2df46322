import type { ItemStep } from '../../manifest/field-path.js';
import { keysOf } from '../../manifest/field-path.js';
import { field, isObject, type Json, listAt } from '../../manifest/json.js';
import type { Surroundings } from './rule.js';

export const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

/** Where in a pod's spec a difference is. */
export interface PodPlace {
  /** The pod's spec in the release and in the cluster. */
  readonly declared: Json | undefined;
  readonly live: Json | undefined;
  /** The start of the names of the spec's fields, such as `spec.template.spec.`. */
  readonly prefix: string;
  /** The field of the spec that the difference is in, and the item of it if that is a list. */
  readonly section: string;
  readonly item?: ItemStep;
}

/** Finds the pod's spec around a difference, in any kind. Undefined if the difference is not inside one. */
export function podPlaceOf({ difference, declared, live }: Surroundings): PodPlace | undefined {
  const { path } = difference.at;
  let [before, now]: (Json | undefined)[] = [declared, live];
  for (const [depth, step] of path.entries()) {
    if (typeof step !== 'string') {
      before = listAt(before)[step.declaredIndex ?? -1];
      now = step.present ? listAt(now)[step.index] : undefined;
    } else if (depth > 0 && isPodSpec(now, before, step)) {
      const next = path[depth + 1];
      const item = typeof next === 'object' ? next : undefined;
      return { declared: before, live: now, prefix: `${keysOf(path.slice(0, depth)).join('.')}.`, section: step, item };
    } else [before, now] = [field(before, step), field(now, step)];
  }
  return undefined;
}

function isPodSpec(live: Json | undefined, declared: Json | undefined, section: string): boolean {
  if (CONTAINER_LISTS.includes(section)) return Array.isArray(field(live, section) ?? field(declared, section));
  return ['securityContext', 'volumes'].includes(section) && listAt(live, 'containers').length > 0;
}

/** Every container of a pod's spec, also its init and ephemeral ones. */
export function containersOf(spec: Json | undefined, lists: readonly string[] = CONTAINER_LISTS): Json[] {
  return lists.flatMap((list) => listAt(spec, list)).filter(isObject);
}

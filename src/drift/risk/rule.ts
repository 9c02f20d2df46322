import { keysOf } from '../../common/field-path.js';
import { entriesOf, isObject, type Json, type JsonObject } from '../../common/json.js';
import type { Difference } from '../compare.js';

export interface RiskContext {
  readonly difference: Difference;
  readonly declared: JsonObject;
  readonly live: JsonObject;
}

/** Says how a change of one field weakens security, if it does. */
export type RiskRule = (change: FieldChange, around: RiskContext) => string | false | undefined;

/** Of a live list, `depth` steps into the object, the item that a difference is in; all if it is about the list. */
export function itemsTouched<Item>({ at }: Difference, depth: number, items: readonly Item[]): readonly Item[] {
  const step = at.path[depth];
  if (typeof step !== 'object') return items;
  return step.present ? items.slice(step.index, step.index + 1) : [];
}

/** What became of one scalar field, across all items of the lists around it. Values are text. */
export interface FieldChange {
  /** Its names, joined by dots, without list positions: `spec.containers.ports.hostPort`. */
  readonly name: string;
  readonly gained: readonly string[];
  readonly lost: readonly string[];
}

function leavesOf(value: Json | undefined, name: string): [name: string, value: string][] {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, name));
  if (!isObject(value)) return value === undefined || value === null ? [] : [[name, String(value)]];
  const entries = entriesOf(value);
  return entries.length === 0 ? [[name, '{}']] : entries.flatMap(([key, inner]) => leavesOf(inner, `${name}.${key}`));
}

/** A difference can be a whole container or list, so rules look at the fields inside it. */
export function fieldChangesOf({ at, expected, actual }: Difference): FieldChange[] {
  const root = keysOf(at.path).join('.');
  const byName = new Map<string, [before: Set<string>, after: Set<string>]>();
  for (const side of [0, 1] as const)
    for (const [name, value] of leavesOf(side === 0 ? expected : actual, root)) {
      const sides = byName.get(name) ?? [new Set(), new Set()];
      byName.set(name, sides);
      sides[side].add(value);
    }
  return [...byName]
    .map(([name, [before, after]]) => ({
      name,
      gained: [...after].filter((value) => !before.has(value)),
      lost: [...before].filter((value) => !after.has(value)),
    }))
    .filter(({ gained, lost }) => gained.length + lost.length > 0);
}

import { ensure } from '../../common/collections.js';
import { keysOf } from '../../common/field-path.js';
import { entriesOf, isObject, type Json, type JsonObject } from '../../common/json.js';
import type { Difference } from '../compare.js';

/** The values, as text, that one scalar field gained and lost across all items of the enclosing lists. */
export interface FieldChange {
  /** Its names, joined by dots, without list positions: `spec.containers.ports.hostPort`. */
  readonly name: string;
  readonly gained: readonly string[];
  readonly lost: readonly string[];
  /** The difference that it is part of, and the two objects that were compared. */
  readonly difference: Difference;
  readonly declared: JsonObject;
  readonly live: JsonObject;
}

/** Says how a change weakens security, if it does. */
export type Weakening = string | false | undefined;
export type RiskRule = (change: FieldChange) => Weakening;

/** Returns the item of the live list at `depth` that a difference is in, or all items if it is about the list. */
export function itemsTouched<Item>({ at }: Difference, depth: number, items: readonly Item[]): readonly Item[] {
  const step = at.path[depth];
  if (typeof step !== 'object') return items;
  return step.present ? items.slice(step.index, step.index + 1) : [];
}

function leavesOf(value: Json | undefined, name: string): [name: string, value: string][] {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, name));
  if (!isObject(value)) return value === undefined || value === null ? [] : [[name, String(value)]];
  const entries = entriesOf(value);
  return entries.length === 0 ? [[name, '{}']] : entries.flatMap(([key, inner]) => leavesOf(inner, `${name}.${key}`));
}

/** Splits a difference, which can be a whole container or list, into the changes of its scalar fields. */
export function fieldChangesOf(difference: Difference, declared: JsonObject, live: JsonObject): FieldChange[] {
  const { at, expected, actual } = difference;
  const root = keysOf(at.path).join('.');
  const byName = new Map<string, Record<'before' | 'after', Set<string>>>();
  const sidesOf = (name: string) => ensure(byName, name, () => ({ before: new Set(), after: new Set() }));
  for (const [name, value] of leavesOf(expected, root)) sidesOf(name).before.add(value);
  for (const [name, value] of leavesOf(actual, root)) sidesOf(name).after.add(value);
  return [...byName].flatMap(([name, { before, after }]) => {
    const gained = [...after].filter((value) => !before.has(value));
    const lost = [...before].filter((value) => !after.has(value));
    return gained.length + lost.length > 0 ? { name, gained, lost, difference, declared, live } : [];
  });
}

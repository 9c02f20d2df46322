// Compares two states of one object. Both come from the server, so unlike with a manifest every difference counts.
import { entriesOf, equal, field, isObject, type Json, type JsonObject, listAt } from '../manifest/json.js';
import { isAssigned } from './bookkeeping.js';
import { pairAt } from './compare.js';
import { Cursor } from './cursor.js';
import type { Pair } from './pair-items.js';
import type { Shape } from './shape.js';

export interface FieldChange {
  readonly at: Cursor;
  readonly before?: Json;
  readonly after?: Json;
}

const IDENTITY = ['apiVersion', 'kind', 'status'];
const CONTENT_METADATA = ['labels', 'annotations', 'finalizers', 'ownerReferences'];

export function changesBetween(before: JsonObject, after: JsonObject, shape: Shape): FieldChange[] {
  return changesAt(Cursor.root(shape), before, after);
}

function isContent(at: Cursor): boolean {
  const [first, second] = at.path;
  if (first !== 'metadata') return !IDENTITY.some((name) => name === first);
  // Controllers put their own annotations back.
  return second === undefined || (CONTENT_METADATA.some((name) => name === second) && !isAssigned(at));
}

function changesAt(at: Cursor, before: Json | undefined, after: Json | undefined): FieldChange[] {
  if (equal(before, after) || !isContent(at)) return [];
  // A new port's number on the nodes is not known, so the port cannot be given whole.
  const byField = at.shape.items.typeName === 'ServicePort';
  if (Array.isArray(after) && (Array.isArray(before) || byField)) {
    const pairs = pairAt(listAt(before), after, at);
    if (isReordered(pairs)) return [{ at, before, after }];
    return pairs.flatMap(({ declared, live, step }) =>
      (declared === undefined && !byField) || live === undefined
        ? [{ at: at.item(step), before: declared, after: live }]
        : changesAt(at.item(step), declared, live),
    );
  }
  const names = new Set([...entriesOf(before), ...entriesOf(after)].map(([name]) => name));
  if (names.size === 0 || [before, after].some((side) => side !== undefined && !isObject(side)))
    return [{ at, before, after }];
  return [...names].flatMap((name) => changesAt(at.field(name), field(before, name), field(after, name)));
}

export function isReordered(pairs: readonly Pair[]): boolean {
  const indexes = pairs.flatMap(({ declared, step }) => (declared !== undefined && step.present ? step.index : []));
  return indexes.some((index, i) => index < (indexes[i - 1] ?? 0));
}

/** What stands at a place of `live`, and what stands for it in `other`, where list items may have moved. */
export function valuesAt(at: Cursor, live: Json, other: Json): [Json | undefined, Json | undefined] {
  const { parent, step } = at;
  if (!parent || step === undefined) return [live, other];
  const [liveParent, otherParent] = valuesAt(parent, live, other);
  if (typeof step === 'string') return [field(liveParent, step) ?? undefined, field(otherParent, step) ?? undefined];
  const pairs = pairAt(listAt(liveParent), listAt(otherParent), parent);
  if (step.present) return [step.item, pairs[step.index]?.live];
  const newItems = pairs.filter(({ declared }) => declared === undefined).map((pair) => pair.step.item);
  return [undefined, pairAt([step.item], newItems, parent)[0]?.live];
}

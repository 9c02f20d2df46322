// Works out what an upgrade changes in one object, and what it does to each manual change. This file is pure.

import { describePath, fieldsOverlap, pointerOf } from '../common/field-path.js';
import { entriesOf, equal, field, isObject, type Json, type JsonObject, listAt } from '../common/json.js';
import { isAssigned } from '../drift/bookkeeping.js';
import { type Difference, type Pair, pairAt } from '../drift/compare.js';
import { Cursor, type Schema } from '../drift/schema.js';

const IDENTITY = ['apiVersion', 'kind', 'status'];
const CONTENT_METADATA = ['labels', 'annotations', 'finalizers', 'ownerReferences'];

export interface UpgradeChange {
  readonly at: Cursor;
  readonly before?: Json;
  readonly after?: Json;
  readonly random?: true;
}

/** Compares two states of one object. Both come from the server, so every difference counts, defaults included. */
export function changesBetween(before: JsonObject, after: JsonObject, schema: Schema): UpgradeChange[] {
  return changesAt(Cursor.root(schema), before, after);
}

/** Marks the changes of the fields on which two renders of an object disagree. */
export function withRandomMarked(
  changes: readonly UpgradeChange[],
  first: JsonObject | undefined,
  second: JsonObject | undefined,
  schema: Schema,
): readonly UpgradeChange[] {
  if (!first || !second || changes.length === 0) return changes;
  const fields = changesBetween(first, second, schema).map(({ at }) => describePath(at.path));
  const isRandom = ({ at }: UpgradeChange): boolean =>
    fields.some((field) => fieldsOverlap(field, describePath(at.path)));
  return changes.map((change) => (isRandom(change) ? { ...change, random: true } : change));
}

function isContent(at: Cursor): boolean {
  const [first, second] = at.path;
  if (first !== 'metadata') return !IDENTITY.some((name) => name === first);
  // Controllers put their own annotations back.
  return second === undefined || (CONTENT_METADATA.some((name) => name === second) && !isAssigned(at));
}

function changesAt(at: Cursor, before: Json | undefined, after: Json | undefined): UpgradeChange[] {
  if (equal(before, after) || !isContent(at)) return [];
  // A new port's number on the nodes is not known, so the port cannot be given whole.
  const byField = at.schema.items.typeName === 'ServicePort';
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

function isReordered(pairs: readonly Pair[]): boolean {
  const indexes = pairs.flatMap(({ declared, step }) => (declared !== undefined && step.present ? step.index : []));
  return indexes.some((index, i) => index < (indexes[i - 1] ?? 0));
}

/** Returns the value at a path of `live`, and its counterpart in `other`, where list items may have moved. */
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

export type Fate = 'wiped' | 'kept' | 'adopted' | 'conflict';

/** One object before and after the upgrade. */
export interface UpgradeEffect {
  readonly live: JsonObject;
  /** It is absent if the server refused the dry run. */
  readonly after?: JsonObject;
  /** The object in the new revision, if that has it. */
  readonly declared?: JsonObject;
  /** How `live` differs from `declared`. */
  readonly differences: readonly Difference[];
  /** The differences on which the server refuses the write. */
  readonly conflicts: ReadonlySet<Difference>;
}

/** Decides what the upgrade does to one manual change. */
export function fateOf(change: Difference, { live, after, declared, differences, conflicts }: UpgradeEffect): Fate {
  const { at, type } = change;
  if (conflicts.has(change)) return 'conflict';
  const pointer = pointerOf(at.path);
  const opposed = differences.some(
    (one) => one.type !== 'added' && `${pointerOf(one.at.path)}/`.startsWith(`${pointer}/`),
  );
  const declares = declared !== undefined && valuesAt(at, live, declared)[1] !== undefined;
  const adopted = declared !== undefined && (type === 'removed' ? !declares : declares && !opposed);
  if (after ? !survives(change, live, after) : declares && !adopted) return 'wiped';
  return adopted ? 'adopted' : 'kept';
}

function survives({ at, type }: Difference, live: JsonObject, after: JsonObject): boolean {
  const [current, upgraded] = valuesAt(at, live, after);
  if (type !== 'reordered') return equal(current, upgraded);
  return upgraded !== undefined && !isReordered(pairAt(listAt(current), listAt(upgraded), at));
}

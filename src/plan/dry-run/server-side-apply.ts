// The two halves of a server-side apply, for the one case in which the server cannot be asked: see helm/dry-run/apply.ts.
import { entriesOf, field, isObject, type Json, type JsonObject, listAt } from '../../common/json.js';
import { type Pair, pairItems } from '../../drift/compare.js';
import type { FieldSet } from '../../drift/managed-fields.js';
import { Cursor, type Schema } from '../../drift/schema.js';

function isWhole(value: Json, shape: Schema): boolean {
  return Array.isArray(value) ? shape.listStyle.kind === 'atomic' : !isObject(value) || shape.isAtomicObject;
}

function byKey(applied: readonly Json[], live: readonly Json[], shape: Schema): Pair[] {
  return pairItems(applied, live, shape, () => false);
}

export function merged(live: Json | undefined, applied: Json, shape: Schema): Json {
  if (live === undefined || isWhole(applied, shape)) return applied;
  if (Array.isArray(applied)) return mergedItems(listAt(live), applied, shape);
  const changed = entriesOf(applied).map(([name, value]) => [
    name,
    merged(field(live, name), value, shape.field(name)),
  ]);
  return Object.fromEntries([...entriesOf(live), ...changed]);
}

/** Applied items keep their order. Before each come the others' items, up to the next that both lists have. */
function mergedItems(live: readonly Json[], applied: readonly Json[], shape: Schema): Json[] {
  const pairs = byKey(applied, live, shape);
  const own = pairs.slice(0, applied.length);
  const foreign = pairs.slice(applied.length).map(({ step }) => step);
  let reached = -1;
  const items = own.flatMap(({ declared = null, live: item }, i) => {
    const next = own.slice(i).find(({ step }) => step.present)?.step.index ?? live.length;
    reached = next < reached ? live.length : next;
    const passed = foreign.splice(0, foreign.filter(({ index }) => index < reached).length);
    return [...passed.map((step) => step.item), merged(item, declared, shape.items)];
  });
  return [...items, ...foreign.map((step) => step.item)];
}

export interface Ownership {
  /** What the applier owned before. */
  readonly own: FieldSet;
  readonly others: readonly FieldSet[];
}

/** Removes what the applier owned, no longer applies, and shares with nobody. */
export function pruned(object: JsonObject, applied: JsonObject, shape: Schema, { own, others }: Ownership): Json {
  const visit = (value: Json, wanted: Json | undefined, at: Cursor): Json => {
    if (isWhole(value, at.shape)) return value;
    const kept = (inner: Json, wantedInner: Json | undefined, child: Cursor): Json[] => {
      const keys = child.ownershipKeys;
      // Whoever owns something inside a field of a struct holds that field. It is not so for an item or a map's key.
      const holds = (set: FieldSet): boolean => (at.shape.isStruct ? set.touches(keys) : set.has(keys));
      if (wantedInner === undefined && holds(own) && !others.some(holds)) return [];
      return [own.touches(keys) ? visit(inner, wantedInner, child) : inner];
    };
    if (Array.isArray(value))
      return byKey(listAt(wanted), value, at.shape)
        .filter(({ step }) => step.present)
        .sort((a, b) => a.step.index - b.step.index)
        .flatMap(({ declared, step }) => kept(step.item, declared, at.item(step)));
    return Object.fromEntries(
      entriesOf(value).flatMap(([name, inner]) =>
        kept(inner, field(wanted, name), at.field(name)).map((result) => [name, result]),
      ),
    );
  };
  return visit(object, applied, Cursor.root(shape));
}

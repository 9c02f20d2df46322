// Merges and prunes as a server-side apply does, for the one case in which the server cannot be asked: see `tryApply`.

import { entriesOf, field, isObject, type Json, type JsonObject, listAt, objectAt } from '../../common/json.js';
import { pairItems } from '../../drift/compare.js';
import type { FieldSet } from '../../drift/managed-fields.js';
import { Cursor, type Schema } from '../../drift/schema.js';

/** Merges an applied value into the live one. */
export function mergeApplied(live: Json | undefined, applied: Json, schema: Schema): Json {
  if (live === undefined || isWhole(applied, schema)) return applied;
  if (Array.isArray(applied)) return mergeItems(listAt(live), applied, schema);
  const fields = entriesOf(applied).map(([name, value]) => {
    return [name, mergeApplied(field(live, name), value, schema.field(name))];
  });
  return { ...objectAt(live), ...Object.fromEntries(fields) };
}

/** Applied items keep their order. Before each come the others' items, up to the next that both lists have. */
function mergeItems(live: readonly Json[], applied: readonly Json[], schema: Schema): Json[] {
  const pairs = pairItems(applied, live, schema, () => false);
  const own = pairs.slice(0, applied.length);
  const foreign = pairs.slice(applied.length).map(({ step }) => step);
  let reached = -1;
  const items = own.flatMap(({ declared = null, live: item }, i) => {
    const next = own.slice(i).find(({ step }) => step.present)?.step.index ?? live.length;
    reached = next < reached ? live.length : next;
    const passed = foreign.splice(0, foreign.filter(({ index }) => index < reached).length);
    return [...passed.map((step) => step.item), mergeApplied(item, declared, schema.items)];
  });
  return [...items, ...foreign.map((step) => step.item)];
}

/** Removes the fields that the applier managed (`own`), has stopped applying, and shares with none of the `others`. */
export function pruneUnapplied(
  object: JsonObject,
  applied: JsonObject,
  schema: Schema,
  { own, others }: { readonly own: FieldSet; readonly others: readonly FieldSet[] },
): Json {
  const visit = (value: Json, wanted: Json | undefined, at: Cursor): Json => {
    if (isWhole(value, at.schema)) return value;
    const kept = (inner: Json, wantedInner: Json | undefined, child: Cursor): Json[] => {
      const keys = child.ownershipKeys;
      // Whoever owns something inside a field of a struct holds that field. It is not so for an item or a map's key.
      const holds = (set: FieldSet): boolean => (at.schema.isStruct ? set.touches(keys) : set.has(keys));
      if (wantedInner === undefined && holds(own) && !others.some(holds)) return [];
      return [own.touches(keys) ? visit(inner, wantedInner, child) : inner];
    };
    if (Array.isArray(value))
      return pairItems(listAt(wanted), value, at.schema, () => false)
        .filter(({ step }) => step.present)
        .sort((a, b) => a.step.index - b.step.index)
        .flatMap(({ declared, step }) => kept(step.item, declared, at.item(step)));
    const fields = entriesOf(value).flatMap(([name, inner]) =>
      kept(inner, field(wanted, name), at.field(name)).map((result) => [name, result]),
    );
    return Object.fromEntries(fields);
  };
  return visit(object, applied, Cursor.root(schema));
}

function isWhole(value: Json, schema: Schema): boolean {
  return Array.isArray(value) ? schema.listStyle.kind === 'atomic' : !isObject(value) || schema.isAtomicObject;
}

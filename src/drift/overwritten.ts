import { groupBy } from '../common/collections.js';
import { type FieldPath, getAt, type NamedItem } from '../common/field-path.js';
import {
  entriesOf,
  equal,
  field,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  setField,
  stringAt,
} from '../common/json.js';
import { digestOf } from '../common/json-text.js';

/** One value that a write replaced. */
export interface Overwritten {
  /** A list item goes by its name, since lists may have changed by the time it is needed. */
  readonly path: FieldPath<NamedItem>;
  /** Absent if the write added the field. */
  readonly before?: Json;
  /** The digest of what the write left there. */
  readonly after: string;
}

const nameOf = (item: Json): string => stringAt(item, 'name') ?? '';

/** Returns an object without its status, and without the metadata that the server keeps up to date. */
export function contentOf({ status: _status, metadata, ...content }: JsonObject): JsonObject {
  const { labels, annotations } = objectAt(metadata);
  return { ...content, metadata: { labels, annotations } };
}

/** Lists the values that a write replaced, so that it can be undone. */
export function overwrittenBy(before: JsonObject, after: JsonObject): Overwritten[] {
  return replaced(contentOf(before), contentOf(after), []);
}

function replaced(before: Json | undefined, after: Json | undefined, path: FieldPath<NamedItem>): Overwritten[] {
  if (equal(before, after)) return [];
  if (isObject(before) && isObject(after)) {
    const names = new Set([...entriesOf(before), ...entriesOf(after)].map(([name]) => name));
    return [...names].flatMap((name) => replaced(field(before, name), field(after, name), [...path, name]));
  }
  if (Array.isArray(before) && Array.isArray(after)) {
    const names = before.map(nameOf);
    const sameItems = !names.includes('') && new Set(names).size === names.length && equal(names, after.map(nameOf));
    if (sameItems) return names.flatMap((name, i) => replaced(before[i], after[i], [...path, { name }]));
  }
  return [{ path, before, after: digestOf(after) }];
}

/** Lists the values that are no longer as the write left them. */
export function changedSince(live: JsonObject, overwritten: readonly Overwritten[]): Overwritten[] {
  // A field that the write removed is still absent if its list item has gone, but there is nowhere to put it back.
  const hasPlace = (path: FieldPath<NamedItem>): boolean =>
    path.every((step, i) => typeof step === 'string' || getAt(live, path.slice(0, i + 1)) !== undefined);
  return overwritten.filter(({ path, after }) => digestOf(getAt(live, path)) !== after || !hasPlace(path));
}

/** Returns the object with the overwritten values back in place. */
export function putBack(live: JsonObject, overwritten: readonly Overwritten[]): JsonObject {
  return objectAt(withValues(live, overwritten, 0));
}

function withValues(value: Json | undefined, entries: readonly Overwritten[], depth: number): Json | undefined {
  const here = entries.find(({ path }) => path.length === depth);
  if (here) return here.before;
  const byName = groupBy(entries, ({ path }) => {
    const step = path[depth] ?? '';
    return typeof step === 'string' ? step : step.name;
  });
  if (typeof entries[0]?.path[depth] === 'object')
    return listAt(value).map((item) => {
      const inner = byName.get(nameOf(item));
      return inner ? (withValues(item, inner, depth + 1) ?? item) : item;
    });
  const result = { ...objectAt(value) };
  for (const [name, inner] of byName) {
    const restored = withValues(field(value, name), inner, depth + 1);
    if (restored === undefined) delete result[name];
    else setField(result, name, restored);
  }
  return result;
}

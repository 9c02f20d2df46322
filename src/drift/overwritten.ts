import { entriesOf, equal, field, isObject, type Json, type JsonObject, objectAt, stringAt } from '../manifest/json.js';
import { digestOf } from '../manifest/json-text.js';

/** A list item is found by its name where it has one, since lists may have changed by the time it is needed. */
export type Locator = string | { readonly name: string };

/** One value that a write replaced. */
export interface Overwritten {
  readonly path: readonly Locator[];
  /** Absent if the write added the field. */
  readonly before?: Json;
  /** The digest of what the write left there. */
  readonly after: string;
}

/** An object without what the server keeps up to date in it. */
export function contentOf({ status: _status, metadata, ...content }: JsonObject): JsonObject {
  const { labels, annotations } = objectAt(metadata);
  return { ...content, metadata: { labels, annotations } };
}

export function overwrittenBy(before: JsonObject, after: JsonObject): Overwritten[] {
  return replaced(contentOf(before), contentOf(after), []);
}

function replaced(before: Json | undefined, after: Json | undefined, path: readonly Locator[]): Overwritten[] {
  if (equal(before, after)) return [];
  if (isObject(before) && isObject(after)) {
    const names = new Set([...entriesOf(before), ...entriesOf(after)].map(([name]) => name));
    return [...names].flatMap((name) => replaced(field(before, name), field(after, name), [...path, name]));
  }
  if (Array.isArray(before) && Array.isArray(after)) {
    const names = before.map((item) => stringAt(item, 'name') ?? '');
    const sameItems =
      !names.includes('') &&
      new Set(names).size === names.length &&
      equal(
        names,
        after.map((item) => stringAt(item, 'name') ?? ''),
      );
    if (sameItems) return names.flatMap((name, i) => replaced(before[i], after[i], [...path, { name }]));
  }
  return [{ path, before, after: digestOf(after) }];
}

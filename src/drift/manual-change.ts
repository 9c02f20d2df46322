// An upgrade can wipe a manual change, or adopt it. Only the live object shows which, since Helm 3 and Helm 4 merge
// differently. The functions here remember a change without its object, and find it again in a later version.

import { type FieldPath, getAt, setAt } from '../common/field-path.js';
import { entriesOf, equal, field, type Json, type JsonObject, listAt } from '../common/json.js';
import { digestOf } from '../common/json-text.js';

/** A list item that is known by its key. `index` is where it is put back. */
type KeyedItem = { readonly key: JsonObject; readonly occurrence?: number; readonly index: number };

/** Recognises a change in any version of its object, and holds no value. */
export type ChangeMark = {
  /** It is empty for the deletion of the object. It ends at a list whose items have no keys. */
  readonly path: (string | KeyedItem)[];
  readonly digest: string;
  /** If set, `digest` is that of an item, which the list at `path` has this many times. */
  readonly copies?: number;
};

/** A mark, with the value that was at its path. That is undefined for a removal. */
export interface MarkedValue {
  readonly mark: ChangeMark;
  readonly value: Json | undefined;
}

export const DELETED: MarkedValue = { mark: { path: [], digest: digestOf(undefined) }, value: undefined };

/** Marks what `live` has at the path of a difference. */
export function markChange(live: JsonObject, steps: FieldPath): MarkedValue {
  const path: ChangeMark['path'] = [];
  let item: Json | undefined;
  for (const step of steps) {
    if (typeof step === 'string') path.push(step);
    else if (step.key) path.push({ key: step.key, occurrence: step.occurrence, index: step.index });
    else {
      item = step.present ? step.item : undefined;
      break;
    }
  }
  const value = valueAt(live, path);
  if (item === undefined) return { mark: { path, digest: digestOf(value) }, value };
  const digest = digestOf(item);
  return { mark: { path, digest, copies: copiesIn(value, digest) }, value };
}

/** Checks whether an object, or its absence, shows the marked change. */
export function hasChange(live: JsonObject | undefined, { path, digest, copies }: ChangeMark): boolean {
  if (!live || path.length === 0) return !live && path.length === 0;
  const value = valueAt(live, path);
  return copies === undefined ? digestOf(value) === digest : copiesIn(value, digest) >= copies;
}

/** Returns the value at the path of a mark. */
export function valueAt(live: JsonObject | undefined, path: ChangeMark['path']): Json | undefined {
  return getAt(live, positionsOf(live, path));
}

/** Returns `live` with the change made again, or undefined if the list item that it was in is gone. */
export function withChange(live: JsonObject, { mark: { path }, value }: MarkedValue): JsonObject | undefined {
  const positions = positionsOf(live, path);
  const [parent, last] = [positions.slice(0, -1), path.at(-1)];
  if (last === undefined || parent.includes(-1)) return undefined;
  if (typeof last === 'string' || positions.at(-1) !== -1 || value === undefined) return setAt(live, positions, value);
  return setAt(live, parent, listAt(getAt(live, parent)).toSpliced(last.index, 0, value));
}

/** Gives each keyed item of a path its position, or -1 if it is not there. */
function positionsOf(live: JsonObject | undefined, path: ChangeMark['path']): FieldPath<number> {
  const positions: (string | number)[] = [];
  for (const step of path) positions.push(typeof step === 'string' ? step : positionIn(getAt(live, positions), step));
  return positions;
}

function positionIn(list: Json | undefined, { key, occurrence = 0 }: KeyedItem): number {
  const hasKey = (item: Json): boolean => entriesOf(key).every(([name, one]) => equal(field(item, name) ?? null, one));
  return listAt(list).flatMap((item, index) => (hasKey(item) ? index : []))[occurrence] ?? -1;
}

function copiesIn(list: Json | undefined, digest: string): number {
  return listAt(list).filter((item) => digestOf(item) === digest).length;
}

import { describeItem, describePath, type FieldPath, type Step } from '../../common/field-path.js';
import { canonicalJson, equal, field, type Json, type JsonObject } from '../../common/json.js';
import { type ObjectRef, refOf } from '../../common/object.js';
import { compare, type Difference, isServerDefault } from '../../drift/compare.js';
import type { Schema } from '../../drift/schema.js';
import { isScalar } from './edit.js';
import type { Level, Need } from './guess.js';
import { distanceOf } from './text-changes.js';

/** By `objectKey`. */
export type Objects = ReadonlyMap<string, JsonObject>;
export type SchemaOf = (ref: ObjectRef) => Promise<Schema>;

/** One way in which a render differs from what is wanted. */
export interface Mismatch {
  /** The object and the steps to the field, the same in every render. */
  readonly address: readonly string[];
  readonly id: string;
  readonly ref: ObjectRef;
  /** Empty for a whole object. */
  readonly field: string;
  /** `surplus` and `lacking` are for an object that should not be there, or should. */
  readonly type: Difference['type'] | 'surplus' | 'lacking';
  readonly rendered?: Json;
  readonly wanted?: Json;
  readonly need: Need;
}

export async function gapsOf(rendered: Objects, wanted: Objects, shapeOf: SchemaOf): Promise<Mismatch[]> {
  const found = [...new Set([...wanted.keys(), ...rendered.keys()])].map(async (key): Promise<Mismatch[]> => {
    const [have, want] = [rendered.get(key), wanted.get(key)];
    if (equal(have, want)) return [];
    const ref = refOf(want ?? have ?? {});
    if (!have || !want)
      return [{ address: [key], id: key, ref, field: '', type: have ? 'surplus' : 'lacking', need: { levels: [] } }];
    return compare(have, want, await shapeOf(ref), () => false)
      .filter((difference) => !isServerDefault(difference))
      .map(({ at: { path }, type, expected, actual }) => {
        // The order of a list is a place of its own, so that it is not taken for a part of each item.
        const address = [key, ...path.map(addressOf), ...(type === 'reordered' ? ['order'] : [])];
        const need = { levels: levelsOf(path, have, want) };
        return {
          address,
          id: canonicalJson(address),
          ref,
          field: describePath(path),
          type,
          rendered: expected,
          wanted: actual,
          need,
        };
      });
  });
  return (await Promise.all(found)).flat();
}

/** The wanted object never changes, so a place in its lists is a lasting name. */
function addressOf(step: Step): string {
  if (typeof step === 'string') return `.${step}`;
  if (step.key) return `[${describeItem(step)}]`;
  return step.present ? `#${step.index}` : `-${canonicalJson(step.item)}`;
}

function levelsOf(path: FieldPath, have: JsonObject, want: JsonObject): Level[] {
  const item = (list: Json | undefined, index?: number): Json | undefined =>
    Array.isArray(list) && index !== undefined ? list[index] : undefined;
  let level: Level = { rendered: have, wanted: want };
  return path.map((step) => {
    const { rendered, wanted } = level;
    level =
      typeof step === 'string'
        ? { key: step, rendered: field(rendered, step) ?? undefined, wanted: field(wanted, step) }
        : { rendered: item(rendered, step.declaredIndex), wanted: item(wanted, step.present ? step.index : undefined) };
    return level;
  });
}

/** Shrinks as a render comes nearer. */
export function sizeOf({ rendered, wanted }: Mismatch): number {
  if (typeof rendered === 'string' && typeof wanted === 'string') return distanceOf(rendered, wanted);
  const weigh = (value: Json | undefined): number => (value === undefined ? 0 : canonicalJson(value).length);
  return isScalar(rendered) && isScalar(wanted) ? 1 : 1 + weigh(rendered) + weigh(wanted);
}

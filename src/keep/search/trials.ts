// A trial is one render of the chart with some edited values, compared with the objects as they should be.

import { ensure } from '../../common/collections.js';
import { describeItem, describePath, type FieldPath, type Step } from '../../common/field-path.js';
import { equal, field, type Json, type JsonObject, listAt } from '../../common/json.js';
import { canonicalJson } from '../../common/json-text.js';
import { groupKind, type ObjectRef, refOf } from '../../common/object.js';
import { compare, type Difference, isServerDefault } from '../../drift/compare.js';
import type { Schema } from '../../drift/schema.js';
import { applyEdits, type Edit, isScalar, overlaps } from './edit.js';
import type { Level } from './guess.js';
import { distanceOf } from './text-changes.js';

const DIGEST = /^(sha\d+[:-])?[0-9a-f]{8,}$/;

/** The objects of a release, by `objectKey`. */
export type Objects = ReadonlyMap<string, JsonObject>;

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
  /** The way from the object down to the field. It is empty for a whole object. */
  readonly levels: readonly Level[];
}

/** A set of edits, and how their render still differs from what is wanted. */
export interface Trial {
  readonly edits: readonly Edit[];
  readonly mismatches: readonly Mismatch[];
  /** True if the render has a key twice in one map. Helm takes the last, and stricter tools refuse it. */
  readonly repeatsKeys?: boolean;
}

/** Renders each set of edits once, and separates their effects from noise, such as random passwords. */
export class Trials {
  readonly #made = new Map<string, Promise<Trial | undefined>>();
  readonly #noise = new Set<string>();
  readonly #examined = new Set<string>();

  constructor(
    /** The trial without any edit. */
    readonly start: Trial,
    /** Returns undefined if the chart refuses the edits. With `deleted`, it renders a whole file that lacks those keys. */
    readonly render: (edits: readonly Edit[], deleted?: readonly Edit['path'][]) => Promise<Trial | undefined>,
  ) {}

  get count(): number {
    return this.#made.size;
  }

  of(edits: readonly Edit[]): Promise<Trial | undefined> {
    if (edits.length === 0) return Promise.resolve(this.start);
    return ensure(this.#made, canonicalJson(applyEdits({}, edits)), () => this.render(edits));
  }

  /**
   * Noise differs from the release even without an edit, so only such mismatches are suspects, and most charts need no second
   * baseline. It is rendered after the trial, so that a timestamp has had as long to move.
   */
  async withoutNoise(mismatches: readonly Mismatch[]): Promise<Mismatch[]> {
    const atStart = new Set(this.start.mismatches.map(noiseKey));
    const suspects = mismatches
      .map(noiseKey)
      .filter((key) => atStart.has(key) && !this.#noise.has(key) && !this.#examined.has(key));
    if (suspects.length > 0) {
      const again = await this.render([]);
      for (const mismatch of changedBetween(this.start.mismatches, again?.mismatches ?? this.start.mismatches))
        this.#noise.add(noiseKey(mismatch));
      for (const key of suspects) this.#examined.add(key);
    }
    return mismatches.filter((mismatch) => !this.#noise.has(noiseKey(mismatch)));
  }
}

/** Returns the ways in which the rendered objects differ from the wanted ones. */
export async function mismatchesOf(
  rendered: Objects,
  wanted: Objects,
  schemaOf: (ref: ObjectRef) => Promise<Schema>,
): Promise<Mismatch[]> {
  const found = [...new Set([...wanted.keys(), ...rendered.keys()])].map(async (key): Promise<Mismatch[]> => {
    const [have, want] = [rendered.get(key), wanted.get(key)];
    if (equal(have, want)) return [];
    const ref = refOf(want ?? have ?? {});
    if (!have || !want)
      return [{ address: [key], id: key, ref, field: '', type: have ? 'surplus' : 'lacking', levels: [] }];
    return compare(have, want, await schemaOf(ref), () => false)
      .filter((difference) => !isServerDefault(difference))
      .map(({ at: { path }, type, expected, actual }) => {
        // The order of a list is a place of its own, so that it is not taken for a part of each item.
        const address = [key, ...path.map(addressOf), ...(type === 'reordered' ? ['order'] : [])];
        const place = { address, id: canonicalJson(address), ref, field: describePath(path) };
        return { ...place, type, rendered: expected, wanted: actual, levels: levelsOf(path, have, want) };
      });
  });
  return (await Promise.all(found)).flat();
}

/** Returns the mismatches of a trial that lie at, above or below the field of a goal. */
export function mismatchesAt({ mismatches }: Trial, goal: Mismatch): Mismatch[] {
  return mismatches.filter(({ address }) => overlaps(address, goal.address));
}

/** Checks whether a trial renders the field of a goal as it is wanted. */
export function meets(trial: Trial, goal: Mismatch): boolean {
  return mismatchesAt(trial, goal).length === 0;
}

/** Checks whether a mismatch is in a checksum annotation or label, which is meant to change with what it covers. */
export function isChecksum({ address, rendered, wanted }: Mismatch): boolean {
  const isMetadata = ['.annotations', '.labels'].includes(address.at(-2) ?? '');
  return isMetadata && [rendered, wanted].every((one) => typeof one === 'string' && DIGEST.test(one));
}

/** Returns the mismatches that only one of two trials has, or that differ between them. */
export function changedBetween(one: readonly Mismatch[], other: readonly Mismatch[]): Mismatch[] {
  const before = new Map(one.map((mismatch) => [mismatch.id, mismatch]));
  const remaining = new Set(other.map(({ id }) => id));
  const isAsBefore = ({ id, type, rendered }: Mismatch): boolean =>
    before.get(id)?.type === type && equal(before.get(id)?.rendered, rendered);
  return [...other.filter((mismatch) => !isAsBefore(mismatch)), ...one.filter(({ id }) => !remaining.has(id))];
}

function levelsOf(path: FieldPath, have: JsonObject, want: JsonObject): Level[] {
  const item = (list: Json | undefined, index = -1): Json | undefined => listAt(list)[index];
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

/** Measures how far a rendered value is from the wanted one. */
export function sizeOf({ rendered, wanted }: Mismatch): number {
  if (typeof rendered === 'string' && typeof wanted === 'string') return distanceOf(rendered, wanted);
  const weigh = (value: Json | undefined): number => (value === undefined ? 0 : canonicalJson(value).length);
  return isScalar(rendered) && isScalar(wanted) ? 1 : 1 + weigh(rendered) + weigh(wanted);
}

/** The wanted object never changes, so a position in its lists means the same in every render. */
function addressOf(step: Step): string {
  if (typeof step === 'string') return `.${step}`;
  if (step.key) return `[${describeItem(step)}]`;
  return step.present ? `#${step.index}` : `-${canonicalJson(step.item)}`;
}

/** An object with a random name has another in each render. */
function noiseKey({ id, type, ref }: Mismatch): string {
  return type === 'surplus' ? groupKind(ref) : id;
}

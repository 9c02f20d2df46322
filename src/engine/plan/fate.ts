// What an upgrade does to each manual change. Pure.

import { type Difference, pairAt } from '../../drift/compare.js';
import type { Cursor } from '../../drift/cursor.js';
import { isReordered, valuesAt } from '../../drift/transition.js';
import type { Refusal } from '../../helm/dry-run/answers.js';
import { dottedPath, keysOf, livePositions, pointerOf } from '../../manifest/field-path.js';
import { entriesOf, equal, type JsonObject, listAt } from '../../manifest/json.js';
import { canonicalJson } from '../../manifest/json-text.js';

export type Fate = 'wiped' | 'kept' | 'adopted' | 'conflict';

export interface Prospect {
  readonly live: JsonObject;
  /** Absent where the server would not say. */
  readonly after?: JsonObject;
  /** The object in the new revision, if that has it. */
  readonly declared?: JsonObject;
  /** How `live` differs from `declared`. */
  readonly differences: readonly Difference[];
  /** The differences on which the server refuses the write. */
  readonly conflicts: ReadonlySet<Difference>;
}

export function fateOf(change: Difference, { live, after, declared, differences, conflicts }: Prospect): Fate {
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

/**
 * The differences that a refusal is about. A merge can be invalid in a field beside the changed one: the chart's port has the
 * name of an edited port. So where the chart's object is valid by itself, each refused field goes to the nearest differences.
 */
export function conflictsAmong(
  differences: readonly Difference[],
  { causes }: Refusal,
  isValidAlone: boolean,
): Set<Difference> {
  return new Set(
    causes.flatMap(({ field }) => {
      const named = differences.filter((one) => isPlaceOf(one, field));
      if (named.length > 0 || !isValidAlone) return named;
      const nearest = Math.max(1, ...differences.map((one) => stepsInCommon(one, field)));
      return differences.filter((one) => stepsInCommon(one, field) === nearest);
    }),
  );
}

/** Positions do not count, since a merge moves the items of a list. */
function stepsInCommon({ at }: Difference, field: string): number {
  const refused = field.replace(/\[.*?\]/g, '').split('.');
  const names = keysOf(at.path);
  const parting = names.findIndex((name, index) => name !== refused[index]);
  return parting < 0 ? names.length : parting;
}

/** True if the field that the server names in a refusal is, holds or lies in that of the difference. */
export function isPlaceOf({ at }: Difference, field: string): boolean {
  return spellingsOf(at).some((place) => overlaps(place, field));
}

function survives({ at, type }: Difference, live: JsonObject, after: JsonObject): boolean {
  const [now, then] = valuesAt(at, live, after);
  if (type !== 'reordered') return equal(now, then);
  return then !== undefined && !isReordered(pairAt(listAt(now), listAt(then), at));
}

/** How the server names a place: in a conflict, list items go by key, and in a failed validation by position. */
function spellingsOf(at: Cursor): string[] {
  const byKey = (at.atomicRoot ?? at).path.map((step) => {
    if (typeof step === 'string') return `.${step}`;
    const keys = entriesOf(step.key).map(([name, value]) => `${name}=${canonicalJson(value)}`);
    return `[${step.key ? keys.sort().join(',') : `=${canonicalJson(step.item)}`}]`;
  });
  return [byKey.join(''), dottedPath(livePositions(at.path))];
}

function overlaps(place: string, named: string): boolean {
  const isBelow = (inner: string, outer: string): boolean =>
    inner.startsWith(`${outer}.`) || inner.startsWith(`${outer}[`);
  // A conflict names the very field, and a dot after it may be part of another key. Validation may name all of `spec`.
  if (named.startsWith('.')) return place === named || isBelow(named, place);
  return place === named || isBelow(named, place) || (/[.[]/.test(named) && isBelow(place, named));
}

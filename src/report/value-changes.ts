// Compares two sets of a chart's values, for a revision's history and for a declaration.

import { entriesOf, equal, field, isObject, type Json, type JsonObject } from '../common/json.js';
import { describeValue } from '../helm/set-value.js';
import type { Redactor } from './masking/redactor.js';
import type { Shown } from './report.js';

/** One value that differs. It holds Secret values. A list counts as one value, since Helm replaces it whole. */
export interface ValueDifference {
  readonly path: readonly string[];
  readonly before?: Json;
  readonly after?: Json;
}

/** One value that differs, masked. `field` is written as `--set` takes it, and a side is absent where it is not set. */
export interface ValueChange {
  readonly field: string;
  readonly before?: Shown;
  readonly after?: Shown;
}

/** Lists the values that differ. An empty map counts as absent. */
export function valueDifferences(before: JsonObject, after: JsonObject): ValueDifference[] {
  return differencesAt([], before, after);
}

function differencesAt(path: readonly string[], before: Json | undefined, after: Json | undefined): ValueDifference[] {
  if (![before, after].every((side) => side === undefined || isObject(side)))
    return equal(asStored(before), asStored(after)) ? [] : [{ path, before, after }];
  const keys = new Set([...entriesOf(before), ...entriesOf(after)].map(([key]) => key));
  return [...keys].sort().flatMap((key) => differencesAt([...path, key], field(before, key), field(after, key)));
}

/** Helm reads a number in a file as a float, and so rounds a long one. */
function asStored(value: Json | undefined): Json | undefined {
  if (Array.isArray(value)) return value.map((item) => asStored(item) ?? null);
  if (isObject(value)) return Object.fromEntries(entriesOf(value).map(([key, inner]) => [key, asStored(inner)]));
  return typeof value === 'bigint' ? Number(value) : value;
}

/** Masks a difference for a report. */
export function showDifference(difference: ValueDifference, redactor: Redactor, isSecret = false): ValueChange {
  return { field: redactor.name(describeValue(difference.path)), ...redactor.valueSides(difference, isSecret) };
}

// Finds the manual changes that the server's refusal of a write is about. This file is pure.

import { dottedPath, keysOf, livePositions } from '../common/field-path.js';
import { entriesOf } from '../common/json.js';
import { canonicalJson } from '../common/json-text.js';
import type { Difference } from '../drift/compare.js';
import type { Refusal } from '../helm/answers.js';

/**
 * Returns the differences that a refusal is about. A merge can be invalid in a field beside the changed one, as when the
 * chart's port has the name of an edited port. So if the chart's object is valid alone, the nearest differences are blamed.
 */
export function conflictsAmong(
  differences: readonly Difference[],
  refusal: Refusal,
  isValidAlone: boolean,
): Set<Difference> {
  return new Set(
    refusal.causes.flatMap(({ field }) => {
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

/** Checks whether the field that the server names in a refusal equals, contains or lies in that of the difference. */
export function isPlaceOf({ at }: Difference, field: string): boolean {
  // The server names list items by key in a conflict, and by position in a failed validation.
  const byKey = (at.atomicRoot ?? at).path.map((step) => {
    if (typeof step === 'string') return `.${step}`;
    const keys = entriesOf(step.key).map(([name, value]) => `${name}=${canonicalJson(value)}`);
    return `[${step.key ? keys.sort().join(',') : `=${canonicalJson(step.item)}`}]`;
  });
  return overlaps(byKey.join(''), field) || overlaps(dottedPath(livePositions(at.path)), field);
}

function overlaps(place: string, named: string): boolean {
  const isBelow = (inner: string, outer: string): boolean =>
    inner.startsWith(`${outer}.`) || inner.startsWith(`${outer}[`);
  // A conflict names the very field, and a dot after it may be part of another key. Validation may name all of `spec`.
  if (named.startsWith('.')) return place === named || isBelow(named, place);
  return place === named || isBelow(named, place) || (/[.[]/.test(named) && isBelow(place, named));
}

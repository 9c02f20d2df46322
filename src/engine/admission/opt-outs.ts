import { optOutMarks } from '../../drift/bookkeeping.js';
import { describePath, pointerOf } from '../../manifest/field-path.js';
import { type JsonObject, stringAt } from '../../manifest/json.js';
import type { Change } from '../state/journal-format.js';

/**
 * Gives the opt-out labels and annotations that a write sets. Changing the case of a value counts too: it takes the opt-out
 * over from a controller, and so widens it to the whole object.
 */
export function optOutsSetBy(old: JsonObject | undefined, next: JsonObject | undefined): Change[] {
  return optOutMarks(next).flatMap(({ section, key }): Change | [] => {
    const path = ['metadata', section, key];
    const [expected, actual] = [stringAt(old, ...path), stringAt(next, ...path)];
    if (actual === expected) return [];
    const type = expected === undefined ? 'added' : 'changed';
    return { path: pointerOf(path), field: describePath(path), type, expected, actual };
  });
}

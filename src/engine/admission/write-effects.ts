import { optOutMarks } from '../../drift/bookkeeping.js';
import { type Finding, fingerprintOf } from '../../drift/finding.js';
import { FieldSet, writersOf } from '../../drift/managed-fields.js';
import { describePath, pointerOf, setAt } from '../../manifest/field-path.js';
import { type JsonObject, objectAt, stringAt } from '../../manifest/json.js';
import { digestOf } from '../../manifest/json-text.js';
import { groupBy } from '../../util/collections.js';
import type { Change } from '../state/journal-format.js';

// What an admission request changes in an object, worked out without asking the server.

/** Leaves positions out, since taking one item from a list moves those after it. */
function signatureOf({ at, type, actual, expected }: Finding): string {
  const path = at.path.map((step) => (typeof step === 'string' ? step : (step.key ?? null)));
  return digestOf([path, type, actual ?? null, expected ?? null]);
}

/** Gives the differences that a write brings. Old ones must not count against an unrelated edit, nor against one back. */
export function newDifferences(before: readonly Finding[], after: readonly Finding[]): Finding[] {
  if (before.length === 0) return [...after];
  const old = groupBy(before, signatureOf);
  return after.filter((finding) => !old.get(signatureOf(finding))?.pop());
}

/**
 * Finds the differences that a write only amends, and that stay another client's: a field set inside an added container, or a
 * value written back in another spelling. It gives each one's fingerprint before the write, by the one after it.
 */
export function amendedDifferences(
  before: readonly Finding[],
  brought: readonly Finding[],
  manager: string | undefined,
): Map<string, string> {
  const others = brought.filter(({ by }) => manager !== undefined && by !== undefined && by !== manager);
  const old = new Map(others.length > 0 ? before.map((one) => [describePath(one.at.path), one]) : []);
  return new Map(
    others.flatMap((finding) => {
      const earlier = old.get(describePath(finding.at.path));
      return earlier && earlier.by === finding.by ? [[fingerprintOf(finding), fingerprintOf(earlier)]] : [];
    }),
  );
}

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

/** Gives the object as a write to its scale subresource will leave it. The server records no owner for a zero. */
export function scaled(live: JsonObject, path: readonly string[], replicas: number, writer: JsonObject): JsonObject {
  const keys = path.map((name) => `f:${name}`);
  const others = writersOf(live).map(({ entry, fields }) => ({
    ...objectAt(entry),
    fieldsV1: FieldSet.of([...fields.members()].filter((member) => String(member) !== String(keys))).toJson(),
  }));
  const own = { ...writer, operation: 'Update', subresource: 'scale', fieldsV1: FieldSet.of([keys]).toJson() };
  const managedFields = replicas === 0 ? others : [...others, own];
  return { ...setAt(live, path, replicas), metadata: { ...objectAt(live, 'metadata'), managedFields } };
}

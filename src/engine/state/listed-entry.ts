import { entriesOf, isObject, type Json, objectAt } from '../../manifest/json.js';
import { isSecret, refOf } from '../../manifest/object.js';
import type { Change, JournalEntry, NumberedEntry } from './journal-format.js';

// The forms of an entry in a list of the journal, from the fullest to the smallest. Pure.

const NAMED_CHANGES = 3;

/**
 * An entry in a list of the journal. Its `overwritten` holds only the Secret values that masking needs, and the name
 * of a deleted object. An undo reads the whole entry with `StateStore.entry`.
 */
export type ListedEntry = NumberedEntry & {
  /** How many of its changes are left out, because the journal is too large to list whole. */
  readonly omittedChanges?: number;
};

export function isOfSecret({ object }: JournalEntry): boolean {
  return isSecret(object);
}

function isSecretData(entry: JournalEntry, { path }: Change): boolean {
  return isOfSecret(entry) && /^\/data(\/|$)/.test(path);
}

/** Each Secret value goes through `keep`. */
export function listed(entry: ListedEntry, keep: (encoded: string) => string): ListedEntry {
  const data = (value: Json | undefined): Json | undefined => {
    if (isObject(value)) return Object.fromEntries(entriesOf(value).map(([key, inner]) => [key, data(inner)]));
    if (value === undefined) return undefined;
    return typeof value === 'string' ? keep(value) : null;
  };
  const overwritten = entry.overwritten.flatMap(({ path, before }) => {
    if (path.length > 0)
      return isOfSecret(entry) && path[0] === 'data' ? { path, before: data(before), after: '' } : [];
    const { apiVersion, kind, namespace, name } = refOf(objectAt(before));
    const secret = isOfSecret(entry) ? data(objectAt(before, 'data')) : undefined;
    return { path, before: { apiVersion, kind, metadata: { namespace, name }, data: secret }, after: '' };
  });
  const changes = entry.changes.map((change) =>
    isSecretData(entry, change) ? { ...change, expected: data(change.expected), actual: data(change.actual) } : change,
  );
  return { ...entry, changes, overwritten };
}

/** Secret values stay, since they are never shown, and others are masked by them. */
export function withoutValues(entry: ListedEntry): ListedEntry {
  const changes = entry.changes.map((change) => {
    const { expected, actual, ...rest } = change;
    const isBare = expected === undefined && actual === undefined;
    return isBare || isSecretData(entry, change) ? change : { ...rest, abridged: true };
  });
  return { ...entry, changes };
}

export function withFewChanges(entry: ListedEntry): ListedEntry {
  const omittedChanges = entry.changes.length - NAMED_CHANGES;
  return omittedChanges > 0 ? { ...entry, changes: entry.changes.slice(0, NAMED_CHANGES), omittedChanges } : entry;
}

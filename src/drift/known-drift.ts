import { describePath } from '../common/field-path.js';
import { entriesOf, isObject, type Json } from '../common/json.js';
import { digestOf, stringifyJson, tryParseJson } from '../common/json-text.js';
import { parseDuration, parseQuantity } from '../common/units.js';
import type { Difference } from './compare.js';
import { type Finding, isDriftUnlessPaused } from './finding.js';
import { Writer } from './managed-fields.js';
import { KEELSON_MANAGER } from './managers.js';
import { isEmpty } from './spelling.js';

/** `500m` is half a core under such a name, and 500 minutes elsewhere. */
const RESOURCES = /resources|limits|requests|cpu/i;
const LONGEST_AMOUNT = 40;

/** A change as a DriftReport lists it. Its value is text, and may be masked or cut short. */
interface ListedChange {
  readonly field: string;
  readonly actual?: string;
  readonly by?: string;
  readonly at?: string;
}

/** A change as the release's state stores it. */
interface StoredChange {
  readonly field: string;
  readonly by: string;
  readonly at?: string;
  /** A report's text may stand for a string or for JSON, and so has two digests. */
  readonly digests: string[];
}

/** `prefix` is the start of a value that a report has cut short. */
type KnownChange = StoredChange & { readonly prefix?: string };

/**
 * Remembers who made each drifted change of an object, and when. `managedFields` loses both: the time at that client's
 * next write, and the name when a controller writes the value back in its own spelling.
 */
export class KnownDrift {
  readonly #byField: ReadonlyMap<string, KnownChange>;

  private constructor(changes: readonly KnownChange[]) {
    this.#byField = new Map(changes.map((change) => [change.field, change]));
  }

  /** Includes what only a pause or a live opt-out exempts, since that is drift once they end. */
  static of(findings: readonly Finding[]): KnownDrift {
    const changes = findings.filter(isDriftUnlessPaused).flatMap(({ at, actual, by, writtenAt, firstWrittenAt }) => {
      if (by === undefined || by === KEELSON_MANAGER) return [];
      const field = describePath(at.path);
      return { field, by, at: firstWrittenAt ?? writtenAt, digests: [digestOfMeaning(field, actual)] };
    });
    return new KnownDrift(changes);
  }

  /** Reads back what an earlier process has reported. */
  static listed(listed: readonly ListedChange[]): KnownDrift {
    const changes = listed.flatMap(({ field, actual, by, at }) => {
      const prefix = actual && /^([[{].+)\.\.\.$/s.exec(actual)?.[1];
      const json = tryParseJson(actual);
      const digests = [actual, json === undefined ? actual : json].map((value) => digestOfMeaning(field, value));
      return by ? { field, by, at, digests, prefix } : [];
    });
    return new KnownDrift(changes);
  }

  /** Reads back what `toStored` returned. */
  static stored(changes: readonly StoredChange[]): KnownDrift {
    return new KnownDrift(changes);
  }

  toStored(): StoredChange[] {
    return [...this.#byField.values()].map(({ field, by, at, digests }) => ({ field, by, at, digests }));
  }

  /** Adds what `other` knows of further fields. */
  plus(other: KnownDrift | undefined): KnownDrift {
    return other ? new KnownDrift([...other.#byField.values(), ...this.#byField.values()]) : this;
  }

  get isEmpty(): boolean {
    return this.#byField.size === 0;
  }

  /** Returns the write that made this difference, if the value has meant the same since. `current` owns it now. */
  authorOf({ at, actual }: Difference, current: Writer): Writer | undefined {
    const field = describePath(at.path);
    const known = this.#byField.get(field);
    if (!known || current.manager === KEELSON_MANAGER) return undefined;
    // A program that applies this very field wants it, and would put it back after a heal.
    if (current.manager !== known.by && current.operation === 'Apply' && !at.atomicRoot) return undefined;
    const same = known.prefix
      ? stringifyJson(actual ?? null).startsWith(known.prefix)
      : known.digests.includes(digestOfMeaning(field, actual));
    return same ? new Writer({ manager: known.by, time: known.at }) : undefined;
  }
}

/** Gives a value and a Go program's spelling of it the same digest. */
function digestOfMeaning(field: string, value: Json | undefined): string {
  return digestOf(meaningOf(RESOURCES.test(field), value));
}

function meaningOf(inResources: boolean, value: Json | undefined): Json {
  if (Array.isArray(value)) return value.map((item) => meaningOf(inResources, item));
  if (isObject(value)) {
    const set = entriesOf(value).filter(([, inner]) => !isEmpty(inner));
    return Object.fromEntries(set.map(([key, inner]) => [key, meaningOf(inResources || RESOURCES.test(key), inner)]));
  }
  const text = String(value ?? '');
  if (text.length > LONGEST_AMOUNT) return text;
  const milliseconds = inResources ? undefined : parseDuration(text);
  const billionths = parseQuantity(text);
  if (milliseconds) return { milliseconds };
  return billionths === undefined ? text : { billionths: String(billionths) };
}

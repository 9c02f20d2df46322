import { describePath } from '../common/field-path.js';
import { digestOf, entriesOf, isObject, type Json, parseJson, stringifyJson } from '../common/json.js';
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
export interface ListedChange {
  readonly field: string;
  readonly actual?: string;
  readonly by?: string;
  readonly at?: string;
}

/** A change as the release's state stores it. */
export interface StoredChange {
  readonly field: string;
  readonly by: string;
  readonly at?: string;
  readonly digests: string[];
}

interface Written {
  readonly manager: string;
  readonly time: string | undefined;
  /** A report's text may stand for a string or for JSON, and so has two. */
  readonly digests: string[];
  /** The start of a value that a report has cut short. */
  readonly prefix?: string;
}

/**
 * Who made each change of an object that has been seen as drift, and when. `managedFields` loses both: the time at that
 * client's next write, and the name when a controller writes the value back in its own spelling.
 */
export class KnownDrift {
  private constructor(private readonly byField: ReadonlyMap<string, Written>) {}

  /** Counts what only a pause or a live opt-out excuses too, since that is drift once they end. */
  static of(findings: readonly Finding[]): KnownDrift {
    const entries = findings
      .filter(isDriftUnlessPaused)
      .flatMap(({ at, actual, by, writtenAt, firstWrittenAt = writtenAt }): [string, Written][] => {
        if (by === undefined || by === KEELSON_MANAGER) return [];
        const name = describePath(at.path);
        return [[name, { manager: by, time: firstWrittenAt, digests: [digestOfMeaning(name, actual)] }]];
      });
    return new KnownDrift(new Map(entries));
  }

  /** Reads back what an earlier process has reported. */
  static listed(changes: readonly ListedChange[]): KnownDrift {
    const entries = changes.flatMap(({ field, actual, by, at }): [string, Written][] => {
      const prefix = actual && /^([[{].+)\.\.\.$/s.exec(actual)?.[1];
      const digests = [actual, actual && parsed(actual)].map((value) => digestOfMeaning(field, value));
      return by ? [[field, { manager: by, time: at, digests, prefix }]] : [];
    });
    return new KnownDrift(new Map(entries));
  }

  /** Reads back what `toStored` gave. */
  static stored(changes: readonly StoredChange[]): KnownDrift {
    return new KnownDrift(
      new Map(changes.map(({ field, by, at, digests }) => [field, { manager: by, time: at, digests }])),
    );
  }

  toStored(): StoredChange[] {
    return [...this.byField].map(([field, { manager, time, digests }]) => ({ field, by: manager, at: time, digests }));
  }

  /** Adds what `other` knows of further fields. */
  plus(other: KnownDrift | undefined): KnownDrift {
    return other ? new KnownDrift(new Map([...other.byField, ...this.byField])) : this;
  }

  get isEmpty(): boolean {
    return this.byField.size === 0;
  }

  /** Gives the write that made this difference, if the field has meant the same ever since. `owner` holds it now. */
  authorOf({ at, actual }: Difference, owner: Writer): Writer | undefined {
    const name = describePath(at.path);
    const written = this.byField.get(name);
    if (!written || owner.manager === KEELSON_MANAGER) return undefined;
    // A program that applies this very field wants it, and would put it back after a heal.
    if (owner.manager !== written.manager && owner.operation === 'Apply' && !at.atomicRoot) return undefined;
    const same = written.prefix
      ? stringifyJson(actual ?? null).startsWith(written.prefix)
      : written.digests.includes(digestOfMeaning(name, actual));
    return same ? new Writer({ manager: written.manager, time: written.time }) : undefined;
  }
}

/** Gives a value and a Go program's spelling of it the same digest. */
function digestOfMeaning(field: string, value: Json | undefined): string {
  return digestOf(meaningOf(RESOURCES.test(field), value));
}

function parsed(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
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

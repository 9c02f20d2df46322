import { LAST_APPLIED } from '../drift/bookkeeping.js';
import type { Inspection } from '../engine/inspection.js';
import type { Release } from '../engine/release.js';
import type { Change } from '../engine/state-format.js';
import { entriesOf, isObject, type Json, type JsonObject } from '../manifest/json.js';
import { stringifyJson } from '../manifest/json-text.js';
import { groupKind, type ObjectRef } from '../manifest/object.js';
import { parsePointer } from '../manifest/pointer.js';
import type { ReportedChange, Shown } from './report.js';

const HIDDEN = '(hidden)';
/** A shorter value is hidden only where it stands alone: inside other text it would match by chance. */
const MIN_EMBEDDED = 6;
const MAX_LEARNT = 1000;

export function isSecret(ref: ObjectRef): boolean {
  return groupKind(ref) === 'Secret';
}

/** Masks the values of a release's Secrets, declared and live, wherever they turn up. */
export class Redactor {
  readonly #values = new Set<string>();
  /** Those of `#values` that were seen in passing. A watch runs for long, so they are forgotten in time. */
  readonly #passing = new Set<string>();

  constructor(release: Release | undefined, inspections: Iterable<Inspection> = []) {
    for (const { ref, declarations } of release?.objects ?? []) {
      if (isSecret(ref)) for (const { body } of declarations) this.learnForGood(body.data);
    }
    for (const inspection of inspections) {
      if (inspection.state === 'compared' && isSecret(inspection.object.ref)) this.learnForGood(inspection.live.data);
    }
  }

  /** `encoded` is a Secret's `data`, or one value of it. */
  learnForGood(encoded: Json | undefined): void {
    for (const form of formsOf(encoded)) {
      this.#values.add(form);
      this.#passing.delete(form);
    }
  }

  learn(secret: JsonObject): void {
    for (const form of formsOf(secret.data)) {
      if (!this.#values.has(form) || this.#passing.delete(form)) this.#passing.add(form);
      this.#values.add(form);
    }
    for (const oldest of [...this.#passing].slice(0, -MAX_LEARNT)) {
      this.#passing.delete(oldest);
      this.#values.delete(oldest);
    }
  }

  hides(value: Json | undefined): boolean {
    return value !== undefined && stringifyJson(this.#value(value, undefined)) !== stringifyJson(value);
  }

  text(text: string): string {
    const embedded = [...this.#values].filter((value) => value.length >= MIN_EMBEDDED && text.includes(value));
    return embedded
      .sort((a, b) => b.length - a.length)
      .reduce((masked, value) => masked.replaceAll(value, HIDDEN), text);
  }

  /** For an error message, where even a short value may stand in quotes. */
  message(message: string): string {
    // Quotes cannot be paired from left to right: the gap between two quoted words looks like a third.
    return [...this.#values]
      .filter((value) => value.length < MIN_EMBEDDED)
      .flatMap((value) => [`\\"${value}\\"`, `"${value}"`, `'${value}'`])
      .reduce((masked, quoted) => masked.replaceAll(quoted, HIDDEN), this.text(message));
  }

  change(ref: ObjectRef, { abridged: _abridged, ...change }: Change): ReportedChange {
    const path = parsePointer(change.path);
    const show = (value: Json | undefined): Shown => {
      if (value === undefined) return undefined;
      const isData = isSecret(ref) && (path[0] === 'data' || path[0] === 'stringData');
      return isData ? HIDDEN : this.#value(value, path.at(-1));
    };
    return { ...change, expected: show(change.expected), actual: show(change.actual) };
  }

  #value(value: Json, key: string | undefined): Shown {
    if (key === LAST_APPLIED) return HIDDEN;
    if (Array.isArray(value)) return value.map((item) => this.#value(item, undefined));
    if (isObject(value))
      return Object.fromEntries(entriesOf(value).map(([name, inner]) => [name, this.#value(inner, name)]));
    if (typeof value !== 'string') return value;
    return this.#values.has(value) ? HIDDEN : this.text(value);
  }
}

function formsOf(encoded: Json | undefined): string[] {
  if (isObject(encoded)) return entriesOf(encoded).flatMap(([, inner]) => formsOf(inner));
  if (typeof encoded !== 'string') return [];
  const plain = Buffer.from(encoded, 'base64').toString();
  // Error messages quote values the way JSON does.
  return [encoded, plain, plain.trim(), JSON.stringify(plain).slice(1, -1)].filter(Boolean);
}

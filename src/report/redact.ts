import { LAST_APPLIED } from '../drift/bookkeeping.js';
import type { Inspection } from '../engine/inspection.js';
import type { Release } from '../engine/release.js';
import type { Change } from '../engine/state-format.js';
import { dig, entriesOf, isObject, type Json, type JsonObject } from '../manifest/json.js';
import { groupKind, type ObjectRef } from '../manifest/object.js';
import { parsePointer } from '../manifest/pointer.js';
import type { ReportedChange, Shown } from './report.js';

export const HIDDEN = '(hidden)';
/** A shorter value is hidden only where it stands alone: inside other text it would match by chance. */
const MIN_EMBEDDED = 6;
const MAX_LEARNT = 1000;

export function isSecret(ref: ObjectRef): boolean {
  return groupKind(ref) === 'Secret';
}

/** Masks the values of a release's Secrets, declared and live, wherever they turn up. */
export class Redactor {
  readonly #values = new Set<string>();
  /** How many of the first values are the release's own. Those after them are forgotten in time. */
  readonly #lasting: number = Number.POSITIVE_INFINITY;

  constructor(release: Release | undefined, inspections: Iterable<Inspection> = []) {
    for (const { ref, declarations } of release?.objects ?? []) {
      if (isSecret(ref)) for (const { body } of declarations) this.learn(body);
    }
    for (const inspection of inspections) {
      if (inspection.state === 'compared' && isSecret(inspection.object.ref)) this.learn(inspection.live);
    }
    this.#lasting = this.#values.size;
  }

  learn(secret: JsonObject): void {
    for (const [, encoded] of entriesOf(dig(secret, 'data'))) this.learnValue(encoded);
    const surplus = this.#values.size - this.#lasting - MAX_LEARNT;
    if (surplus > 0) for (const value of [...this.#values].splice(this.#lasting, surplus)) this.#values.delete(value);
  }

  learnValue(encoded: Json | undefined): void {
    if (isObject(encoded)) for (const [, inner] of entriesOf(encoded)) this.learnValue(inner);
    if (typeof encoded !== 'string') return;
    const plain = Buffer.from(encoded, 'base64').toString();
    // Error messages quote values the way JSON does.
    for (const form of [encoded, plain, plain.trim(), JSON.stringify(plain).slice(1, -1)])
      if (form) this.#values.add(form);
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

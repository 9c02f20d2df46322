import { LAST_APPLIED } from '../drift/bookkeeping.js';
import type { Inspection } from '../engine/inspect/inspection.js';
import type { Release } from '../engine/release/release.js';
import type { Change } from '../engine/state/state-format.js';
import { entriesOf, isObject, type Json, type JsonObject } from '../manifest/json.js';
import { stringifyJson } from '../manifest/json-text.js';
import { groupKind, type ObjectRef } from '../manifest/object.js';
import { parsePointer } from '../manifest/pointer.js';
import { isNamingPlace, publicNamesOf } from './public-names.js';
import type { ObjectReport, Remark, ReportedChange, Shown } from './report.js';
import { occurrences, SecretFinder } from './secret-finder.js';
import { formsOf, MIN_EMBEDDED } from './secret-forms.js';

export const HIDDEN = '(hidden)';
/** Ends a line that differs from the release's only in what is hidden. */
const CHANGED = ' (changed)';
const MAX_LEARNT = 1000;

interface Known {
  readonly key: string | undefined;
  readonly encoded: string;
}

export function isSecret(ref: ObjectRef): boolean {
  return groupKind(ref) === 'Secret';
}

/** Masks the values of a release's Secrets, declared and live, wherever they turn up. Masking twice does no harm. */
export class Redactor {
  readonly #known = new Map<string, Known>();
  /** Those of `#known` that were seen in passing. A watch runs for long, so they are forgotten in time. */
  readonly #passing = new Set<string>();
  #release: Release | undefined;
  /** Built on first use, since most releases never have anything to mask. */
  #built: SecretFinder | undefined;
  #version = 0;

  constructor(release: Release | undefined, inspections: Iterable<Inspection> = []) {
    if (release) this.follow(release);
    for (const inspection of inspections) {
      if (inspection.state === 'compared' && isSecret(inspection.object.ref)) this.learnForGood(inspection.live.data);
    }
  }

  /** Grows with each value learnt. What was masked at a lower version has to be masked again. */
  get version(): number {
    return this.#version;
  }

  /** Moves on to another revision. What the last one declared stays known, as if seen in passing. */
  follow(release: Release): void {
    if (this.#release) for (const id of this.#known.keys()) this.#passing.add(id);
    this.#release = release;
    this.#built = undefined;
    for (const { ref, declarations } of release.objects) {
      if (isSecret(ref)) for (const { body } of declarations) this.learnForGood(body.data);
    }
    this.#forgetOldest();
  }

  /** `encoded` is a Secret's `data`, or the value of its `key`. */
  learnForGood(encoded: Json | undefined, key?: string): void {
    for (const [id, known] of valuesIn(encoded, key)) {
      this.#add(id, known);
      this.#passing.delete(id);
    }
  }

  learn(secret: JsonObject): void {
    for (const [id, known] of valuesIn(secret.data, undefined)) {
      if (!this.#known.has(id) || this.#passing.delete(id)) this.#passing.add(id);
      this.#add(id, known);
    }
    this.#forgetOldest();
  }

  hides(value: Json | undefined): boolean {
    return value !== undefined && stringifyJson(this.#value(value)) !== stringifyJson(value);
  }

  text(text: string): string {
    return this.#mask(text, false);
  }

  /** For an error message, where even a short value may stand in quotes. */
  message(message: string): string {
    // Quotes cannot be paired from left to right: the gap between two quoted words looks like a third.
    return this.#finder.short
      .flatMap((value) => [`\\"${value}\\"`, `"${value}"`, `'${value}'`])
      .reduce((masked, quoted) => masked.replaceAll(quoted, HIDDEN), this.text(message));
  }

  change(ref: ObjectRef, { abridged: _abridged, ...change }: Change & Pick<ReportedChange, 'risk'>): ReportedChange {
    return this.again(ref, change);
  }

  /** Masks a change that may have been masked before, with all that is known by now. */
  again<One extends ReportedChange | Remark>(ref: ObjectRef, change: One): One {
    const path = parsePointer(change.path);
    const isData = isSecret(ref) && (path[0] === 'data' || path[0] === 'stringData');
    const show = (value: Shown): Shown =>
      value !== undefined && isData ? HIDDEN : this.#value(value, path.at(-2), path.at(-1));
    const { expected, actual } = change;
    const shown = { expected: show(expected), actual: show(actual) };
    const byLine = isText(expected) && isText(actual) && (shown.expected !== HIDDEN || shown.actual !== HIDDEN);
    return {
      ...change,
      path: this.#mask(change.path, true),
      field: this.#mask(change.field, true),
      ...(change.risk && { risk: { ...change.risk, reason: this.#mask(change.risk.reason, true) } }),
      ...(byLine ? this.#texts(expected, actual) : shown),
    };
  }

  objectAgain(object: ObjectReport): ObjectReport {
    const { changes, notes, exempt, error, heal } = object;
    return {
      ...object,
      changes: changes.map((change) => this.again(object, change)),
      notes: notes.map((note) => this.again(object, note)),
      exempt: exempt.map((remark) => this.again(object, remark)),
      error: error && this.message(error),
      heal: heal && 'reason' in heal ? { ...heal, reason: this.message(heal.reason) } : heal,
    };
  }

  get #finder(): SecretFinder {
    if (this.#built) return this.#built;
    const names = this.#release && this.#known.size > 0 ? publicNamesOf(this.#release) : new Set();
    const forms = [...this.#known.values()].map(({ encoded, key }) => formsOf(encoded, key, (text) => names.has(text)));
    this.#built = new SecretFinder(forms);
    return this.#built;
  }

  #add(id: string, known: Known): void {
    if (this.#known.has(id)) return;
    this.#known.set(id, known);
    this.#built = undefined;
    this.#version++;
  }

  #forgetOldest(): void {
    for (const oldest of [...this.#passing].slice(0, -MAX_LEARNT)) {
      this.#passing.delete(oldest);
      this.#known.delete(oldest);
    }
  }

  /** Keeps every line break and indent, so that masked texts can still be compared line by line. */
  #mask(text: string, isName: boolean): string {
    const spans = this.#finder.spansIn(text, isName);
    if (spans.length === 0) return text;
    const merged: [number, number][] = [];
    for (const [from, to] of [...spans, ...occurrences(text, HIDDEN)].sort(([one], [other]) => one - other)) {
      const last = merged.at(-1);
      if (last && from <= last[1]) last[1] = Math.max(last[1], to);
      else merged.push([from, to]);
    }
    const pieces = merged.map(
      ([from, to], index) =>
        text.slice(merged[index - 1]?.[1] ?? 0, from) + text.slice(from, to).replace(/\S[^\r\n]*/g, HIDDEN),
    );
    return pieces.join('') + text.slice(merged.at(-1)?.[1]);
  }

  /** Masks two versions of a file so that exactly the lines that differed still do. */
  #texts(expected: string, actual: string): { expected: string; actual: string } {
    const [before, after] = [expected.split('\n'), actual.split('\n')];
    const [maskedExpected, maskedActual] = [this.text(expected), this.text(actual)];
    const [declared, declaredMasked] = [new Set(before), new Set(maskedExpected.split('\n'))];
    const isConcealed = (masked: string, index: number): boolean =>
      maskedExpected === maskedActual
        ? before[index] !== after[index]
        : declaredMasked.has(masked) && !declared.has(after[index] ?? '');
    const lines = maskedActual
      .split('\n')
      .map((line, index) => (isConcealed(line, index) ? line.replace(/\r?$/, `${CHANGED}$&`) : line));
    return { expected: maskedExpected, actual: lines.join('\n') };
  }

  #value(value: Shown, parent?: string, key?: string): Shown {
    if (value === undefined) return undefined;
    if (key === LAST_APPLIED) return HIDDEN;
    if (Array.isArray(value)) return value.map((item) => this.#value(item, key));
    if (typeof value === 'object' && value !== null) {
      const entries = Object.entries(value).filter(([, inner]) => inner !== undefined);
      return Object.fromEntries(entries.map(([name, inner]) => [this.#key(name), this.#value(inner, key, name)]));
    }
    if (typeof value === 'number' || typeof value === 'bigint')
      return this.#key(`${value}`) === HIDDEN ? HIDDEN : value;
    if (typeof value !== 'string') return value;
    const masked = this.#mask(value, isNamingPlace(parent, key));
    return masked !== value && masked.replaceAll(HIDDEN, '').trim() === '' ? HIDDEN : masked;
  }

  /** Keys and numbers are often short, and then equal a short value only by chance. */
  #key(text: string): string {
    return text.length < MIN_EMBEDDED ? text : this.#mask(text, true);
  }
}

function isText(value: Shown): value is string {
  return typeof value === 'string' && value.includes('\n');
}

function valuesIn(encoded: Json | undefined, key: string | undefined): [id: string, Known][] {
  if (isObject(encoded)) return entriesOf(encoded).flatMap(([name, inner]) => valuesIn(inner, name));
  return typeof encoded === 'string' ? [[`${key ?? ''}=${encoded}`, { key, encoded }]] : [];
}

// This folder hides secrets in all that Keelson prints, and the `Redactor` below is the way in. It knows a release's
// Secret values through `known-secrets.ts`, and finds other credentials by name, place and pattern in
// `credential-*.ts`.

import { type FieldPath, setAt } from '../../common/field-path.js';
import { entriesOf, equal, isObject, type Json, type JsonObject, scalarsIn } from '../../common/json.js';
import { parseJson, stringifyJson } from '../../common/json-text.js';
import { isSecret, type ObjectRef } from '../../common/object.js';
import { LAST_APPLIED } from '../../drift/bookkeeping.js';
import type { Overwritten } from '../../drift/overwritten.js';
import type { RevisionRef } from '../../helm/revision-ref.js';
import { reachesBelow } from '../../policy/path-pattern.js';
import type { MaskRule } from '../../policy/rules.js';
import { type EarlierSecrets, MAX_MASKED_SIZE } from '../../release/earlier-secrets.js';
import { type Inspection, mayBeSecret } from '../../release/inspect/inspection.js';
import type { Release } from '../../release/release.js';
import { type Change, type JournalEntry, secretDataIn } from '../../release/state/journal-format.js';
import type { Records } from '../../release/state/journal-listing.js';
import type { Healing } from '../../write/heal.js';
import type { Masked, ObjectReport, Remark, ReportedChange, Shown } from '../report.js';
import {
  type FieldLocation,
  fieldOf,
  holdsCredential,
  isMasked,
  itemOf,
  type ObjectRules,
  pathAlong,
  pathOf,
  walk,
} from './credential-places.js';
import { credentialSpans, type TextKind } from './credential-text.js';
import { KnownCredentials } from './known-credentials.js';
import { KnownSecrets } from './known-secrets.js';
import { HIDDEN, maskVersions, withoutQuoted, withoutSpans, withoutWords } from './secret-finder.js';
import { isNamingPlace, MIN_EMBEDDED, spellingsOf } from './secret-forms.js';

const TOO_MANY_SECRETS = `The cause is hidden, since the release has more than ${MAX_MASKED_SIZE >> 20} MiB of Secret values that it could quote. Move some into a release of their own.`;

/** Stands in for a value that was left out because of its size. */
export const TOO_LONG = markShown('(too long to show)');

interface Sides<Value> {
  readonly before?: Value;
  readonly after?: Value;
}

/** What a command has read of one release. The first three must be named, so that none is forgotten by accident. */
interface ReleaseSources {
  /** It is undefined if the release is not installed, or has not been loaded. */
  readonly release: Release | undefined;
  /** The Secret values of its other revisions. */
  readonly earlier: EarlierSecrets | undefined;
  /** The paths that its policies mask. */
  readonly masks: readonly MaskRule[];
  readonly inspections?: readonly Inspection[];
  readonly journal?: Records;
}

/**
 * Masks what one release's output must not show: the values of its Secrets wherever they turn up, credentials outside
 * Secrets, and what its policies name. It is the only source of `Shown` values. Masking twice does no harm.
 */
export class Redactor {
  readonly #secrets = new KnownSecrets();
  readonly #credentials = new KnownCredentials();
  /** `watch` reads the journal for its Secret values once, since it sees every later value live. */
  hasReadJournal = false;

  private constructor(private readonly isWatching: boolean) {}

  /**
   * Makes a redactor for one of three cases.
   * - With `'no-release'`, it finds credentials by name and pattern, and knows only the Secrets that it is given later.
   * - With `'watch'`, it is given each revision through `follow`. It runs for long, so it forgets old values in time.
   * - With a release's sources, it learns all that they hold.
   */
  static create(from: 'no-release' | 'watch' | ReleaseSources): Redactor {
    const redactor = new Redactor(from === 'watch');
    if (typeof from === 'string') return redactor;
    const { release, earlier, masks, inspections = [], journal } = from;
    if (release) redactor.follow(release);
    redactor.maskBy(masks);
    redactor.learnFromInspections(inspections);
    if (earlier) redactor.learnEarlier(earlier);
    const entries = journal?.entries ?? [];
    redactor.learnHealedSecrets(entries);
    for (const { object, changes, overwritten } of entries) redactor.learnFromChanges(object, changes, overwritten);
    if (journal?.valuesWithheld) redactor.#secrets.markOverfull();
    return redactor;
  }

  /** Grows with all that is learnt. What was masked at a lower version has to be masked again. */
  get version(): number {
    return this.#secrets.version + this.#credentials.version;
  }

  /** The memory that what it has learnt takes. */
  get weight(): number {
    return this.#secrets.weight + this.#credentials.weight;
  }

  /** The stored revisions whose Secrets have yet to be given to `learnEarlier`. */
  get unknownRevisions(): RevisionRef[] {
    return this.#secrets.unknownRevisions;
  }

  /** Moves on to another revision. The Secret values of the last one stay known for a while. */
  follow(release: Release): void {
    this.#secrets.follow(release);
    this.#credentials.follow(release);
  }

  /** Replaces the paths that policies mask. */
  maskBy(rules: readonly MaskRule[]): void {
    this.#credentials.maskBy(rules);
  }

  /** Adds a manifest that the release does not have yet. */
  declare(ref: ObjectRef, manifest: JsonObject): void {
    this.#credentials.declare(ref, manifest);
  }

  /** Learns the values in a Secret's `data`. */
  learnSecretData(data: Json | undefined): void {
    if (this.isWatching) this.#secrets.learnTemporarily(data);
    else this.#secrets.learnPermanently(data);
  }

  /** Learns one Secret value that is not in base64. `key` is its name, if it has one. */
  learnSecretText(text: string, key?: string): void {
    this.#secrets.learnPermanently(Buffer.from(text).toString('base64'), key);
  }

  /** Learns the Secret values that heals restored or overwrote. */
  learnHealedSecrets(entries: readonly JournalEntry[]): void {
    for (const data of secretDataIn(entries)) this.learnSecretData(data);
  }

  /** Learns the Secret values of stored revisions, or that they could not be read. */
  learnEarlier(earlier: EarlierSecrets): void {
    this.#secrets.learnEarlier(earlier);
  }

  /** Learns the credentials in one version of an object. Without `ref`, it is a chart's values. */
  learnFrom(ref: ObjectRef | undefined, value: JsonObject): void {
    this.#credentials.search(ref, [{ value, path: [] }]);
  }

  /** Learns the Secret values and credentials in the live objects that were compared. */
  learnFromInspections(inspections: readonly Inspection[]): void {
    for (const inspection of inspections) {
      if (inspection.state !== 'compared') continue;
      if (isSecret(inspection.object.ref)) this.learnSecretData(inspection.live.data);
      else this.learnFrom(inspection.object.ref, inspection.live);
    }
  }

  /** Learns from changes whose object is not at hand. One change can show that the value of another is a credential. */
  learnFromChanges(ref: ObjectRef, changes: readonly Change[], overwritten: readonly Overwritten[] = []): void {
    const declared = this.#credentials.declarationOf(ref);
    const parts = [
      ...changes.flatMap((one) => [one.expected, one.actual].map((value) => ({ value, path: pathOf(one, declared) }))),
      ...overwritten.map(({ path, before }) => ({ value: before, path: pathAlong(path) })),
    ];
    const present = parts.flatMap(({ value, path }) => (value === undefined ? [] : { value, path }));
    this.#credentials.search(ref, present);
  }

  /** Checks whether a chart's values, or a part of an object, hold the value of a Secret. */
  holdsSecret(value: Json | undefined): boolean {
    const isKnown = (text: string, isName: boolean): boolean => this.#secrets.finder.spansIn(text, isName).length > 0;
    const isKey = (text: string): boolean => text.length >= MIN_EMBEDDED && isKnown(text, true);
    const isSecretAt = (inner: Json, path: FieldPath): boolean => {
      if (this.#secrets.overfull && typeof inner === 'string') return true;
      const key = path.at(-1);
      if (typeof key === 'string' && (key === LAST_APPLIED || isKey(key))) return true;
      if (typeof inner === 'string') return isKnown(inner, isNamingPlace(path.at(-2), path.at(-1)));
      return (typeof inner === 'number' || typeof inner === 'bigint') && isKey(`${inner}`);
    };
    let found = false;
    walk(value ?? null, { path: [] }, (inner, { path }) => {
      found ||= isSecretAt(inner, path);
      return !found;
    });
    return found;
  }

  /** Checks whether a chart's values, or a part of an object, hold anything that is never printed. */
  hides(value: Json | undefined): boolean {
    return value !== undefined && !equal(this.values(value), value);
  }

  /** Masks a chart's values, whose names can differ from those of the fields that they end up in. */
  values(values: Json): Json {
    return this.#value(values, { path: [] }, this.#credentials.rulesFor(undefined), true);
  }

  /**
   * Masks both sides of a change to one of a chart's values. If either side is a secret, the other was or will be one, so
   * both are hidden. So is a value that a template has made part of a Secret.
   */
  valueSides(
    { path, before, after }: { readonly path: readonly string[] } & Sides<Json>,
    isKnownSecret: boolean,
  ): Sides<Shown> {
    const isInSecret = (value: Json | undefined): boolean =>
      scalarsIn(value).some((one) => typeof one !== 'boolean' && one !== null && this.#secrets.contain(`${one}`));
    const isHidden =
      isKnownSecret || [before, after].some((side) => isInSecret(side) || this.hides(setAt({}, path, side)));
    const shown = (value: Json | undefined): Shown | undefined =>
      value === undefined ? undefined : markShown(isHidden ? HIDDEN : value);
    return { before: shown(before), after: shown(after) };
  }

  /** Checks whether the value at this JSON Pointer of the object's manifest holds anything that is never printed. */
  hidesAt(ref: ObjectRef, pointer: string, value: Json | undefined): boolean {
    const path = pathOf({ path: pointer }, this.#credentials.declarationOf(ref));
    return value !== undefined && !equal(this.#value(value, { path }, this.#credentials.rulesFor(ref)), value);
  }

  /** Masks the Secret values and credentials inside a text, and leaves the rest readable. */
  text(text: string, kind: TextKind = 'value'): string {
    if (this.#secrets.overfull) return HIDDEN;
    const known = [...this.#secrets.finder.spansIn(text, false), ...this.#credentials.spansIn(text)];
    return withoutSpans(text, [...known, ...credentialSpans(text, kind)]);
  }

  /** Masks the name of a field. People choose changes by it, so it loses only Secret values. */
  name(text: string): string {
    return withoutSpans(text, this.#secrets.finder.spansIn(text, true));
  }

  /** Masks an error message, where even a short value may stand in quotes. */
  message(message: string): string {
    return this.#secrets.overfull ? TOO_MANY_SECRETS : this.#sentence(message, 'message');
  }

  /** Masks the reason that a person gave for a pause. */
  reason(reason: string): string {
    return this.#secrets.incomplete ? HIDDEN : this.#sentence(reason, 'reason');
  }

  /** Masks the reason of a note or an exemption. Only that of a pause holds a person's words. */
  remark({ cause, reason }: Pick<Remark, 'cause' | 'reason'>): string {
    return cause === 'paused' ? reason.replace(/(?<= \().*(?=\)$)/s, (given) => this.reason(given)) : reason;
  }

  /** Masks the reason why a heal failed or was refused. */
  healing(heal: Healing | undefined): Healing | undefined {
    if (!heal || heal.result === 'planned') return heal;
    const { rollout } = heal;
    const masked = rollout?.reason ? { ...heal, rollout: { ...rollout, reason: this.message(rollout.reason) } } : heal;
    return 'reason' in masked ? { ...masked, reason: this.message(masked.reason) } : masked;
  }

  /** Masks a change for a report. `path` is worked out from the change if it is not given. */
  change(
    ref: ObjectRef,
    { abridged: _abridged, ...change }: Change & Pick<ReportedChange, 'risk'>,
    path?: FieldPath,
  ): ReportedChange {
    return { ...change, ...this.#maskedParts(ref, change, path) };
  }

  /** Masks a change that has been masked before, with all that is known by now. */
  remaskChange<One extends ReportedChange | Remark>(ref: ObjectRef, change: One): One {
    const values = { expected: jsonOf(change.expected), actual: jsonOf(change.actual) };
    return { ...change, ...this.#maskedParts(ref, { ...change, ...values }) };
  }

  /** Masks an object's report again, with all that is known by now. */
  remaskObject(object: ObjectReport): ObjectReport {
    const { changes, notes, exempt, error, heal } = object;
    return {
      ...object,
      changes: changes.map((change) => this.remaskChange(object, change)),
      notes: notes.map((note) => this.remaskChange(object, note)),
      exempt: exempt.map((remark) => ({ ...this.remaskChange(object, remark), reason: this.remark(remark) })),
      error: error && this.message(error),
      heal: this.healing(heal),
    };
  }

  /** Returns the masked form of each part of a change that can hold a secret. */
  #maskedParts(
    ref: ObjectRef,
    change: Omit<Change, 'type'> & Pick<ReportedChange, 'risk'>,
    path: FieldPath = pathOf(change, this.#credentials.declarationOf(ref)),
  ) {
    const rules = this.#credentials.rulesFor(ref);
    const { expected, actual, risk } = change;
    const isData = isSecret(ref) && (path[0] === 'data' || path[0] === 'stringData');
    // Only the flag before an argument shows that it is a credential, and that flag is known for at least one side.
    const isArgument =
      typeof path.at(-1) === 'object' &&
      [expected, actual].some((side) => typeof side === 'string' && this.#credentials.isCredential(side));
    const mask = (value: Json | undefined): Json | undefined => {
      if (value === undefined) return undefined;
      return isData || isArgument ? HIDDEN : this.#value(value, { path }, rules);
    };
    const whole = { expected: mask(expected), actual: mask(actual) };
    const isFile = (side: Json | undefined): side is string =>
      typeof side === 'string' && side.includes('\n') && !this.#hidesWhole(side, { path }, rules);
    const byLine = isFile(expected) && isFile(actual) && (whole.expected !== HIDDEN || whole.actual !== HIDDEN);
    const masked = byLine ? maskVersions(expected, actual, (text) => this.text(text)) : whole;
    // The reason of a risk quotes the value.
    const isRiskMasked = isMasked(rules, path) || rules.masks.some((pattern) => reachesBelow(pattern, path));
    return {
      path: this.name(change.path),
      field: this.name(change.field),
      ...(risk && { risk: { ...risk, reason: isRiskMasked ? 'a policy masks the value' : this.name(risk.reason) } }),
      expected: masked.expected === undefined ? undefined : markShown(masked.expected),
      actual: masked.actual === undefined ? undefined : markShown(masked.actual),
    };
  }

  #sentence(sentence: string, kind: TextKind): string {
    const credentials = this.#credentials.all;
    const spellings = (onlyQuoted: boolean): string[] =>
      credentials.filter((one) => one.onlyQuoted === onlyQuoted).flatMap(({ text }) => spellingsOf(text));
    const masked = withoutWords(this.text(sentence, kind), spellings(false));
    return withoutQuoted(masked, [...this.#secrets.finder.short, ...spellings(true)]);
  }

  #hidesWhole(value: Json, place: FieldLocation, rules: ObjectRules): boolean {
    if (place.path.at(-1) === LAST_APPLIED || isMasked(rules, place.path)) return true;
    if (typeof value === 'object' || typeof value === 'boolean') return false;
    return holdsCredential(rules, place, `${value}`) || (mayBeSecret(value) && this.#secrets.incomplete);
  }

  /** With `anywhere`, a value is also hidden for being equal to a credential that is only a word or a number. */
  #value(value: Json, place: FieldLocation, rules: ObjectRules, anywhere = false): Json {
    const { path } = place;
    if (this.#hidesWhole(value, place, rules)) return HIDDEN;
    if (Array.isArray(value))
      return value.map((item, index) => this.#value(item, itemOf(place, value, index), rules, anywhere));
    if (isObject(value)) {
      const inner = (key: string, one: Json): Json => this.#value(one, fieldOf(place, value, key), rules, anywhere);
      return Object.fromEntries(entriesOf(value).map(([key, one]) => [this.#key(key), inner(key, one)]));
    }
    if (value === null || typeof value === 'boolean') return value;
    const text = `${value}`;
    if (anywhere && this.#credentials.isHidden(text)) return HIDDEN;
    if (typeof value !== 'string') return this.#key(text) === HIDDEN ? HIDDEN : value;
    const masked = isNamingPlace(path.at(-2), path.at(-1))
      ? withoutSpans(value, [...this.#secrets.finder.spansIn(value, true), ...credentialSpans(value)])
      : this.text(value);
    return masked !== value && masked.replaceAll(HIDDEN, '').trim() === '' ? HIDDEN : masked;
  }

  /** Keys and numbers are often short, and then equal a short value only by chance. */
  #key(text: string): string {
    return text.length < MIN_EMBEDDED ? text : this.name(text);
  }
}

/** This is the only place where a value becomes `Shown`. The mark exists only for the compiler. */
function markShown<Value extends Json>(masked: Value): Value & Masked {
  return masked as Value & Masked;
}

/** Turns a shown value back into JSON, so that it can be masked again. A list or a map is copied. */
function jsonOf(value: Shown | undefined): Json | undefined {
  return typeof value === 'object' ? parseJson(stringifyJson(value)) : value;
}

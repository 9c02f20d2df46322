import type { Release } from '../../engine/release/release.js';
import type { FieldPath } from '../../manifest/field-path.js';
import { entriesOf, type Json, type JsonObject, stringAt } from '../../manifest/json.js';
import { type ObjectRef, objectKey } from '../../manifest/object.js';
import type { MaskRule } from '../../policy/mask-rule.js';
import { ensure } from '../../util/collections.js';
import { publicNamesOf } from '../public-names.js';
import { SecretFinder, type Span } from '../secret-finder.js';
import { isCommonWord, MIN_EMBEDDED, spellingsOf } from '../secret-forms.js';
import { holdsCredential, isMasked, nameReadFromSecret, type ObjectRules, type Place, walk } from './places.js';
import { credentialSpans } from './text.js';

/** A watch runs for long, and whoever edits an object chooses what it learns, so the oldest are forgotten. */
const MOST = { values: 1000, characters: 256 << 10, names: 1000 } as const;
/** Their values are Secret values, which the redactor learns itself, or a schema. */
const NOT_SEARCHED = ['Secret', 'CustomResourceDefinition'];

/**
 * Remembers the credentials that stand outside the Secrets of one release, and what policies mask in it. So they are
 * also hidden where no name gives them away: in a copy, and in an error message.
 */
export class KnownCredentials {
  /** Whether each is distinctive. A word or a masked value may well equal another setting by chance. */
  readonly #values = new Map<string, boolean>();
  #characters = 0;
  /** By object, the variables and fields that are read from a Secret. */
  readonly #fromSecrets = new Map<string, Set<string>>();
  /** By object, its manifests. */
  readonly #declared = new Map<string, JsonObject[]>();
  /** The objects whose manifests are yet to be searched. Most releases never have anything to mask. */
  readonly #unsearched = new Map<string, ObjectRef>();
  #release: Release | undefined;
  #publicNames: ReadonlySet<string> | undefined;
  #masks: readonly MaskRule[] = [];
  #finder: SecretFinder | undefined;
  #version = 0;

  /** Grows whenever more may be hidden than before. */
  get version(): number {
    return this.#version;
  }

  follow(release: Release): void {
    [this.#release, this.#publicNames] = [release, undefined];
    this.#declared.clear();
    this.#unsearched.clear();
    for (const { ref, declarations } of release.objects) for (const { body } of declarations) this.declare(ref, body);
    for (const key of this.#fromSecrets.keys()) if (!this.#declared.has(key)) this.#fromSecrets.delete(key);
  }

  declare(ref: ObjectRef, manifest: JsonObject): void {
    const key = objectKey(ref);
    ensure(this.#declared, key, () => []).push(manifest);
    this.#unsearched.set(key, ref);
  }

  declarationOf(ref: ObjectRef): JsonObject | undefined {
    return this.#declared.get(objectKey(ref))?.[0];
  }

  maskBy(masks: readonly MaskRule[]): void {
    if (masks.length === this.#masks.length && masks.every((rule, index) => rule === this.#masks[index])) return;
    this.#masks = masks;
    this.#version++;
    for (const { key, ref } of this.#release?.objects ?? []) this.#unsearched.set(key, ref);
  }

  rulesFor(ref: ObjectRef | undefined): ObjectRules {
    if (!ref) return { masks: [], fromSecrets: new Set() };
    const key = objectKey(ref);
    const declared = this.#declared.get(key);
    if (this.#unsearched.delete(key))
      this.search(
        ref,
        (declared ?? []).map((value) => ({ value, path: [] })),
      );
    const applies = ({ targets }: MaskRule): boolean =>
      declared ? declared.some((manifest) => targets(ref, manifest)) : targets(ref, undefined);
    return {
      masks: this.#masks.filter(applies).flatMap(({ paths }) => paths),
      fromSecrets: this.#fromSecrets.get(key) ?? new Set(),
    };
  }

  /** Learns from whole versions of one object, or from parts of it. Without `ref` they are a chart's values. */
  search(ref: ObjectRef | undefined, parts: readonly { readonly value: Json; readonly path: FieldPath }[]): void {
    if (ref && NOT_SEARCHED.includes(ref.kind)) return;
    // First, since one version can read from a Secret what another has in clear.
    if (ref) for (const { value, path } of parts) walk(value, { path }, this.#noteSecretReferences(ref));
    const rules = this.rulesFor(ref);
    const visit = (value: Json, place: Place): boolean => {
      if (typeof value === 'object') return place.path.at(-1) !== 'managedFields';
      if (typeof value === 'boolean') return false;
      const text = String(value);
      if (holdsCredential(rules, place, text)) this.#add(text, true);
      else for (const span of credentialSpans(text)) this.#add(text.slice(...span), true);
      if (isMasked(rules, place.path)) this.#add(text, false);
      return false;
    };
    for (const { value, path } of parts) walk(value, { path }, visit);
  }

  /** Whether this very text is a credential or a masked value somewhere. */
  has(text: string): boolean {
    this.#searchManifests();
    return this.#values.has(text);
  }

  /** Where the distinctive ones stand in a text. */
  spansIn(text: string): Span[] {
    if (text.length < MIN_EMBEDDED) return [];
    this.#searchManifests();
    this.#finder ??= new SecretFinder(
      [...this.#values]
        .filter(([value, distinctive]) => distinctive && !this.#isPublic(value))
        .map(([value]) => ({
          literals: [...spellingsOf(value), Buffer.from(value).toString('base64')].map((text) => ({
            text,
            common: false,
          })),
          passages: [],
        })),
    );
    return this.#finder.spansIn(text, false);
  }

  /** All of them, for a message. `onlyQuoted` says that one is too ordinary to be hidden outside quotes. */
  get all(): { readonly text: string; readonly onlyQuoted: boolean }[] {
    this.#searchManifests();
    return [...this.#values.keys()].map((text) => ({
      text,
      onlyQuoted: text.length < MIN_EMBEDDED || isCommonWord(text) || this.#isPublic(text),
    }));
  }

  #isPublic(text: string): boolean {
    this.#publicNames ??= this.#release ? publicNamesOf(this.#release) : new Set();
    return this.#publicNames.has(text);
  }

  #searchManifests(): void {
    for (const ref of this.#unsearched.values()) this.rulesFor(ref);
  }

  #noteSecretReferences(ref: ObjectRef): (value: Json, place: Place) => boolean {
    return (value, { path }) => {
      const name = nameReadFromSecret(path);
      const names = name === undefined ? this.#variablesFrom(ref, value, path) : [name];
      for (const one of names) {
        const known = ensure(this.#fromSecrets, objectKey(ref), () => new Set<string>());
        if (known.has(one) || known.size >= MOST.names) continue;
        known.add(one);
        this.#version++;
      }
      return name === undefined && path.at(-1) !== 'managedFields';
    };
  }

  /** The variables that an item of `envFrom` takes from a Secret of the release. An `env` item overrides them. */
  #variablesFrom({ namespace }: ObjectRef, item: Json, path: FieldPath): string[] {
    const name = path.at(-2) === 'envFrom' ? stringAt(item, 'secretRef', 'name') : undefined;
    if (name === undefined) return [];
    const secrets = this.#declared.get(objectKey({ apiVersion: 'v1', kind: 'Secret', namespace, name })) ?? [];
    return secrets.flatMap(({ data }) => entriesOf(data).map(([key]) => (stringAt(item, 'prefix') ?? '') + key));
  }

  #add(value: string, isCredential: boolean): void {
    const text = value.trim();
    const distinctive = isCredential && text.length >= MIN_EMBEDDED && !/^([A-Za-z][a-z]*|[A-Z]+)$/.test(text);
    const known = this.#values.get(text);
    if (text === '' || text.length > MOST.characters / 16 || known || known === distinctive) return;
    if (known === undefined) this.#characters += text.length;
    this.#values.set(text, distinctive);
    for (const oldest of this.#values.keys()) {
      if (this.#values.size <= MOST.values && this.#characters <= MOST.characters) break;
      this.#values.delete(oldest);
      this.#characters -= oldest.length;
    }
    this.#finder = undefined;
    this.#version++;
  }
}

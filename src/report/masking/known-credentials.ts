import { ensure } from '../../common/collections.js';
import type { FieldPath } from '../../common/field-path.js';
import { entriesOf, field, type Json, type JsonObject, stringAt } from '../../common/json.js';
import { type ObjectRef, objectKey } from '../../common/object.js';
import type { MaskRule } from '../../policy/rules.js';
import type { Release } from '../../release/release.js';
import {
  type FieldLocation,
  holdsCredential,
  isMasked,
  nameReadFromSecret,
  type ObjectRules,
  walk,
} from './credential-places.js';
import { credentialSpans } from './credential-text.js';
import { SecretFinder, type Span } from './secret-finder.js';
import { isCommonWord, MIN_EMBEDDED, publicNamesOf, spellingsOf } from './secret-forms.js';

/** Their values are Secret values, which the redactor learns itself, or a schema. */
const NOT_SEARCHED = ['Secret', 'CustomResourceDefinition'];

const LIMITS = { texts: 1000, characters: 256 << 10, length: 16 << 10 } as const;
const TEXT_BYTES = 64;

interface Manifests {
  readonly byObject: Map<string, JsonObject[]>;
  readonly unsearched: Map<string, ObjectRef>;
}

/** A word may well equal another setting by chance. */
function isDistinctive(text: string): boolean {
  return text.length >= MIN_EMBEDDED && !/^([A-Za-z][a-z]*|[A-Z]+)$/.test(text);
}

/**
 * Remembers the credentials that stand outside the Secrets of one release, and what policies mask in it. So they are
 * also hidden where no name gives them away: in a copy, and in an error message.
 */
export class KnownCredentials {
  readonly #credentials = new RecentTexts();
  /** These are kept apart from the credentials, which a mask on a large object would push out. */
  readonly #masked = new RecentTexts();
  /** By object, the variables and fields that are read from a Secret. */
  readonly #fromSecrets = new Map<string, RecentTexts>();
  /** Built on first use, and searched later still. Most releases never have anything to mask. */
  #index: Manifests | undefined;
  #release: Release | undefined;
  #publicNames: ReadonlySet<string> | undefined;
  #masks: readonly MaskRule[] = [];
  #finder: SecretFinder | undefined;
  /** Grows whenever more may be hidden than before. */
  version = 0;

  /** The memory that they take. The finder holds several spellings of each credential. */
  get weight(): number {
    const names = [...this.#fromSecrets.values()].reduce((sum, { weight }) => sum + weight, 0);
    return this.#credentials.weight * (this.#finder ? 8 : 1) + this.#masked.weight + names;
  }

  follow(release: Release): void {
    [this.#release, this.#index, this.#publicNames, this.#finder] = [release, undefined, undefined, undefined];
    for (const key of this.#fromSecrets.keys()) if (!this.#manifests.byObject.has(key)) this.#fromSecrets.delete(key);
  }

  declare(ref: ObjectRef, manifest: JsonObject): void {
    const [key, { byObject, unsearched }] = [objectKey(ref), this.#manifests];
    ensure(byObject, key, () => []).push(manifest);
    unsearched.set(key, ref);
  }

  declarationOf(ref: ObjectRef): JsonObject | undefined {
    return this.#manifests.byObject.get(objectKey(ref))?.[0];
  }

  maskBy(masks: readonly MaskRule[]): void {
    if (masks.length === this.#masks.length && masks.every((rule, index) => rule === this.#masks[index])) return;
    this.#masks = masks;
    this.version++;
    for (const { key, ref } of this.#release?.objects ?? []) this.#index?.unsearched.set(key, ref);
  }

  rulesFor(ref: ObjectRef | undefined): ObjectRules {
    if (!ref) return { masks: [], fromSecrets: new Set() };
    const key = objectKey(ref);
    const declared = this.#manifests.byObject.get(key);
    if (this.#manifests.unsearched.delete(key)) this.search(ref, declared?.map((value) => ({ value, path: [] })) ?? []);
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
    const visit = (value: Json, place: FieldLocation): boolean => {
      if (typeof value === 'object') return place.path.at(-1) !== 'managedFields';
      if (typeof value === 'boolean') return false;
      const text = String(value);
      if (holdsCredential(rules, place, text)) this.#addCredential(text);
      else for (const span of credentialSpans(text)) this.#addCredential(text.slice(...span));
      if (isMasked(rules, place.path) && this.#masked.add(text.trim())) this.version++;
      return false;
    };
    for (const { value, path } of parts) walk(value, { path }, visit);
  }

  /** Checks whether this exact text is a credential somewhere in the release. */
  isCredential(text: string): boolean {
    this.#searchManifests();
    return this.#credentials.has(text.trim());
  }

  /** Checks whether this exact text is a credential or a masked value somewhere in the release. */
  isHidden(text: string): boolean {
    return this.isCredential(text) || this.#masked.has(text.trim());
  }

  /** Finds the known credentials inside a text, apart from those that are ordinary words. */
  spansIn(text: string): Span[] {
    if (text.length < MIN_EMBEDDED) return [];
    this.#searchManifests();
    if (!this.#finder) {
      const literals = this.#credentials.all
        .filter((value) => isDistinctive(value) && !this.#isPublic(value))
        .flatMap((value) => [...spellingsOf(value), Buffer.from(value).toString('base64')])
        .map((spelling) => ({ text: spelling, common: false }));
      this.#finder = new SecretFinder([{ literals, passages: [] }]);
    }
    return this.#finder.spansIn(text, false);
  }

  /** Lists every known text. `onlyQuoted` says that one is too ordinary to be hidden outside quotes. */
  get all(): { readonly text: string; readonly onlyQuoted: boolean }[] {
    this.#searchManifests();
    return [...this.#credentials.all, ...this.#masked.all].map((text) => ({
      text,
      onlyQuoted: text.length < MIN_EMBEDDED || isCommonWord(text) || this.#isPublic(text),
    }));
  }

  get #manifests(): Manifests {
    if (this.#index) return this.#index;
    const objects = this.#release?.objects ?? [];
    this.#index = {
      byObject: new Map(objects.map(({ key, declarations }) => [key, declarations.map(({ body }) => body)])),
      unsearched: new Map(objects.map(({ key, ref }) => [key, ref])),
    };
    return this.#index;
  }

  #isPublic(text: string): boolean {
    this.#publicNames ??= this.#release ? publicNamesOf(this.#release) : new Set();
    return this.#publicNames.has(text);
  }

  #searchManifests(): void {
    for (const ref of this.#manifests.unsearched.values()) this.rulesFor(ref);
  }

  #noteSecretReferences(ref: ObjectRef): (value: Json, place: FieldLocation) => boolean {
    return (value, { path }) => {
      const name = nameReadFromSecret(path);
      const names = name === undefined ? this.#secretKeysAt(ref, value, path) : [name];
      for (const one of names)
        if (ensure(this.#fromSecrets, objectKey(ref), () => new RecentTexts()).add(one)) this.version++;
      return name === undefined && path.at(-1) !== 'managedFields';
    };
  }

  /** Lists the keys of a Secret inside the object, or of one that `envFrom` names, whose keys `env` can override. */
  #secretKeysAt({ namespace }: ObjectRef, item: Json, path: FieldPath): string[] {
    if (stringAt(item, 'kind') === 'Secret') return entriesOf(field(item, 'data')).map(([key]) => key);
    const name = path.at(-2) === 'envFrom' ? stringAt(item, 'secretRef', 'name') : undefined;
    if (name === undefined) return [];
    const secrets =
      this.#manifests.byObject.get(objectKey({ apiVersion: 'v1', kind: 'Secret', namespace, name })) ?? [];
    return secrets.flatMap(({ data }) => entriesOf(data).map(([key]) => (stringAt(item, 'prefix') ?? '') + key));
  }

  #addCredential(value: string): void {
    if (!this.#credentials.add(value.trim())) return;
    this.#finder = undefined;
    this.version++;
  }
}

/** A set that forgets its oldest texts. A watch runs for long, and whoever edits an object chooses what it learns. */
class RecentTexts {
  readonly #texts = new Set<string>();
  #characters = 0;

  get all(): string[] {
    return [...this.#texts];
  }

  get weight(): number {
    return this.#characters + this.#texts.size * TEXT_BYTES;
  }

  has(text: string): boolean {
    return this.#texts.has(text);
  }

  /** Says whether the text is new. */
  add(text: string): boolean {
    if (text === '' || text.length > LIMITS.length || this.#texts.has(text)) return false;
    // A slice would keep the whole file that it was cut from in memory.
    this.#texts.add(structuredClone(text));
    this.#characters += text.length;
    for (const oldest of this.#texts) {
      if (this.#texts.size <= LIMITS.texts && this.#characters <= LIMITS.characters) break;
      this.#texts.delete(oldest);
      this.#characters -= oldest.length;
    }
    return true;
  }
}

import type { ReleaseId } from '../helm/revision-ref.js';
import { dig, equal, isObject, type Json, type JsonObject, objectAt } from '../manifest/json.js';
import { type ObjectRef, refOf } from '../manifest/object.js';
import { parseDocument, splitDocuments, YamlError } from '../manifest/yaml.js';
import { valuesHolderOf } from '../owners/read-recipe.js';
import { KeelsonError } from '../util/errors.js';
import { describeValue, withValue } from '../values/edit.js';
import { editYaml } from '../values/edit-yaml.js';

/** Whose values are looked for in a file. */
export interface Subject {
  readonly release: ReleaseId;
  readonly owner?: ObjectRef;
}

/** A value to set, or without one a key to delete. */
interface Change {
  readonly path: readonly string[];
  readonly value?: Json;
}

/** The text of a values file, or of manifests among which is the release's owner. */
export class ValuesFile {
  readonly #texts: string[];
  readonly #index: number;
  readonly #valuesAt: readonly string[];
  readonly #eol: string;
  /** Anchors whose aliases had to be replaced by their old value. */
  readonly unlinked = new Set<string>();

  constructor(
    private readonly name: string,
    text: string,
    subject: Subject,
  ) {
    const split = splitDocuments(text);
    const documents = split.map((document) => {
      try {
        return parseDocument(document);
      } catch (error) {
        // The parser's reason can quote a password.
        const where = error instanceof YamlError ? ` at line ${error.line}` : '';
        throw new KeelsonError(`${name} is not valid YAML${where}. Correct it there. Nothing was written.`);
      }
    });
    if (documents.some((document) => dig(document, 'sops', 'mac')))
      throw new KeelsonError(`${name} is encrypted with SOPS, and an edit would break it. Leave out --write.`);
    this.#texts = split.map((document) => document.text);
    this.#eol = /\r?\n/.exec(text)?.[0] ?? '\n';
    [this.#index, this.#valuesAt] = locate(name, documents, subject);
  }

  get text(): string {
    return this.#texts.join('---');
  }

  get values(): JsonObject {
    return objectAt(this.#parse(this.#texts[this.#index] ?? ''), ...this.#valuesAt);
  }

  /** It is read back as Helm reads it, and refused if anything else would change. */
  apply({ path, value }: Change): void {
    const before = this.#texts[this.#index] ?? '';
    const full = [...this.#valuesAt, ...path];
    const old = objectAt(this.#parse(before));
    if (equal(dig(old, ...full), value)) return;
    const { text, unlinked } = editYaml(before, full, value, this.#eol);
    const after = this.#parse(text);
    if (after === undefined || !equal(after ?? {}, withValue(old, full, value)))
      throw new KeelsonError(
        `Cannot set ${describeValue(path)} in ${this.name} without changing other values. Nothing was written. Leave out --write, and merge by hand.`,
      );
    this.#texts[this.#index] = text;
    for (const anchor of unlinked) this.unlinked.add(anchor);
  }

  #parse(text: string): Json | undefined {
    try {
      return parseDocument({ text, line: 1 });
    } catch (error) {
      if (error instanceof YamlError) return undefined;
      throw error;
    }
  }
}

/** Which document holds the values, and where in it. */
function locate(name: string, documents: readonly Json[], { release, owner }: Subject): [number, readonly string[]] {
  const objects = documents.flatMap((document, index) => {
    const ref = refOf(objectAt(document));
    return isObject(document) && ref.apiVersion && ref.kind && ref.name ? { document, index, ref } : [];
  });
  if (objects.length === 0) {
    if (!documents.every((document) => document === null || isObject(document)))
      throw new KeelsonError(
        `${name} is not a YAML map. Give --write a values file, or the file of the release's owner.`,
      );
    // Of several documents, the last has the last word.
    const last = documents.findLastIndex(isObject);
    return [last < 0 ? documents.length - 1 : last, []];
  }
  const [found, other] = objects.flatMap(({ document, index, ref }): [number, readonly string[]][] => {
    const holder = valuesHolderOf(ref);
    if (!holder) return [];
    // In Git, the namespace is often left to kustomize.
    const is = (one: { name: string; namespace?: string }, wanted: { name: string; namespace?: string }): boolean =>
      one.name === wanted.name && (!one.namespace || one.namespace === wanted.namespace);
    const matches = owner ? ref.kind === owner.kind && is(ref, owner) : is(holder.type.releaseOf(document), release);
    return matches ? [[index, holder.valuesAt]] : [];
  });
  if (found && !other) return found;
  const wanted = owner
    ? `${owner.kind} named ${owner.name}`
    : `owner of the release ${release.namespace}/${release.name}`;
  throw new KeelsonError(
    `${name} holds Kubernetes objects, but ${other ? 'more than one' : 'no'} ${wanted}. Give --write a file with exactly one, or a values file.`,
  );
}

import { InputError } from '../common/errors.js';
import { getAt, setAt } from '../common/field-path.js';
import { dig, equal, field, isObject, type Json, objectAt } from '../common/json.js';
import { type ObjectRef, refOf } from '../common/object.js';
import { editYaml } from '../common/yaml/editor.js';
import {
  firstDocumentIndex,
  parseDocument,
  splitDocuments,
  tryParseYaml,
  type YamlDocument,
  YamlError,
} from '../common/yaml/reader.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { describeValue } from '../helm/set-value.js';
import { valuesHolderOf } from '../release/owners/owner-index.js';
import { BY_HAND, hasPlaceholder, templateError, templateLine } from './file-checks.js';
import type { Edit } from './search/edit.js';

/** The release whose values are looked for in a file. */
export interface FileSubject {
  readonly release: ReleaseId;
  readonly owner?: ObjectRef;
}

/** A value to set, or without one a key to delete. */
export type ValuesChange = Pick<Edit, 'path'> & Partial<Edit>;

/** Edits the text of a values file, or of a file of manifests that includes the release's owner. */
export class ValuesFile {
  readonly #texts: string[];
  /** The document that gets every change. */
  readonly #index: number;
  readonly #eol: string;
  /** The path of the values in that document, which is empty for a values file. */
  readonly valuesAt: readonly string[];
  /** The documents as they were before any change. */
  readonly documents: readonly Json[];
  /** Anchors whose aliases had to be replaced by their old value. */
  readonly unlinked = new Set<string>();

  constructor(
    private readonly name: string,
    text: string,
    subject: FileSubject,
  ) {
    const line = templateLine(text);
    if (line !== undefined) throw templateError(name, `line ${line} has template syntax`);
    const split = splitDocuments(text);
    const first = firstDocumentIndex(split);
    const documents = split.map((document, index) => (index < first ? null : parseOrRefuse(name, document)));
    if (documents.some((document) => dig(document, 'sops', 'mac')))
      throw new InputError(`${name} is encrypted with SOPS, and an edit would break it. Leave out --write.`);
    this.documents = documents;
    this.#texts = split.map((document) => document.text);
    this.#eol = /\r?\n/.exec(text)?.[0] ?? '\n';
    [this.#index, this.valuesAt] = locate(name, documents, first, subject);
  }

  get text(): string {
    return this.#texts.join('---');
  }

  /** Among manifests, the document of the release's owner. No other is ever changed. */
  get ownerText(): string | undefined {
    return this.valuesAt.length > 0 ? this.#texts[this.#index] : undefined;
  }

  /**
   * Helm 3 reads only the first document of a values file, and Helm 4 lets later ones override it. So the change goes
   * to the first, and to each later one that would override it.
   */
  apply({ path, value }: ValuesChange): void {
    for (const [index, text] of this.#texts.entries()) {
      const isLater = this.valuesAt.length === 0 && index > this.#index;
      if (index === this.#index || (isLater && overrides(tryParseYaml(text)?.[0] ?? {}, path)))
        // A file can end right behind its `---`.
        this.#texts[index] = this.#edited(text || (index > 0 ? this.#eol : ''), { path, value });
    }
  }

  #edited(before: string, { path, value }: ValuesChange): string {
    const full = [...this.valuesAt, ...path];
    const old = objectAt(tryParseYaml(before)?.[0]);
    if (equal(getAt(old, full), value)) return before;
    const { text, unlinked } = editYaml(before, full, value, this.#eol);
    const after = tryParseYaml(text);
    if (!after || after.length > 1 || !equal(after[0] ?? {}, setAt(old, full, value)))
      throw new InputError(
        `Cannot set ${describeValue(path)} in ${this.name} without changing other values. ${BY_HAND}`,
      );
    for (const anchor of unlinked) this.unlinked.add(anchor);
    return text;
  }
}

function parseOrRefuse(name: string, document: YamlDocument): Json {
  try {
    return parseDocument(document);
  } catch (error) {
    const where = error instanceof YamlError ? ` at line ${error.line}${causeOf(error, document)}` : '';
    const advice = hasPlaceholder(document.text)
      ? `It may be a template. ${BY_HAND}`
      : 'Correct it there. Nothing was written.';
    throw new InputError(`${name} is not valid YAML${where}. ${advice}`);
  }
}

/** Most of the parser's reasons are left out, since they can quote a password. */
function causeOf({ reason, line }: YamlError, document: YamlDocument): string {
  if (/^(a Markdown code fence|a no-break space)/.test(reason)) return `: ${reason}`;
  const text = document.text.split('\n')[line - document.line] ?? '';
  return /^ *\t/.test(text) ? ': a tab has to be spaces' : '';
}

/** Checks whether the values set this path, or set one of its parents to something other than a map. */
function overrides(values: Json | undefined, [key, ...rest]: readonly string[]): boolean {
  return key !== undefined && isObject(values) ? overrides(field(values, key), rest) : values !== undefined;
}

type Named = Pick<ObjectRef, 'name' | 'namespace'>;
type Location = [index: number, valuesAt: readonly string[]];

function locate(name: string, documents: readonly Json[], first: number, { release, owner }: FileSubject): Location {
  const objects = documents.flatMap((document, index) => {
    const ref = refOf(objectAt(document));
    return isObject(document) && ref.apiVersion && ref.kind && ref.name ? { document, index, ref } : [];
  });
  if (objects.length === 0) {
    if (!documents.every((document) => document === null || isObject(document)))
      throw new InputError(
        `${name} is not a YAML map. Give --write a values file, or the file of the release's owner.`,
      );
    return [first, []];
  }
  const [found, other] = objects.flatMap(({ document, index, ref }): Location[] => {
    const holder = valuesHolderOf(ref);
    if (!holder) return [];
    // In Git, the namespace is often left to kustomize.
    const is = (one: Named, wanted: Named): boolean =>
      one.name === wanted.name && (!one.namespace || one.namespace === wanted.namespace);
    const matches = owner ? ref.kind === owner.kind && is(ref, owner) : is(holder.type.releaseOf(document), release);
    return matches ? [[index, holder.valuesAt]] : [];
  });
  if (found && !other) return found;
  const wanted = owner
    ? `${owner.kind} named ${owner.name}`
    : `owner of the release ${release.namespace}/${release.name}`;
  throw new InputError(
    `${name} holds Kubernetes objects, but ${other ? 'more than one' : 'no'} ${wanted}. Give --write a file with exactly one, or a values file.`,
  );
}

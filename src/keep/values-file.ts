import { Lexer } from 'yaml';
import { InputError, type KeelsonError } from '../common/errors.js';
import { getAt, setAt } from '../common/field-path.js';
import {
  dig,
  equal,
  field,
  isObject,
  type Json,
  type JsonObject,
  listAt,
  objectAt,
  stringAt,
  stringifyJson,
} from '../common/json.js';
import { type ObjectRef, refOf } from '../common/object.js';
import { editYaml } from '../common/yaml/editor.js';
import {
  firstDocumentIndex,
  parseDocument,
  splitDocuments,
  type YamlDocument,
  YamlError,
} from '../common/yaml/reader.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { valuesHolderOf } from '../release/owners/owner-types.js';
import { describeValue, type Edit, editsIn, overlaps } from './search/edit.js';

// A template often serves several environments, and what it gives is unknown. So nothing is written into one.

const EXTENSION = /\.(gotmpl|tmpl|tpl|tftpl|template|j2|jinja2?|erb|mustache|hbs|envsubst)(\.|$)/i;
/** Those of Go templates, Jinja, ERB, Terraform, envsubst and Flux's substitution, and of CI systems. */
const PLACEHOLDER =
  /\{\{.{0,500}?\}\}|\{%.{0,500}?%\}|<%.{0,500}?%>|\$?[$%#]\{[^{}]*\}|\$\([\w.]+\)|\$[A-Z_][A-Z\d_]+/gs;
/** What vals, helm-secrets and the Vault plugin of Argo CD replace by a secret. */
const SECRET_REFERENCE = /(secret)?ref\+\w+:\/\/|<path:/g;
const YTT_DIRECTIVE = /^#@( |data\/|overlay\/|yaml\/)/;

export function hasTemplateName(fileName: string): boolean {
  return EXTENSION.test(fileName);
}

/** The first line with template syntax outside any string. A YAML parser would take it for a map or a comment. */
export function templateLine(text: string): number | undefined {
  let [line, previous] = [1, ''];
  for (const token of new Lexer().lex(text)) {
    if ((previous === '{' && token === '{') || YTT_DIRECTIVE.test(token)) return line;
    line += token.split('\n').length - 1;
    previous = token;
  }
  return undefined;
}

/** For a text that is not YAML, whether placeholders may be why. */
function hasPlaceholder(text: string): boolean {
  return text.search(PLACEHOLDER) >= 0;
}

/**
 * The path of a value of a file that something fills in before Helm reads it. Charts and programs have placeholders of
 * their own, as in `{{ .Release.Name }}` or an alert's text, but those reach the release as they are.
 * `released` are the values that the release was given, and `edits` are about to be written to the file.
 */
export function filledInValue(
  inFile: JsonObject,
  released: JsonObject,
  edits: readonly Edit[],
): readonly string[] | undefined {
  const isFilledIn = ({ path, value }: Edit): boolean => {
    const given = getAt(released, path);
    if (path.some((key, i) => hasPlaceholder(key) && getAt(released, path.slice(0, i + 1)) === undefined)) return true;
    const edit = edits.find((one) => overlaps(one.path, path));
    const wanted = edit && getAt(edit.value, path.slice(edit.path.length));
    if (equal(value, wanted)) return false;
    const isMissingIn = (other: Json | undefined, pattern: RegExp): boolean =>
      (stringifyJson(value).match(pattern) ?? []).some((one) => !stringifyJson(other ?? null).includes(one));
    // A value that the release does not have yet proves nothing, and is only kept from being overwritten.
    if (given !== undefined ? isMissingIn(given, PLACEHOLDER) : edit && isMissingIn(wanted, PLACEHOLDER)) return true;
    return edit !== undefined && isMissingIn(given, SECRET_REFERENCE);
  };
  return editsIn(inFile).find(isFilledIn)?.path;
}

/** Whose values are looked for in a file. */
export interface FileSubject {
  readonly release: ReleaseId;
  readonly owner?: ObjectRef;
}

/** A value to set, or without one a key to delete. */
export interface ValuesChange {
  readonly path: readonly string[];
  readonly value?: Json;
}

/** Where in a file the values are. */
interface Location {
  /** The document that gets every change. */
  readonly index: number;
  /** Empty for a values file. */
  readonly valuesAt: readonly string[];
}

export const BY_HAND = 'Nothing was written. Leave out --write, and merge by hand.';

export function templateError(name: string, evidence: string): KeelsonError {
  return new InputError(
    `${name} looks like a template (${evidence}), and may serve other environments too. ${BY_HAND}`,
  );
}

/** The text of a values file, or of manifests among which is the release's owner. */
export class ValuesFile {
  readonly #texts: string[];
  readonly #index: number;
  readonly #eol: string;
  readonly valuesAt: readonly string[];
  /** As they were before any change. */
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
    ({ index: this.#index, valuesAt: this.valuesAt } = locate(name, documents, first, subject));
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
      if (index === this.#index || (isLater && overrides(this.#parse(text) ?? {}, path)))
        // A file can end right behind its `---`.
        this.#texts[index] = this.#edited(text || (index > 0 ? this.#eol : ''), { path, value });
    }
  }

  #edited(before: string, { path, value }: ValuesChange): string {
    const full = [...this.valuesAt, ...path];
    const old = objectAt(this.#parse(before));
    if (equal(getAt(old, full), value)) return before;
    const { text, unlinked } = editYaml(before, full, value, this.#eol);
    const after = this.#parse(text);
    if (after === undefined || !equal(after ?? {}, setAt(old, full, value)))
      throw new InputError(
        `Cannot set ${describeValue(path)} in ${this.name} without changing other values. ${BY_HAND}`,
      );
    for (const anchor of unlinked) this.unlinked.add(anchor);
    return text;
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

/** Whether values have one at this path, or something that is no map on the way to it. */
function overrides(values: Json | undefined, [key, ...rest]: readonly string[]): boolean {
  return key !== undefined && isObject(values) ? overrides(field(values, key), rest) : values !== undefined;
}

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
    return { index: first, valuesAt: [] };
  }
  const [found, other] = objects.flatMap(({ document, index, ref }): Location[] => {
    const holder = valuesHolderOf(ref);
    if (!holder) return [];
    // In Git, the namespace is often left to kustomize.
    const is = (one: { name: string; namespace?: string }, wanted: { name: string; namespace?: string }): boolean =>
      one.name === wanted.name && (!one.namespace || one.namespace === wanted.namespace);
    const matches = owner ? ref.kind === owner.kind && is(ref, owner) : is(holder.type.releaseOf(document), release);
    return matches ? [{ index, valuesAt: holder.valuesAt }] : [];
  });
  if (found && !other) return found;
  const wanted = owner
    ? `${owner.kind} named ${owner.name}`
    : `owner of the release ${release.namespace}/${release.name}`;
  throw new InputError(
    `${name} holds Kubernetes objects, but ${other ? 'more than one' : 'no'} ${wanted}. Give --write a file with exactly one, or a values file.`,
  );
}

// These files are YAML maps too, and values that are added to one reach no release.

const BY_NAME: readonly (readonly [RegExp, string])[] = [
  [/^helmfile\.ya?ml$/, 'a helmfile'],
  [/^(Chart|requirements)\.(yaml|lock)$/, "a chart's description"],
  [/^kustomization\.ya?ml$/, 'a kustomization'],
  [/^fleet\.ya?ml$/, "Fleet's configuration"],
];

/**
 * What a file is, if it is plainly no values file. A chart may have values with any name, so a key that is among
 * `released`, the values that the release was given, proves nothing.
 */
export function otherKindOfFile(name: string, documents: readonly Json[], released: JsonObject): string | undefined {
  const kindOf = (document: Json): string | undefined => {
    const has = (...keys: string[]): boolean =>
      keys.every((key) => field(document, key) !== undefined) && keys.some((key) => field(released, key) === undefined);
    const listsCharts = listAt(document, 'releases').some((one) => isObject(one) && (one.chart || one.inherit));
    if ((listsCharts && has('releases')) || has('helmfiles') || has('helmDefaults')) return 'a helmfile';
    const apiVersion = stringAt(document, 'apiVersion') ?? '';
    if (/^v[12]$/.test(apiVersion) && has('apiVersion', 'name', 'version')) return "a chart's description";
    return has('apiVersion', 'kind') ? 'a manifest or the configuration of another tool' : undefined;
  };
  return BY_NAME.find(([pattern]) => pattern.test(name))?.[1] ?? documents.map(kindOf).find(Boolean);
}

// Finds reasons not to write values to a file. A template is one: it often serves several environments, and its output
// is unknown.

import { Lexer } from 'yaml';
import { InputError, type KeelsonError } from '../common/errors.js';
import { getAt } from '../common/field-path.js';
import { entriesOf, equal, field, isObject, type Json, type JsonObject, listAt, stringAt } from '../common/json.js';
import { stringifyJson } from '../common/json-text.js';
import { type Edit, editsIn, overlaps } from './search/edit.js';

const EXTENSION = /\.(gotmpl|tmpl|tpl|tftpl|template|j2|jinja2?|erb|mustache|hbs|envsubst)(\.|$)/i;
/** The placeholders of Go templates, Jinja, ERB, Terraform, envsubst, Flux's substitution and CI systems. */
const PLACEHOLDER =
  /\{\{.{0,500}?\}\}|\{%.{0,500}?%\}|<%.{0,500}?%>|\$?[$%#]\{[^{}]*\}|\$\([\w.]+\)|\$[A-Z_][A-Z\d_]+/gs;
/** What vals, helm-secrets and the Vault plugin of Argo CD replace by a secret. */
const SECRET_REFERENCE = /(secret)?ref\+\w+:\/\/|<path:/g;
const YTT_DIRECTIVE = /^#@( |data\/|overlay\/|yaml\/)/;
/** These files are YAML maps too, but values that are added to one reach no release. */
const BY_NAME: readonly (readonly [RegExp, string])[] = [
  [/^helmfile\.ya?ml$/, 'a helmfile'],
  [/^(Chart|requirements)\.(yaml|lock)$/, "a chart's description"],
  [/^kustomization\.ya?ml$/, 'a kustomization'],
  [/^fleet\.ya?ml$/, "Fleet's configuration"],
];
export const BY_HAND = 'Nothing was written. Leave out --write, and merge by hand.';

/** Makes the error for a file that looks like a template. */
export function templateError(name: string, evidence: string): KeelsonError {
  return new InputError(
    `${name} looks like a template (${evidence}), and may serve other environments too. ${BY_HAND}`,
  );
}

/** Checks whether a file has the extension of a template. */
export function hasTemplateName(fileName: string): boolean {
  return EXTENSION.test(fileName);
}

/** Returns the first line with template syntax outside any string. A YAML parser would take it for a map or a comment. */
export function templateLine(text: string): number | undefined {
  let [line, previous] = [1, ''];
  for (const token of new Lexer().lex(text)) {
    if ((previous === '{' && token === '{') || YTT_DIRECTIVE.test(token)) return line;
    line += token.split('\n').length - 1;
    previous = token;
  }
  return undefined;
}

/**
 * Returns the path of a value that something fills in before Helm reads the file. Charts and programs have placeholders of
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

/**
 * Says what a file is, if it is plainly no values file. A chart may have values with any name, so a key that is among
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

/**
 * Checks whether replacing a file's list, map or multi-line text by `wanted` would undo a change to one of its parts
 * that the release does not have yet. A single value has no other parts, and to replace it is what was asked for.
 */
export function undoesUndeployed(inFile: Json | undefined, released: Json | undefined, wanted: Json): boolean {
  const isText = (value: Json | undefined): boolean => typeof value === 'string' && value.trim().includes('\n');
  const hasParts = Array.isArray(inFile) || isObject(inFile) || isText(inFile);
  if (!hasParts) return false;
  const [file, before, after] = [partsOf(inFile), partsOf(released), partsOf(wanted)];
  const has = (parts: readonly Json[], part: Json): boolean => parts.some((one) => equal(one, part));
  const dropsAddition = file.some((part) => !has(before, part) && !has(after, part));
  const restoresRemoval = before.some((part) => !has(file, part) && has(after, part));
  return dropsAddition || restoresRemoval;
}

function partsOf(value: Json | undefined): readonly Json[] {
  if (Array.isArray(value)) return value;
  return typeof value === 'string' ? value.trim().split('\n') : entriesOf(value);
}

/** Checks whether a text has anything that looks like a placeholder. */
export function hasPlaceholder(text: string): boolean {
  return text.search(PLACEHOLDER) >= 0;
}

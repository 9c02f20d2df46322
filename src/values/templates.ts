import { Lexer } from 'yaml';
import { getAt } from '../manifest/field-path.js';
import { equal, type Json, type JsonObject } from '../manifest/json.js';
import { stringifyJson } from '../manifest/json-text.js';
import { type Edit, editsIn, overlaps } from './edit.js';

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
export function hasPlaceholder(text: string): boolean {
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

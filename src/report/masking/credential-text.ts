// Finds the credentials inside a text: a URL, a command line, a configuration file or an error message. Pure.
// Anyone who can edit an object chooses the text, so each pattern has to take linear time.

import { certaintyOf, HINT, isCredential, mayBeCredential } from './credential-names.js';
import type { Span } from './secret-finder.js';
import { looksRandom } from './secret-forms.js';

/**
 * Only a `value` has settings that reach to the end of their line. In a `message`, a colon after "token" or "secret"
 * mostly continues the sentence, and in a person's `reason` it does not.
 */
export type TextKind = 'value' | 'message' | 'reason';

const MAX_NAME = 128;
/** A value that is no credential is searched for settings of its own. A text that nests more deeply is hidden. */
const MAX_PASSES = 8;

/** In each of these, the first group is the credential. */
const WELL_KNOWN: readonly RegExp[] = [
  // The password of a URL. It can hold an @ or a slash, but digits before a slash are a port.
  /:\/\/[^\s:/"']{0,256}:(?!\d+[/?,]|\/)([^\s/"']{1,512}|[^\s"',]{1,128})@/dg,
  // The same in a data source name of Go's MySQL driver.
  /\w:([^\s:"']{1,256})@(?:tcp|unix)\(/dg,
  /\bjdbc:oracle:\w{1,8}:[^\s/@:]{1,128}\/("[^"\n]{1,256}"|[^\s"']{1,256})@/dg,
  // An entry of .netrc.
  /\b(?:machine\s{1,64}\S{1,256}|default(?=\s{1,64}login))\s{1,64}(?:(?:login|account)\s{1,64}\S{1,256}\s{1,64}){0,2}password[ \t]{1,64}("[^"\n]{1,256}"|[^\s"]+)/dg,
  /\b(?:hooks\.slack\.com\/(?:services|workflows|triggers)|discord(?:app)?\.com\/api\/webhooks)\/([\w/-]+)/dg,
  /\bauthorization\\?["']?[ \t]{0,8}[:= ][ \t]{0,8}\\?["']?(?:Bearer|Basic|Token) ([^\s"'\\]+)/dgi,
  /\bcurl\b[^\n|;]{0,256}? (?:-u ?|--user[ =])["']?[^\s:"']{1,128}:([^\s"']+)/dg,
  /\b(?:mysql|mariadb)[\w-]{0,8} (?:[^\n|;]{0,256}? )?-p["']?([^\s"']+)/dg,
  /\b(?:redis-cli (?:[^\n|;]{0,256}? )?-a|sshpass -p) ["']?([^\s"']+)/dg,
  /\b(?:IDENTIFIED BY|PASSWORD) '([^'\n]{1,256})'/dg,
];
/** How the tokens of well-known services begin. They are credentials under any name. */
const TOKEN_PREFIXES = [
  ...['gh[opsru]_', 'github_pat_', 'gl(?:pat|ptt|rt|dt)-', 'glsa_', 'glc_', 'dckr_pat_', 'npm_', 'pypi-', 'hf_'],
  ...['xox[abeprs]-', 'xapp-', '[rs]k_(?:live|test)_', 'whsec_', 'sk-(?:proj|ant|svcacct)-', 'AIza', 'GOCSPX-'],
  ...['hv[bsr]\\.', 'SG\\.', 'do[opr]_v1_', 'shp(?:at|ss)_', 'AGE-SECRET-KEY-'],
];
const PREFIXED_TOKEN = new RegExp(`(?<![\\w-])((?:${TOKEN_PREFIXES.join('|')})[\\w-]{16}[\\w.-]*(?<!\\.))`, 'dg');
const JSON_WEB_TOKEN = /(?<![\w-])(eyJ[\w-]+\.eyJ[\w-]+\.[\w-]+)/dg;
/** A user without a password, which is a token if it looks random. */
const URL_USER = /:\/\/([^\s:/@"']{12,512}):?@/dg;
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,32}PRIVATE KEY(?: BLOCK)?-----\s*([\s\S]*?)(?=-----(?:END|BEGIN) |$)/dg;
/** Matches an item with a name and a value, up to the value: in YAML, JSON or XML, or as Go prints it. */
const NAMED_ITEM =
  /\b(?:name|key)\\?["']?[:=>] ?\\?["']?([\w./-]{1,128})\\?["']?(?:<\/\w{3,4}>\s{0,128}|[\s,]{1,128})\\?["'<]?value\\?["']?([:=>]) ?/gi;
/** The two halves of such an item whose value comes first. */
const ITEM_VALUE = /<value>|\bvalue\\?["']?[:=] ?/gi;
const NAME_AFTER_VALUE =
  /\\?["']?(?:<\/value>|[ \t]{1,128}#[^\n]{0,256})?[\s,]{0,128}\\?["'<]?(?:name|key)\\?["']?[:=>] ?\\?["']?([\w./-]{1,128})/iy;

const NAME = /[\w.-]+/g;
/** What stands between a name and its value. The API server puts "Invalid value" there. */
const ASSIGNMENT =
  /(?:\\?["'])?\]?[ \t]*(?:: (?:Invalid|Unsupported|Duplicate) value:|=>|:=|=(?!=)|:(?!\/\/|:))[ \t]*/y;
/** The next word of a command line, or the next item of a list in brackets. */
const NEXT_ARGUMENT = /(?:\\?["']?, ?|[ \t]+(?:\\\r?\n[ \t]*)?|["']?\r?\n[ \t]*- )(?![-\s]|\\?["']-)/y;
const QUOTED = /\\"((?:[^\\\n]|\\[^"\n])*)|"((?:[^"\\\n]|\\.)*)|'((?:[^'\n]|'')*)/dy;
const WORD = /(?:\$\([\w.-]+\)|\$\{[\w.:/-]+\}|\{\{[^{}\n]{1,128}\}\}|[^\s"'\\]|\\[^\s"n])+/y;
/** In a query, a connection string or a map in braces, these end the value. */
const FIELD =
  /(?:\$\([\w.-]+\)|\$\{[\w.:/-]+\}|\{\{[^{}\n]{1,128}\}\}|[^\s"'\\&;,}\]]|\\[^\s"n]|[&;,](?=[^\s=:"']{1,64}(?:[\s"']|$)))+/y;
const REST_OF_LINE = /[^\r\n]*[^\s]/y;
const ELEMENT_TEXT = /[^<\n]+(?=<\/)/y;
const MAP_START = /\{(?:\s|\}|\\?["']|[\w.-]{1,128}[:=])/y;
const LIST_START = /\[(?:[\s\]{]|\\?["']|[^\]\n]{1,256}\](?![^\s,}]))/y;
const BEFORE_SETTING = /^[ \t]*(?:[-#;] ?|\/\/ ?|export )?["']?$/;
/** What opens a block of text in YAML. */
const BLOCK_HEADER = /^[|>][-+\d]{0,2}$/;

/** Returns where the credentials are in a text. The spans may overlap. */
export function credentialSpans(text: string, kind: TextKind = 'value'): Span[] {
  const found = (pattern: RegExp, counts: (credential: string) => boolean): Span[] =>
    [...text.matchAll(pattern)].flatMap((match) => {
      const span = match.indices?.[1];
      return span && counts(text.slice(...span)) ? [span] : [];
    });
  const tokens = [...found(PREFIXED_TOKEN, looksRandom), ...found(JSON_WEB_TOKEN, Boolean)];
  // No other pattern can match a single word, which most values are.
  if (!/[\s:=>/]/.test(text)) return tokens;
  return [
    ...tokens,
    ...WELL_KNOWN.flatMap((pattern) => found(pattern, mayBeCredential)),
    ...found(URL_USER, looksRandom),
    ...(HINT.test(text)
      ? [...found(PRIVATE_KEY, Boolean), ...namedItemsIn(text), ...valuesBeforeNamesIn(text), ...settingsIn(text, kind)]
      : []),
  ];
}

function namedItemsIn(text: string): Span[] {
  const spans: Span[] = [];
  for (const { 0: opening, 1: name = '', 2: separator, index } of text.matchAll(NAMED_ITEM)) {
    const at = index + opening.length;
    if (!certaintyOf(name) || at < (spans.at(-1)?.[1] ?? 0)) continue;
    const span = separator === '>' ? spanAt(ELEMENT_TEXT, text, at) : valueAt(text, at, indentBefore(text, at - 7));
    if (span && isCredential(name, text.slice(...span))) spans.push(span);
  }
  return spans;
}

function valuesBeforeNamesIn(text: string): Span[] {
  const spans: Span[] = [];
  let searched = 0;
  for (const { 0: opening, index } of text.matchAll(ITEM_VALUE)) {
    const at = index + opening.length;
    if (at < (spans.at(-1)?.[1] ?? 0)) continue;
    const span = opening.endsWith('>') ? spanAt(ELEMENT_TEXT, text, at) : valueAt(text, at, indentBefore(text, index));
    if (!span) continue;
    searched += span[1] - span[0];
    NAME_AFTER_VALUE.lastIndex = span[1];
    const name = NAME_AFTER_VALUE.exec(text)?.[1] ?? '';
    if (searched > MAX_PASSES * text.length || isCredential(name, text.slice(...span))) spans.push(span);
  }
  return spans;
}

function settingsIn(text: string, kind: TextKind): Span[] {
  const spans: Span[] = [];
  let searched = 0;
  for (const { 0: name, index } of text.matchAll(NAME)) {
    if (index < (spans.at(-1)?.[1] ?? 0) || name.length > MAX_NAME || !certaintyOf(name)) continue;
    const span = valueGivenTo(text, name, index, kind);
    if (!span) continue;
    searched += span[1] - span[0];
    if (searched > MAX_PASSES * text.length || isCredential(name, text.slice(...span))) spans.push(span);
  }
  return spans;
}

/** Finds the value that is given to the name at `from`, if there is one. */
function valueGivenTo(text: string, name: string, from: number, kind: TextKind): Span | undefined {
  const end = from + name.length;
  const isFlag = name.startsWith('-');
  const indent = isFlag || kind !== 'value' ? undefined : indentBefore(text, from);
  if (text[from - 1] === '<' && text[end] === '>') return spanAt(ELEMENT_TEXT, text, end + 1);
  const assignment = spanAt(ASSIGNMENT, text, end);
  if (assignment) {
    const [, at] = assignment;
    const separator = text.slice(end, at);
    const isQuoted = spanAt(QUOTED, text, at) !== undefined;
    // Without a space, a colon also joins an image to its tag, a host to its port, and the parts of an ARN.
    if (separator === ':' && !isQuoted && (indent === undefined || !text.includes('\n'))) return undefined;
    // In a shell, the word after `NAME= ` is the command.
    if (indent === undefined && /^= /.test(separator)) return undefined;
    if (isFlag && !isQuoted)
      return spanAt(from === 0 && kind === 'value' && !/ -|\n/.test(text) ? REST_OF_LINE : WORD, text, at);
    const isShellVariable = separator === '=' && indent !== undefined && /^[A-Z\d_]+$/.test(name);
    if (isShellVariable && !isQuoted) return spanAt(WORD, text, at);
    const span = valueAt(text, at, indent);
    const continuesSentence = kind === 'message' && separator === ': ' && !isQuoted;
    return span && continuesSentence && /^[A-Za-z]+[.:]?$/.test(text.slice(...span)) ? undefined : span;
  }
  if (isFlag || text.slice(Math.max(0, from - 8), from - 1) === 'define(') {
    const gap = /^-+no-/.test(name) ? undefined : spanAt(NEXT_ARGUMENT, text, end);
    return gap && (quotedAt(text, gap[1]) ?? spanAt(text[gap[0]] === ',' ? FIELD : WORD, text, gap[1]));
  }
  return indent === undefined ? undefined : directiveValue(text, name, end);
}

/** Finds the only word after a name on its line, as in Redis's `requirepass x`. nginx's `proxy_pass` names a server. */
function directiveValue(text: string, name: string, at: number): Span | undefined {
  const line = spanAt(/[ \t]+(?:"[^"\n]*"|[^\s"{]+);?(?=[ \t]*\r?(?:\n|$))/y, text, at);
  if (!line || name.endsWith('_pass') || !text.includes('\n')) return undefined;
  const start = at + text.slice(...line).search(/\S/);
  return quotedAt(text, start) ?? [start, line[1]];
}

/** A setting with a line to itself has an `indent`. Its value then reaches to the end of the line or block. */
function valueAt(text: string, at: number, indent: number | undefined): Span | undefined {
  const quoted = quotedAt(text, at);
  if (quoted) return quoted;
  // A map has settings of its own.
  if (spanAt(MAP_START, text, at)) return undefined;
  if (spanAt(LIST_START, text, at)) return spanAt(/[^\]{]+/y, text, at + 1);
  if (indent === undefined) return spanAt(FIELD, text, at);
  const rest = spanAt(REST_OF_LINE, text, at);
  if (!rest) return blockAfter(text, at, indent, /^\s*- (?![\w"'.-]+:(\s|$)|\{)/);
  if (BLOCK_HEADER.test(text.slice(...rest))) return blockAfter(text, at, indent + 1, /^/);
  // On the only line, more settings may follow, as in a connection string.
  return !text.includes('\n') && /[\s;&,][\w ]{1,64}=/.test(text.slice(...rest)) ? spanAt(FIELD, text, at) : rest;
}

/** Finds the lines after the one at `at` that are indented at least so far, and have this form. */
function blockAfter(text: string, at: number, indent: number, form: RegExp): Span | undefined {
  const start = text.indexOf('\n', at) + 1;
  let end = start;
  while (end > 0 && end < text.length) {
    const next = text.indexOf('\n', end) + 1 || text.length;
    const line = text.slice(end, next);
    const depth = line.search(/\S/);
    if (depth >= 0 && (depth < indent || !form.test(line))) break;
    end = next;
  }
  return end > start ? [start, end] : undefined;
}

/** Returns the column of the name at `at`, if it is the first on its line. */
function indentBefore(text: string, at: number): number | undefined {
  const near = text.slice(Math.max(0, at - MAX_NAME), at);
  const before = near.slice(near.lastIndexOf('\n') + 1);
  return before.length < MAX_NAME && BEFORE_SETTING.test(before) ? before.replace(/["']$/, '').length : undefined;
}

function quotedAt(text: string, at: number): Span | undefined {
  const triple = spanAt(/"""|'''/y, text, at);
  if (triple) {
    const end = text.indexOf(text.slice(...triple), triple[1]);
    return [triple[1], end < 0 ? text.length : end];
  }
  QUOTED.lastIndex = at;
  return QUOTED.exec(text)?.indices?.slice(1).find(Boolean);
}

function spanAt(sticky: RegExp, text: string, at: number): Span | undefined {
  sticky.lastIndex = at;
  return sticky.test(text) ? [at, sticky.lastIndex] : undefined;
}

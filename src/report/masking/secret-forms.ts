// Decides which texts give one Secret value away. Pure.

import type { Step } from '../../common/field-path.js';
import { entriesOf, isObject, type Json } from '../../common/json.js';
import type { Release } from '../../release/release.js';

/** A shorter value is hidden only where it stands alone: inside other text it would match by chance. */
export const MIN_EMBEDDED = 6;
/** So many characters in a row of a key or a token are no coincidence. */
const MIN_RANDOM_RUN = 16;
/** Two files can share a line by chance, but hardly this much. */
const MIN_TEXT_RUN = 40;

/** Makes a set of the words in a text. */
export const wordSet = (words: string): ReadonlySet<string> => new Set(words.split(' '));

const SECRET_KEY = /pass|pwd|secret|token|key|credential|auth|private|salt|cookie|signature|\bpin\b/i;
/** The last word of a key that says where to connect, or as whom. */
const PLAIN_KEYS = wordSet(
  'name user username login email host hostname server port database db dbname schema namespace region bucket driver ' +
    'provider protocol scheme sslmode type environment',
);
const COMMON_WORDS = wordSet(
  'admin app default elastic false grafana guest kafka keycloak latest localhost mariadb minio mongo mongodb mysql ' +
    'nginx password postgres postgresql rabbitmq redis root secret test true user',
);

const SETTING = /([\w.-]+)["']?[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"',;&]+))/g;
const SETTING_LINE = /^(?:- |export )?["']?([\w.-]+)["']?\s*(?::\s|=(?!=*$))\s*(.*)$/;
const URL_PASSWORD = /:\/\/[^\s:/@]*:([^\s/@]+)@/g;
/** Comments, section headings, the armour of a PEM block, and lines that only open a block. */
const SCAFFOLDING = /^(#|\/\/|\[.*\]$|-----)|[:{[|]$/;

const NAMING_KEY = /^(image|name|namespace|kind|[a-z]+Name)$/;
const LABEL_MAPS = new Set(['labels', 'matchLabels', 'selector']);
/** Their keys are free, so one called `name` says nothing of its value. */
const FREE_MAPS = new Set(['data', 'stringData', 'binaryData', 'annotations']);

export interface Literal {
  readonly text: string;
  /** It is also an everyday word or a public name, so hiding it in an image or a name would only give it away. */
  readonly common: boolean;
}

/** Text of which any `least` characters in a row are to be hidden, however they are indented, wrapped or escaped. */
export interface Passage {
  readonly text: string;
  readonly least: number;
}

export interface SecretForms {
  readonly literals: readonly Literal[];
  readonly passages: readonly Passage[];
}

/**
 * Lists the texts that give a Secret value away. `key` is the value's key in the Secret, if known. `isPublic` knows the
 * release's own names and images.
 */
export function formsOf(encoded: string, key: string | undefined, isPublic: (text: string) => boolean): SecretForms {
  const plain = Buffer.from(encoded, 'base64').toString();
  const trimmed = plain.trim();
  if (isPlainSetting(key, trimmed)) return { literals: [], passages: [] };
  const isBinary = plain.includes('\ufffd');
  const lines = isBinary ? [] : trimmed.split(/[\r\n]+/).map((line) => line.trim());
  const spellings = (text: string, mayBeWord: boolean): Literal[] => {
    const common = isCommonWord(text) || isPublic(text.trim()) || (mayBeWord && isWord(text));
    return spellingsOf(text).map((spelling) => ({ text: spelling, common }));
  };
  const distinct = [...new Set(lines)];
  const parts = [...distinct.flatMap(credentialsIn), ...(lines.length > 1 ? distinct.filter(isDistinctiveLine) : [])];
  return {
    literals: [
      ...(encoded ? [{ text: encoded, common: false }] : []),
      ...spellings(plain, key !== undefined && !SECRET_KEY.test(key)),
      ...parts.filter(({ length }) => length >= MIN_EMBEDDED).flatMap((part) => spellings(part, false)),
    ],
    passages: [
      ...(encoded.length > MIN_TEXT_RUN ? [{ text: encoded, least: MIN_TEXT_RUN }] : []),
      ...(lines.length > 1 ? [{ text: trimmed, least: MIN_TEXT_RUN }] : []),
      // One line counts only whole: a part of a URL is a host that others name too.
      ...(lines.length === 1 && trimmed.length >= MIN_RANDOM_RUN && !isPublic(trimmed)
        ? [{ text: trimmed, least: trimmed.length }]
        : []),
      ...randomRuns(lines)
        .filter((text) => !isPublic(text))
        .map((text) => ({ text, least: MIN_RANDOM_RUN })),
    ],
  };
}

/** Lists the ways to spell a value: as it is, trimmed, in a URL, and escaped as in JSON, which error messages use. */
export function spellingsOf(text: string): string[] {
  // Half of a surrogate pair cannot be put into a URL.
  const inUrl = encodeURIComponent(Buffer.from(text).toString());
  return [...new Set([text, text.trim(), JSON.stringify(text).slice(1, -1), inUrl])].filter(Boolean);
}

/** Checks whether a value is a default such as `admin` or `postgres`, which also stands in names and images. */
export function isCommonWord(text: string): boolean {
  return COMMON_WORDS.has(text.trim().toLowerCase());
}

/** Splits a name in any style, such as DB_PASSWORD, dbPassword or DBPassword, into lower-case words without digits. */
export function wordsOf(name: string): string[] {
  return name
    .replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})/g, ' ')
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter(Boolean);
}

function isWord(text: string): boolean {
  return /^([A-Za-z][a-z]{0,14}|[\d.]{1,5})$/.test(text.trim());
}

/** Checks whether a text mixes digits and cases as a generated key or token does. */
export function looksRandom(text: string): boolean {
  const isMixed = (part: string): boolean => /\d\D+\d|([A-Z][^A-Z]+){3}/.test(part);
  return text
    .slice(0, 256)
    .split(/[-_.]/)
    .some((part) => part.length >= 12 && isMixed(part));
}

/** A token can serve as a user name, and a host can come with a login, so the value is checked as well as the key. */
function isPlainSetting(key: string | undefined, value: string): boolean {
  if (key === undefined || SECRET_KEY.test(key)) return false;
  const named = PLAIN_KEYS.has(wordsOf(key).at(-1)?.replace(/^pg/, '') ?? '');
  return named && /^[\w.@-]*(:\d+)?$/.test(value) && !looksRandom(value);
}

/** Finds the passwords in a URL, a connection string or a line of a configuration file. */
function credentialsIn(line: string): string[] {
  // The patterns take quadratic time on one long word, which is a key and holds no setting.
  const text = line.replace(/[\w.-]{512,}/g, ' ');
  return [
    ...[...text.matchAll(URL_PASSWORD)].map(([, password = '']) => password),
    ...[...text.matchAll(SETTING)].flatMap(([, key = '', ...values]) => (SECRET_KEY.test(key) ? values.join('') : [])),
  ];
}

/** Checks whether one line of a longer value is unlikely to be in another file by chance. */
function isDistinctiveLine(line: string): boolean {
  const [, key, value = ''] = SETTING_LINE.exec(line) ?? [];
  if (key === undefined) return !SCAFFOLDING.test(line) && !isWord(line);
  const bare = value.replace(/^["']|["']?,?$/g, '');
  return bare.length >= MIN_EMBEDDED && !isPlainSetting(key, bare) && (SECRET_KEY.test(key) || !isWord(bare));
}

/** Finds keys and tokens. Lines of base64 that follow one another, as in a PEM block, make one run. */
function randomRuns(lines: readonly string[]): string[] {
  const joined = lines.map((line) => (/^[A-Za-z0-9+/]*=*$/.test(line) ? line : ` ${line} `)).join('');
  return joined
    .replace(/[\w-]{1,64}=(?=[\w+/-])/g, ' ')
    .split(/[^\w+/=-]+/)
    .filter((run) => run.length >= MIN_RANDOM_RUN && looksRandom(run));
}

/** Checks whether the string at this place is an image, a name or a label. */
export function isNamingPlace(parent: Step | undefined, key: Step | undefined): boolean {
  const map = typeof parent === 'string' ? parent : '';
  return !FREE_MAPS.has(map) && (LABEL_MAPS.has(map) || (typeof key === 'string' && NAMING_KEY.test(key)));
}

/** Collects the names, images and labels that a release declares, and their words. Whoever can list pods sees those. */
export function publicNamesOf({ name, namespace, objects }: Release): Set<string> {
  const names = new Set([name, namespace]);
  const collect = (value: Json, parent?: string, key?: string): void => {
    if (Array.isArray(value)) for (const item of value) collect(item, key);
    else if (isObject(value)) for (const [inner, item] of entriesOf(value)) collect(item, key, inner);
    else if (typeof value === 'string' && isNamingPlace(parent, key))
      // A chart may put a generated password into a label, and that does not make it a word.
      for (const word of [value, ...value.split(/[/:@]/), ...value.split(/[^A-Za-z]+/)])
        if (/^[a-z][a-z./-]*$/.test(word)) names.add(word);
  };
  for (const { declarations } of objects) for (const { body } of declarations) collect(body);
  return names;
}

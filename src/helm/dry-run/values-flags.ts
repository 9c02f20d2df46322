import { readFile } from 'node:fs/promises';
import { entriesOf, type Json } from '../../manifest/json.js';
import { parseDocument, splitDocuments } from '../../manifest/yaml.js';
import type { GivenFlag } from '../upgrade-flags.js';
import type { PipedValues } from './piped-values.js';

export type KeyedText = readonly [key: string, text: string];

/** Every value that these flags give to helm, which may quote any of them in an error. */
export async function textsGivenBy(flags: readonly GivenFlag[], piped: PipedValues): Promise<KeyedText[]> {
  // What cannot be read here, helm cannot read and quote either, or else is a URL.
  const read = async (file: string): Promise<string> =>
    piped.get(file)?.toString() ?? readFile(file, 'utf8').catch(() => '');
  const found = flags.map(async ({ flag: { name }, value }): Promise<KeyedText[]> => {
    if (name === 'password') return [[name, value]];
    if (name === 'values') return (await Promise.all(value.split(',').map(read))).flatMap(textsInYaml);
    if (!name.startsWith('set')) return [];
    const pairs = [value, ...value.split(',')].map((part): KeyedText => {
      const at = part.indexOf('=');
      return [part.slice(0, Math.max(at, 0)), part.slice(at + 1)];
    });
    if (name === 'set-file') return Promise.all(pairs.map(async ([key, file]) => [key, await read(file)] as const));
    return name === 'set-json' ? [...pairs, ...textsInYaml(pairs[0]?.[1] ?? '')] : pairs;
  });
  return (await Promise.all(found)).flat();
}

export function textsIn(value: Json | undefined, key = ''): KeyedText[] {
  if (value === undefined || value === null || typeof value === 'boolean') return [];
  if (Array.isArray(value)) return value.flatMap((item) => textsIn(item, key));
  if (typeof value !== 'object') return [[key, String(value)]];
  return entriesOf(value).flatMap(([inner, item]) => textsIn(item, inner));
}

function textsInYaml(text: string): KeyedText[] {
  // Where the YAML is broken, helm's parser quotes what it took for an alias, a tag or a key.
  const misread = [...text.matchAll(/(?:^|\s)(?:[*&!]+|\{\{\s*)([^\s{}]+)/g)].map(
    ([, word = '']): KeyedText => ['', word],
  );
  try {
    return [...misread, ...splitDocuments(text).flatMap((document) => textsIn(parseDocument(document, 'last')))];
  } catch {
    return [...misread, ...[...text.matchAll(/:\s+["']?(.*[^\s"'])/g)].map(([, rest = '']): KeyedText => ['', rest])];
  }
}

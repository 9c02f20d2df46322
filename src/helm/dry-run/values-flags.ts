import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { entriesOf, type Json } from '../../manifest/json.js';
import { parseDocument, splitDocuments } from '../../manifest/yaml.js';
import { KeelsonError, messageOf } from '../../util/errors.js';
import type { GivenFlag } from '../upgrade-flags.js';

/** These can be read once, and only by this process. */
const STREAM = /^(-|\/dev\/stdin|\/dev\/fd\/\d+|\/proc\/self\/fd\/\d+)$/;

export type KeyedText = readonly [key: string, text: string];

/** Saves values that come through a pipe in `folder`, since helm may have to run twice. */
export async function withStreamsSaved(
  flags: readonly GivenFlag[],
  folder: string,
  readInput: () => Promise<Buffer>,
): Promise<GivenFlag[]> {
  let count = 0;
  const saved = async (source: string): Promise<string> => {
    if (!STREAM.test(source)) return source;
    const file = join(folder, `piped-${++count}`);
    const content = await (source === '-' || source === '/dev/stdin' ? readInput() : readFile(source)).catch(
      (error) => {
        throw new KeelsonError(`Cannot read the values from ${source}: ${messageOf(error)}. Name a file instead.`);
      },
    );
    await writeFile(file, content, { mode: 0o600 });
    return file;
  };
  return Promise.all(
    flags.map(async ({ flag, value }) => {
      if (flag.name !== 'values' && flag.name !== 'set-file') return { flag, value };
      const parts = value.split(',').map(async (part) => {
        const start = flag.name === 'values' ? 0 : part.indexOf('=') + 1;
        return part.slice(0, start) + (await saved(part.slice(start)));
      });
      return { flag, value: (await Promise.all(parts)).join(',') };
    }),
  );
}

/** Every value that these flags give to helm, which may quote any of them in an error. */
export async function textsGivenBy(flags: readonly GivenFlag[]): Promise<KeyedText[]> {
  // What cannot be read here, helm cannot read and quote either, or else is a URL.
  const read = (file: string): Promise<string> => readFile(file, 'utf8').catch(() => '');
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

// The values that the flags of a plan give to helm: on the command line, in files and through pipes.

import { randomUUID } from 'node:crypto';
import { type FileHandle, open, readFile, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { InputError, messageOf } from '../../common/errors.js';
import type { RunOptions } from '../../common/io/subprocess.js';
import { entriesOf, type Json } from '../../common/json.js';
import { parseDocument, splitDocuments } from '../../common/yaml/reader.js';
import type { GivenFlag } from '../upgrade-flags.js';

const INPUT = /^(-|\/dev\/stdin|(\/dev|\/proc\/self)\/fd\/0)$/;
/** What a shell gives for `<(command)`. Only this process can read it, and only once. */
const DESCRIPTOR = /^(\/dev|\/proc\/self)\/fd\/\d+$/;
const FIRST_DESCRIPTOR = 3;

/**
 * Values are piped in to keep them off the disk. helm may have to run twice, so they are held in memory, by the name
 * under which helm reads each: `-`, or `/dev/fd/3` and so on, in that order.
 */
export type PipedValues = ReadonlyMap<string, Buffer>;

/** Reads the pipes that the flags name, and gives the flags as helm needs them. `input` replaces the standard input. */
export async function readPipedValues(
  given: readonly GivenFlag[],
  input?: Buffer,
): Promise<{ flags: GivenFlag[]; piped: PipedValues }> {
  const reads = new Map<string, Promise<Buffer>>(input && [['-', Promise.resolve(input)]]);
  let nextDescriptor = FIRST_DESCRIPTOR;
  const nameForHelm = (source: string): string => {
    const isInput = INPUT.test(source);
    if (!isInput && !DESCRIPTOR.test(source)) return source;
    const name = isInput ? '-' : `/dev/fd/${nextDescriptor++}`;
    const failed = (error: unknown): never => {
      throw new InputError(`Cannot read the values from ${source}: ${messageOf(error)}. Name a file instead.`);
    };
    if (!reads.has(name)) reads.set(name, (isInput ? buffer(process.stdin) : readFile(source)).catch(failed));
    return name;
  };
  const flags = given.map(({ flag, value }) => {
    if (flag.name !== 'values' && flag.name !== 'set-file') return { flag, value };
    const parts = value.split(',').map((part) => {
      const start = flag.name === 'values' ? 0 : part.indexOf('=') + 1;
      return part.slice(0, start) + nameForHelm(part.slice(start));
    });
    return { flag, value: parts.join(',') };
  });
  const contents = await Promise.all([...reads].map(async ([name, read]) => [name, await read] as const));
  return { flags, piped: new Map(contents) };
}

/**
 * Hands the values to one run of helm. Node's pipes are sockets, which cannot be opened as /dev/fd/3. So all but the
 * standard input go through files that lose their name before they are written, and end with the processes.
 */
export async function withPipes<T>(
  piped: PipedValues,
  folder: string,
  run: (pipes: Pick<RunOptions, 'input' | 'descriptors'>) => Promise<T>,
): Promise<T> {
  const files: FileHandle[] = [];
  try {
    for (const [name, content] of piped) {
      if (name === '-') continue;
      const path = join(folder, randomUUID());
      const file = await open(path, 'wx+', 0o600);
      files.push(file);
      await unlink(path);
      // Writing at a position leaves the offset at the start, which helm shares on macOS.
      for (let done = 0; done < content.length; )
        done += (await file.write(content, done, content.length - done, done)).bytesWritten;
    }
    return await run({ input: piped.get('-'), descriptors: files.map(({ fd }) => fd) });
  } finally {
    await Promise.all(files.map((file) => file.close()));
  }
}

export type KeyedText = readonly [key: string, text: string];

/** Returns every value that these flags give to helm, which may quote any of them in an error. */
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

/** Returns the strings and numbers in a value as text, each with its key. */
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

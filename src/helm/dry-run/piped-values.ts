// Values are piped in to keep them off the disk. helm may have to run twice, so they are held in memory for it.
import { randomUUID } from 'node:crypto';
import { type FileHandle, open, readFile, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { KeelsonError, messageOf } from '../../util/errors.js';
import type { RunOptions } from '../subprocess.js';
import type { GivenFlag } from '../upgrade-flags.js';

const INPUT = /^(-|\/dev\/stdin|(\/dev|\/proc\/self)\/fd\/0)$/;
/** What a shell gives for `<(command)`. Only this process can read it, and only once. */
const DESCRIPTOR = /^(\/dev|\/proc\/self)\/fd\/\d+$/;
const FIRST_DESCRIPTOR = 3;

/** By the name under which helm reads each: `-`, or `/dev/fd/3` and so on, in that order. */
export type PipedValues = ReadonlyMap<string, Buffer>;

/** Reads the pipes that the flags name, and gives the flags as helm needs them. */
export async function readPipedValues(
  given: readonly GivenFlag[],
  readInput: () => Promise<Buffer>,
): Promise<{ flags: GivenFlag[]; piped: PipedValues }> {
  const reads = new Map<string, Promise<Buffer>>();
  let nextDescriptor = FIRST_DESCRIPTOR;
  const nameForHelm = (source: string): string => {
    const isInput = INPUT.test(source);
    if (!isInput && !DESCRIPTOR.test(source)) return source;
    const name = isInput ? '-' : `/dev/fd/${nextDescriptor++}`;
    const failed = (error: unknown): never => {
      throw new KeelsonError(`Cannot read the values from ${source}: ${messageOf(error)}. Name a file instead.`);
    };
    if (!reads.has(name)) reads.set(name, (isInput ? readInput() : readFile(source)).catch(failed));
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

import { createReadStream, createWriteStream, existsSync, type Stats } from 'node:fs';
import { copyFile, cp, mkdir, mkdtemp, readdir, readFile, realpath, rename, rm, stat } from 'node:fs/promises';
import { basename, isAbsolute, join, relative, sep } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { extract, list, type ReadEntry } from 'tar';
import { KeelsonError, messageOf, TooLargeError } from '../../common/errors.js';
import { budget, DEFAULT_LIMITS, type FetchContext, formatSize } from './fetching.js';

const TAR_OVERHEAD_PER_FILE = 2048;
const MAX_PARSED_BYTES = 2 << 20;
/** How gzip and zstd begin. */
const COMPRESSED = /^(1f8b|28b52ffd)/;

/** Unpacks a .tar.gz of plain files and folders into a new folder. `archive` is its bytes or its path. */
export async function unpackArchive(
  archive: Buffer | string,
  fetching: Pick<FetchContext, 'scratch' | 'limits' | 'signal'> & Partial<Pick<FetchContext, 'largeDownload'>>,
  kind: 'chart' | 'checkout' = 'chart',
): Promise<string> {
  const [bytes, files] = [fetching.limits[`${kind}Bytes`], fetching.limits[`${kind}Files`]];
  const cwd = await mkdtemp(join(fetching.scratch, 'unpacked-'));
  const file = `${cwd}.tar`;
  async function* bounded(parts: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    let size = 0;
    for await (const part of parts) {
      // tar would inflate a second layer itself, without this limit.
      if (size === 0 && COMPRESSED.test(part.toString('hex', 0, 4))) throw new Error('it is compressed twice');
      size += part.length;
      if (size > bytes + files * TAR_OVERHEAD_PER_FILE)
        throw new KeelsonError(`The unpacked archive is larger than ${formatSize(bytes)}. Make it smaller.`);
      yield part;
    }
  }
  try {
    const packed = typeof archive === 'string' ? createReadStream(archive) : Readable.from(archive);
    await pipeline(packed, createGunzip(), bounded, createWriteStream(file), { signal: fetching.signal });
    await checkEntries(file, budget('The unpacked archive', bytes, files));
    await extract({ file, cwd, strict: true, preserveOwner: false, noMtime: true, filter: makePrivate });
    return cwd;
  } catch (error) {
    if (error instanceof KeelsonError) throw error;
    throw new KeelsonError(`The download is not a sound .tar.gz (${messageOf(error)}). Check that it is a chart.`);
  } finally {
    fetching.largeDownload?.release();
  }
}

/** Checks the archive before it is extracted, so that nothing of a refused one is written. */
async function checkEntries(file: string, count: (size: number) => void): Promise<void> {
  let refusal: unknown;
  const onReadEntry = ({ path, type, size }: ReadEntry): void => {
    if (refusal) return;
    try {
      if (isAbsolute(path) || path.split(/[/\\]/).includes('..'))
        throw new KeelsonError(`The path ${path} leaves the archive. Package the chart with helm.`);
      if (!['File', 'OldFile', 'Directory'].includes(type))
        throw new KeelsonError(`${path} in the archive is a link or a device. Package the chart with helm.`);
      count(size);
    } catch (error) {
      refusal = error;
    }
  };
  await list({ file, strict: true, onReadEntry });
  if (refusal) throw refusal;
}

/** The archive's own modes could leave a file unreadable. */
function makePrivate(_path: string, entry: ReadEntry | Stats): boolean {
  entry.mode = 'type' in entry && entry.type === 'Directory' ? 0o700 : 0o600;
  return true;
}

/** Reads a chart's file for parsing. It refuses a large one, since parsing takes many times its size in memory. */
export async function readToParse(file: string): Promise<string> {
  if ((await stat(file)).size > MAX_PARSED_BYTES)
    throw new TooLargeError(`${basename(file)} is larger than ${formatSize(MAX_PARSED_BYTES)}. Make it smaller.`);
  return readFile(file, 'utf8');
}

/** Makes a `catch` handler that returns `fallback` for an unreadable file, but rethrows for one that is too large. */
export function unlessTooLarge<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof TooLargeError) throw error;
    return fallback;
  };
}

/** Finds the chart in an unpacked archive. `helm package` puts it in one folder, and other tools at the top. */
export async function chartFolderIn(unpacked: string): Promise<string> {
  const folders = [unpacked, ...(await readdir(unpacked)).map((name) => join(unpacked, name))];
  const found = folders.find((folder) => existsSync(join(folder, 'Chart.yaml')));
  if (!found) throw new KeelsonError('The archive has no Chart.yaml. Check that it is a chart.');
  return found;
}

/** Returns the real path of something below the real path `root`, if it exists. Throws if it leads out. */
export async function inside(root: string, path: string): Promise<string | undefined> {
  const leaves = (target: string): boolean => relative(root, target).split(sep)[0] === '..';
  const joined = join(root, path);
  const real = leaves(joined) ? joined : await realpath(joined).catch(() => undefined);
  if (real === undefined || !leaves(real)) return real;
  throw new KeelsonError(`${path} leads out of the source. Keep paths and symbolic links inside it.`);
}

/** Copies with links followed, since helm would follow them anywhere. `count` also ends a loop of links. */
export async function copyInside(root: string, path: string, to: string, count: (size: number) => void): Promise<void> {
  const from = await inside(root, path);
  if (!from) throw new KeelsonError(`${path} is a symbolic link to nothing. Mend it or remove it.`);
  const stats = await stat(from);
  count(stats.isDirectory() ? 0 : stats.size);
  if (!stats.isDirectory()) return copyFile(from, to);
  await mkdir(to, { recursive: true });
  for (const name of await readdir(from)) await copyInside(root, join(path, name), join(to, name), count);
}

/** Gives a copy of a chart, inside `scratch`, with no templates in it or in any subchart. */
export async function copyWithoutTemplates(chart: string, scratch: string, signal: AbortSignal): Promise<string> {
  async function unpackInPlace(file: string): Promise<string> {
    const unpacked = await unpackArchive(await readFile(file), { scratch, signal, limits: DEFAULT_LIMITS });
    const folder = `${file}.unpacked`;
    await rename(await chartFolderIn(unpacked), folder);
    await rm(file);
    return folder;
  }

  async function dropTemplates(folder: string): Promise<void> {
    await rm(join(folder, 'templates'), { recursive: true, force: true });
    const subcharts = join(folder, 'charts');
    for (const entry of await readdir(subcharts, { withFileTypes: true }).catch(() => [])) {
      const path = join(subcharts, entry.name);
      if (entry.isDirectory()) await dropTemplates(path);
      else if (entry.name.endsWith('.tgz')) await dropTemplates(await unpackInPlace(path));
    }
  }

  const copy = join(scratch, 'chart');
  await cp(chart, copy, { recursive: true });
  await dropTemplates(copy);
  return copy;
}

/** Checks that neither a chart nor a subchart has a `crds/` folder. A subchart that is still packed may have one. */
export async function lacksCrds(chart: string): Promise<boolean> {
  const paths = await readdir(chart, { recursive: true });
  return !paths.some((path) => basename(path) === 'crds' || path.endsWith('.tgz'));
}

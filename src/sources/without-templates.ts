import { cp, readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { DEFAULT_LIMITS } from './fetching.js';
import { chartFolderIn, unpack } from './files.js';

/** Gives a copy of a chart, inside `scratch`, with no templates in it or in any subchart. */
export async function copyWithoutTemplates(chart: string, scratch: string, signal: AbortSignal): Promise<string> {
  async function unpackInPlace(file: string): Promise<string> {
    const unpacked = await unpack(await readFile(file), { scratch, signal, limits: DEFAULT_LIMITS });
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

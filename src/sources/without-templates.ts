import { cp, mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { extract } from 'tar';

/** Copies a chart that helm has already loaded, with no templates in it or in any subchart. */
export async function copyWithoutTemplates(chart: string, to: string): Promise<void> {
  await cp(chart, to, { recursive: true });
  await dropTemplates(to);
}

async function dropTemplates(chart: string): Promise<void> {
  await rm(join(chart, 'templates'), { recursive: true, force: true });
  const subcharts = join(chart, 'charts');
  for (const entry of await readdir(subcharts, { withFileTypes: true }).catch(() => [])) {
    const path = join(subcharts, entry.name);
    if (entry.isDirectory()) await dropTemplates(path);
    else if (entry.name.endsWith('.tgz')) await dropTemplates(await unpackInPlace(path));
  }
}

async function unpackInPlace(file: string): Promise<string> {
  const cwd = `${file}.unpacked`;
  await mkdir(cwd);
  await extract({
    file,
    cwd,
    strip: 1,
    preserveOwner: false,
    filter: (_, entry) => 'type' in entry && entry.type === 'File',
  });
  await rm(file);
  return cwd;
}

import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { KeelsonError, messageOf } from '../util/errors.js';
import { type Dependency, dependenciesOf, parseMetadata } from './chart-metadata.js';
import type { ChartSource } from './chart-request.js';
import { budget, type Fetching, type Offer, type Tree } from './fetching.js';
import { chartFolderIn, copyInside, inside, readToParse, unpack } from './files.js';
import { gitOffer } from './git.js';
import { ociOffer, registryOffer } from './registry.js';
import { archiveOffer, artifactOffer, repositoryOffer } from './repository.js';

const MAX_DEPTH = 10;

/** Gives a folder that holds the tree's chart with its dependencies, and no links. */
export function assemble(tree: Tree, fetching: Fetching): Promise<string> {
  const count = budget('The chart', fetching.limits.chartBytes, fetching.limits.chartFiles);

  async function build({ root, chartPath }: Tree, depth: number): Promise<string> {
    fetching.signal.throwIfAborted();
    const chart = await mkdtemp(join(fetching.scratch, 'chart-'));
    if (chartPath === undefined) {
      await copyInside(root, relative(root, await chartFolderIn(root)), chart, count);
      // It has done its work, and helm would apply it to a folder a second time.
      await rm(join(chart, '.helmignore'), { force: true });
      return chart;
    }
    const found = await inside(root, chartPath);
    if (found && (await stat(found)).isFile()) return build({ root: await unpack(found, fetching) }, depth);
    if (!found || !existsSync(join(found, 'Chart.yaml')))
      throw new KeelsonError(`There is no chart at ${chartPath}. Give the path of the folder that holds Chart.yaml.`);
    await copyInside(root, chartPath, chart, count);

    const vendored = await subchartsOf(chart);
    const added = new Set<string>();
    for (const dependency of await dependenciesOf(chart)) {
      const key = `${dependency.name} ${dependency.version}`;
      if (vendored.includes(dependency.name) || added.has(key)) continue;
      added.add(key);
      try {
        if (depth >= MAX_DEPTH) throw new KeelsonError('The dependencies form a loop. Break it.');
        const subchart = await build(await treeOf(dependency, root, chartPath, fetching), depth + 1);
        await mkdir(join(chart, 'charts'), { recursive: true });
        await rename(subchart, join(chart, 'charts', `dependency-${added.size}`));
      } catch (error) {
        throw new KeelsonError(`Dependency ${dependency.name}: ${messageOf(error)}`);
      }
    }
    return chart;
  }
  return build(tree, 0);
}

/** `helm dependency build` would read any file:// path on this machine, and download without limit. */
async function treeOf(dependency: Dependency, root: string, from: string, fetching: Fetching): Promise<Tree> {
  const url = dependency.repository ?? '';
  if (url.startsWith('file://')) return { root, chartPath: join(from, url.slice('file://'.length)) };
  if (!/^(https?|oci):\/\//.test(url))
    throw new KeelsonError('It is not in charts/, and its repository is not a URL. Commit it, or give the URL.');
  const wanted = { url, chart: dependency.name, version: dependency.version ?? undefined };
  return (await offerOf({ ...wanted, kind: url.startsWith('oci') ? 'registry' : 'repository' }, fetching)).open();
}

async function subchartsOf(chart: string): Promise<string[]> {
  const names = await readdir(join(chart, 'charts')).catch(() => []);
  return Promise.all(
    names.map((name) =>
      readToParse(join(chart, 'charts', name, 'Chart.yaml')).then(
        (text) => parseMetadata(text).name,
        () => name.replace(/(-v?\d+\.\d+.*)?\.tgz$/, ''),
      ),
    ),
  );
}

export async function offerOf(source: ChartSource, fetching: Fetching): Promise<Offer> {
  switch (source.kind) {
    case 'repository':
      return repositoryOffer(source, fetching);
    case 'registry':
      return registryOffer(source, fetching);
    case 'oci':
      return ociOffer(source, fetching);
    case 'archive':
      return archiveOffer(source, fetching);
    case 'git':
      return gitOffer(source, fetching);
    case 'artifact':
      return artifactOffer(source, fetching);
  }
}

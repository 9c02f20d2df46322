import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import yaml from 'js-yaml';
import * as z from 'zod';
import { KeelsonError, messageOf } from '../../common/errors.js';
import { isObject, type JsonObject } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import { editYaml } from '../../common/yaml/editor.js';
import { parseFirstDocument } from '../../common/yaml/reader.js';
import { type HelmProgram, runHelm } from '../../helm/program.js';
import { mergeValues } from '../../helm/stored-chart.js';
import type { Chart, ChartRequest, ChartSource } from './chart-request.js';
import { budget, type FetchContext, type ResolvedSource, type Tree } from './fetching.js';
import { chartFolderIn, copyInside, inside, lacksCrds, readToParse, unlessTooLarge, unpackArchive } from './files.js';
import { resolveGit } from './git.js';
import { resolveOci } from './registry.js';
import { resolveArchive, resolveArtifact, resolveRepository } from './repository.js';

const MAX_DEPTH = 10;
const SHORT_REVISION = 12;

const dependencySchema = z.object({
  name: z.string(),
  version: z.string().nullish(),
  repository: z.string().nullish(),
});

const dependenciesSchema = z.object({ dependencies: z.array(dependencySchema).nullish() }).nullish();

const metadataSchema = z.object({ name: z.string(), version: z.string() });

type Dependency = z.infer<typeof dependencySchema>;

/** Asks a source for its present revision. */
export async function resolveSource(source: ChartSource, fetching: FetchContext): Promise<ResolvedSource> {
  switch (source.kind) {
    case 'repository':
      return resolveRepository(source, fetching);
    case 'registry': {
      const url = `${source.url.replace(/\/+$/, '')}/${source.chart}`;
      return resolveOci({ ...source, kind: 'oci', url, semver: source.version || '*' }, fetching);
    }
    case 'oci':
      return resolveOci(source, fetching);
    case 'archive':
      return resolveArchive(source, fetching);
    case 'git':
      return resolveGit(source, fetching);
    case 'artifact':
      return resolveArtifact(source, fetching);
  }
}

/** Downloads a resolved chart, and makes it ready for helm in the scratch folder. */
export async function buildChart(
  request: ChartRequest,
  resolved: ResolvedSource,
  helm: HelmProgram,
  fetching: FetchContext,
): Promise<Chart> {
  const { source, valuesFiles = [], reconcileStrategy } = request;
  const tree = await resolved.open();
  const path = await assemble(tree, fetching);
  if (valuesFiles.length > 0) {
    const values = await valuesIn(tree.chartPath === undefined ? path : tree.root, request);
    await writeFile(join(path, 'values.yaml'), stringifyJson(values));
  }
  const hash = /[0-9a-f]{40,}$/.exec(resolved.revision)?.[0].slice(0, SHORT_REVISION);
  if (hash && reconcileStrategy === 'Revision') await stampVersion(join(path, 'Chart.yaml'), hash);

  // What helm prints of it is parsed below.
  await readToParse(join(path, 'Chart.yaml'));
  // helm loads the whole chart for this, so a broken one fails here rather than in an upgrade.
  const { scratch: folder, timeoutMs, signal } = fetching;
  const shown = await runHelm(helm, ['show', 'chart', path], { folder, timeoutMs, signal });
  const { name, version } = parse(shown, metadataSchema, 'Chart.yaml');
  const pinned = source.kind === 'oci' || (source.kind === 'registry' && source.digest);
  const digest = pinned && reconcileStrategy !== 'Revision' ? [resolved.revision] : [];
  const identity = [`${name}@${version}`, ...digest, ...valuesFiles].join(' ');
  return { path, name, version, identity, lacksCrds: await lacksCrds(path), ociDigest: resolved.ociDigest };
}

/** Gives a folder that holds the tree's chart with its dependencies, and no links. */
function assemble(tree: Tree, fetching: FetchContext): Promise<string> {
  const count = budget('The chart', fetching.limits.chartBytes, fetching.limits.chartFiles);

  async function build({ root, chartPath }: Tree, depth: number): Promise<string> {
    fetching.signal.throwIfAborted();
    const chart = await mkdtemp(join(fetching.scratch, 'chart-'));
    if (chartPath === undefined) {
      await copyInside(root, relative(root, await chartFolderIn(root)), chart, count);
      // Packaging has applied .helmignore already, and helm would apply it to a folder a second time.
      await rm(join(chart, '.helmignore'), { force: true });
      return chart;
    }
    const found = await inside(root, chartPath);
    if (found && (await stat(found)).isFile()) return build({ root: await unpackArchive(found, fetching) }, depth);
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
async function treeOf(dependency: Dependency, root: string, from: string, fetching: FetchContext): Promise<Tree> {
  const url = dependency.repository ?? '';
  if (url.startsWith('file://')) return { root, chartPath: join(from, url.slice('file://'.length)) };
  if (!/^(https?|oci):\/\//.test(url))
    throw new KeelsonError('It is not in charts/, and its repository is not a URL. Commit it, or give the URL.');
  const wanted = { url, chart: dependency.name, version: dependency.version ?? undefined };
  return (await resolveSource({ ...wanted, kind: url.startsWith('oci') ? 'registry' : 'repository' }, fetching)).open();
}

async function subchartsOf(chart: string): Promise<string[]> {
  const names = await readdir(join(chart, 'charts')).catch(() => []);
  return Promise.all(
    names.map((name) =>
      readToParse(join(chart, 'charts', name, 'Chart.yaml')).then(
        (text) => parse(text, metadataSchema, 'Chart.yaml').name,
        () => name.replace(/(-v?\d+\.\d+.*)?\.tgz$/, ''),
      ),
    ),
  );
}

/** Lists a chart's dependencies, with the versions of its lock file where it has one. */
async function dependenciesOf(chart: string): Promise<Dependency[]> {
  const listed = async (name: string): Promise<Dependency[]> =>
    parse(await readToParse(join(chart, name)).catch(unlessTooLarge('')), dependenciesSchema, name)?.dependencies ?? [];
  const locked = [...(await listed('Chart.lock')), ...(await listed('requirements.lock'))];
  return [...(await listed('Chart.yaml')), ...(await listed('requirements.yaml'))].flatMap((wanted) => {
    const pins = locked.filter(({ name, repository }) => name === wanted.name && repository === wanted.repository);
    return pins.length > 0 ? pins : [wanted];
  });
}

function parse<T>(text: string, schema: z.ZodType<T>, name: string): T {
  try {
    // Every scalar stays text, so that version 1.10 is not 1.1.
    return schema.parse(yaml.load(text, { schema: yaml.FAILSAFE_SCHEMA, json: true }));
  } catch {
    throw new KeelsonError(`${name} is not valid. Run helm lint on the chart.`);
  }
}

async function stampVersion(file: string, hash: string): Promise<void> {
  const text = await readToParse(file);
  const version = `${parse(text, metadataSchema, 'Chart.yaml').version.replace(/\+.*/, '')}+${hash}`;
  await writeFile(file, editYaml(text, ['version'], version, '\n').text);
}

async function valuesIn(root: string, request: ChartRequest): Promise<JsonObject> {
  const { valuesFiles = [], ignoreMissingValuesFiles } = request;
  let values: JsonObject = {};
  for (const name of valuesFiles) {
    const file = await inside(root, name);
    if (!file && ignoreMissingValuesFiles) continue;
    if (!file) throw new KeelsonError(`There is no values file ${name}. Add it, or set ignoreMissingValuesFiles.`);
    const layer = await readToParse(file)
      .then((text) => parseFirstDocument(text) ?? {})
      .catch(unlessTooLarge(undefined));
    if (!isObject(layer)) throw new KeelsonError(`The values file ${name} is not a YAML mapping. Correct it.`);
    values = mergeValues(values, layer);
  }
  return values;
}
